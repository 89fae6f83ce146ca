/** Works out what an erase must remember, from the table's rows and then from its landed files. */

import { gather, readFiles } from "../../delta/data/read-files.ts";
import { columnsUsed } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { Relation } from "../../delta/engine/relation.ts";
import {
  childrenOf,
  column,
  columnsOf,
  type Expression,
  isNull,
  literal,
  not,
  or,
} from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { findHolders, matcherOf, type RowMatcher, unmasked } from "../../delta/operations/erase/find.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, type StructType } from "../../delta/protocol/types.ts";
import { AS_WRITTEN, type ErasedRows, NESTED } from "../engine/erased-rows.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import { hasKey } from "../modes/timeline.ts";
import { fieldFor } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";
import { castToTableSchema } from "../table/validate.ts";

/**
 * An erased row is known by its values in the condition's columns, by its text, and in a merge by its key. A key goes with
 * all of its states if its present row matches, or if it has none and an earlier one did.
 */
export class Search {
  /** Counts the times that landed rows have added a key, so that files read before can be read again. */
  newKeys = 0;
  /** Whether a key stays though an earlier state of it goes. */
  #sparesKeys = false;
  /** The condition's columns, and the same as a rule, which names their nested fields. */
  readonly #columns: readonly string[];
  readonly #rule: readonly string[];
  readonly #keys: readonly string[];
  #liveKeys?: Relation;

  constructor(
    private readonly work: Workspace,
    private readonly snapshot: Snapshot,
    { keys = [] }: Settings,
    private readonly predicate: Expression,
    public erased: ErasedRows,
  ) {
    const { schema } = snapshot.definition;
    this.#columns = columnsUsed(schema, predicate).sort();
    this.#rule = [...new Set(columnsOf(predicate).map((path) => ruleNameOf(schema, path)))].sort();
    const stored = keys.flatMap((name) => fieldFor(schema, name)?.name ?? []).sort();
    this.#keys = stored.length === keys.length ? stored : [];
  }

