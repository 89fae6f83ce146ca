import type { Params, ParamsOption } from "../../expression/params.ts";
import type { Assignment } from "../../expression/statement.ts";
import type { CommitResult } from "../../transaction/transact.ts";
import { conditionOf, parseAssignments, type SetClause } from "../condition.ts";
import { refuseUnknown } from "../known-options.ts";
import type { Clause } from "./bind.ts";
import type { MergeMetrics } from "./merge.ts";

export interface ClauseOptions extends ParamsOption {
  /** A Spark SQL condition. Of the clauses of one kind, the first whose condition holds acts. */
  readonly where?: string;
}

export interface SetClauseOptions extends ClauseOptions {
  readonly set: SetClause;
}

export interface AllClauseOptions extends ClauseOptions {
  /** Source columns to leave out. */
  readonly except?: readonly string[];
}

/** Collects a merge's clauses. Each method returns a new builder, and nothing runs until `execute`. */
export class MergeBuilder {
  /** @internal */
  constructor(
    private readonly run: (clauses: readonly Clause[]) => Promise<CommitResult<MergeMetrics>>,
    private readonly params: Params | undefined,
    private readonly clauses: readonly Clause[] = [],
  ) {}

  whenMatchedUpdate(options: SetClauseOptions): MergeBuilder {
    return this.#with({ when: "matched", action: "update", assignments: this.#assignmentsOf(options) }, options);
  }

  /** Copies the columns that the source shares with the table. A row that would not change is not rewritten. */
  whenMatchedUpdateAll(options: AllClauseOptions = {}): MergeBuilder {
    return this.#with({ when: "matched", action: "update", assignments: "all", except: options.except }, options);
  }

  whenMatchedDelete(options: ClauseOptions = {}): MergeBuilder {
    return this.#with({ when: "matched", action: "delete" }, options);
  }

  whenNotMatchedInsert(options: SetClauseOptions): MergeBuilder {
    return this.#with({ when: "notMatched", action: "insert", assignments: this.#assignmentsOf(options) }, options);
  }

  whenNotMatchedInsertAll(options: AllClauseOptions = {}): MergeBuilder {
    return this.#with({ when: "notMatched", action: "insert", assignments: "all", except: options.except }, options);
  }

  whenNotMatchedBySourceUpdate(options: SetClauseOptions): MergeBuilder {
    return this.#with(
      {
        when: "notMatchedBySource",
        action: "update",
        assignments: this.#assignmentsOf(options),
      },
      options,
    );
  }

  whenNotMatchedBySourceDelete(options: ClauseOptions = {}): MergeBuilder {
    return this.#with({ when: "notMatchedBySource", action: "delete" }, options);
  }

  execute(): Promise<CommitResult<MergeMetrics>> {
    return this.run(this.clauses);
  }

  #with(clause: Clause, options: ClauseOptions): MergeBuilder {
    const own = clause.action === "delete" ? [] : [clause.assignments === "all" ? "except" : "set"];
    refuseUnknown(options, ["where", "params", ...own]);
    const condition = conditionOf({ where: options.where, params: this.#paramsOf(options) });
    return new MergeBuilder(this.run, this.params, [...this.clauses, { ...clause, condition }]);
  }

  /** Checks the names first, or `values` in place of `set` would be reported as setting no column. */
  #assignmentsOf(options: SetClauseOptions): Assignment[] {
    refuseUnknown(options, ["where", "params", "set"]);
    return parseAssignments(options.set, this.#paramsOf(options));
  }

  /** A clause has its own, and those of the merge. */
  #paramsOf({ params }: ClauseOptions): Params | undefined {
    return (params ?? this.params) && { ...this.params, ...params };
  }
}