  /** The columns that it takes to know every erased row. */
  get identity(): readonly string[] {
    return [...this.#keys, ...(this.#keys.length === 0 || this.#sparesKeys ? this.#columns : [])];
  }

  /** The columns by whose values rows are kept out from now on. */
  get keptOutBy(): readonly string[] {
    return [...new Set([...this.#keys, ...this.#rule])].map((name) => name.replaceAll(NESTED, "."));
  }

  async inTable(): Promise<void> {
    const { work, snapshot, predicate } = this;
    const { files, counts } = await findHolders(work, snapshot, matcherOf(predicate));
    const holders = files.filter((_, id) => counts.has(id));
    const columns = [...new Set([...this.#columns, ...this.#keys])];
    const matchesIn = (read: typeof files): Promise<Relation> =>
      gather(readFiles(work, snapshot.definition, read, { columns }), (part) => part.where(predicate).pick(columns));
    const live = await matchesIn(holders);
    if (this.#keys.length > 0) await this.#remember(this.#keys, live);
    await this.#rememberPast(await matchesIn(holders.map(unmasked)));
    // Values that the condition names are kept out even if no row has had them.
    for (const [path, values] of namedValues(predicate)) {
      const [rule, named] = [
        [ruleNameOf(snapshot.definition.schema, path)],
        Relation.values(
          work.engine,
          [field("value", "string")],
          values.map((value) => [value]),
        ),
      ];
      this.erased = await this.erased.with(rule, this.erased.digestsOfValues(named, rule));
    }
  }

  /** Takes a landed file's rows, and gives those that are to be erased. */
  async inLanded(rows: Relation): Promise<Relation> {
    const { definition } = this.snapshot;
    const lacking = this.#columns.filter((name) => !fieldFor(rows.schema, name));
    // A file that has none of the condition's columns says nothing of them.
    if (lacking.length < this.#columns.length) {
      const nulls = lacking.map((name) => ({
        name,
        type: fieldFor(definition.schema, name)?.type,
        expression: literal(null),
      }));
      const addsKeys = await this.#rememberPast(castToTableSchema(rows.with(nulls), definition).where(this.predicate));
      if (addsKeys) this.newKeys++;
    }
    const erased = await this.#erasedAmong(rows).store();
    await this.#remember(AS_WRITTEN, erased.where(not(isNull(column(sourceColumns(rows.engine).text)))));
    return erased;
  }

  /** For the table itself, where the condition also finds the rows that have come since the search. */
  get matcher(): RowMatcher {
    return {
      columns: (definition) => [
        ...columnsUsed(definition.schema, this.predicate, ...this.#keys.map((key) => column(key))),
        ...this.#ruleColumns(definition),
      ],
      matching: (rows) => this.#erasedAmong(rows, this.predicate),
    };
  }

  /** For a table that has the `identity` columns under their own names, and perhaps more with a suffix. */
  get copyMatcher(): RowMatcher {
    const plain = (name: string): string => name.replace(/_[\da-f]{8}$/, "");
    return {
      columns: ({ schema }) =>
        schema.fields.map(({ name }) => name).filter((name) => this.#ruleNames.includes(plain(name))),
      matching: (rows) =>
        this.#erasedAmong(
          rows.rename((name, at) =>
            this.#ruleNames.includes(plain(name)) &&
            rows.names.findLastIndex((each) => plain(each) === plain(name)) === at
              ? plain(name)
              : name,
          ),
        ),
    };
  }

  #ruleColumns({ schema }: TableDefinition): string[] {
    return this.#ruleNames.flatMap((name) => fieldFor(schema, name)?.name ?? []);
  }

  get #ruleNames(): string[] {
    return this.erased.rules.flat().map((path) => path.split(NESTED)[0] as string);
  }

  #erasedAmong(rows: Relation, also?: Expression): Relation {
    const mark = rows.engine.hidden("isErased");
    return this.erased
      .marking(rows, mark)
      .where(also ? or(column(mark), also) : column(mark))
      .without(mark);
  }

  async #remember(rule: readonly string[], rows: Relation): Promise<void> {
    this.erased = await this.erased.with(rule, this.erased.digestsOf(rows, rule));
  }

  /** Returns whether that added a key. */
  async #rememberPast(matches: Relation): Promise<boolean> {
    if ((await matches.limit(1).count()) === 0) return false;
    await this.#remember(this.#rule, matches);
    if (this.#keys.length === 0 || `${this.#keys}` === `${this.#rule}`) return false;
    const { work, snapshot } = this;
    const parts = readFiles(work, snapshot.definition, [...(await snapshot.files())], { columns: this.#keys });
    this.#liveKeys ??= await gather(parts, (part) => this.erased.digestsOf(part, this.#keys));
    const [before, keyed] = [
      this.erased,
      matches.where(hasKey(this.#keys.filter((key) => matches.names.includes(key)))),
    ];
    this.erased = await before.with(
      this.#keys,
      before.digestsOf(keyed, this.#keys).joinUsing(this.#liveKeys, ["digest"], "anti"),
    );
    const spared = this.erased.digestsOf(keyed, this.#keys).joinUsing(this.erased.digests, ["digest"], "anti");
    this.#sparesKeys ||= (await spared.count()) > 0;
    return this.erased !== before;
  }
}

/** As far down a column's path as it leads through structs. */
function ruleNameOf(schema: StructType, path: readonly string[]): string {
  const fields = [fieldFor(schema, path[0] as string)];
  for (const name of path.slice(1)) fields.push(fieldFor(fields.at(-1)?.type, name));
  return fields.flatMap((each) => each?.name ?? []).join(NESTED);
}

/** The columns that need only equal one of some constants for a condition to hold. */
function namedValues(predicate: Expression): [path: readonly string[], values: Expression[]][] {
  if (predicate.kind === "or") return predicate.operands.flatMap(namedValues);
  const isEquality = predicate.kind === "compare" && predicate.operator === "=";
  const [subject, ...others] = predicate.kind === "in" || isEquality ? childrenOf(predicate) : [];
  const values = others.flatMap((each) => (each.kind === "literal" && each.text !== null ? literal(each.text) : []));
  return subject?.kind === "column" && values.length > 0 ? [[subject.path, values]] : [];
}
