/** Reads some columns of one version of a table, skipping the files and row groups that cannot hold the wanted rows. */

import { allFinished } from "../../concurrently.ts";
import { factsReader } from "../../delta/data/file-facts.ts";
import { gather, readFiles } from "../../delta/data/read-files.ts";
import { idsOfFiles } from "../../delta/data/select-files.ts";
import { factsOfGroup } from "../../delta/data/select-row-groups.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { boundsOf } from "../../delta/engine/bounds.ts";
import type { RowGroup } from "../../delta/engine/parquet/read.ts";
import type { Narrowing, QueryTable } from "../../delta/engine/query/run.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { and, column, compare, type Expression, isNull, or } from "../../delta/expression/ast.ts";
import { orderingOf } from "../../delta/expression/bounds.ts";
import type { ColumnFacts } from "../../delta/expression/skipping.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { type AddFile, totalSize } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { findField, type StructType } from "../../delta/protocol/types.ts";
import { MAX_VALUES_SOUGHT } from "../table/rows-by-value.ts";

/** Some of a table's rows. */
export interface Filter {
  /** For skipping. It may hold for other rows too. */
  readonly wanted: Expression;
  narrow(rows: Relation): Relation;
}

export function whereTrue(wanted: Expression): Filter {
  return { wanted, narrow: (rows) => rows.where(wanted) };
}

/** The rows that equal one of `values` in its columns, which they have under `names`. */
export async function withValues(values: Relation, names: readonly string[], matchesNulls: boolean): Promise<Filter> {
  const sought = await values
    .rename((_, at) => values.engine.hidden(`sought${at}`))
    .distinct()
    .store();
  const pairs = names.map((name, at) => [column(name), column(sought.names[at] as string)] as const);
  const bounds: Expression[] = [];
  for (const [own, value] of pairs) {
    const listed = await boundsOf(sought, value, own, MAX_VALUES_SOUGHT);
    bounds.push(matchesNulls && (await sought.where(isNull(value)).count()) > 0 ? or(listed, isNull(own)) : listed);
  }
  const equal = and(...pairs.map(([own, value]) => compare(matchesNulls ? "<=>" : "=", own, value)));
  return { wanted: and(...bounds), narrow: (rows) => rows.join(sought, equal, "semi") };
}

const MAX_FOOTERS = 4;
const MAX_PROBES = 32;

export class TableReader implements QueryTable {
  readonly schema: StructType;
  #groups: Promise<Map<AddFile, RowGroup[] | undefined>> | undefined;

  private constructor(
    readonly work: Workspace,
    readonly definition: TableDefinition,
    readonly files: readonly AddFile[],
    readonly columns: readonly string[],
  ) {
    this.schema = definition.schema;
  }

  static async of(work: Workspace, snapshot: Snapshot, columns?: ReadonlySet<string>): Promise<TableReader> {
    const { definition } = snapshot;
    const names = definition.schema.fields.flatMap(({ name }) => (!columns || columns.has(name) ? name : []));
    return new TableReader(work, definition, [...(await snapshot.files())], names);
  }

  get bytes(): number {
    return totalSize(this.files);
  }

  parts({ columns, wanted }: Narrowing): AsyncIterable<Relation> {
    const { work, definition, files } = this;
    const ids = idsOfFiles(definition, files, wanted);
    return readFiles(work, definition, files, { ids, columns, wanted, partBytes: work.engine.diskBudget / 3 });
  }

  /** They are stored, and have their positions. */
  rows(filter?: Filter, condition?: Expression): Promise<Relation> {
    const wanted = filter && condition ? and(filter.wanted, condition) : (filter?.wanted ?? condition);
    return gather(this.parts({ columns: this.columns, wanted }), (part) =>
      (filter?.narrow(part) ?? part).where(condition),
    );
  }

  /** About what share of the table must be read to find one value of a column. It is 1 where nothing can be skipped. */
  async overlapOf(name: string): Promise<number> {
    const { definition } = this;
    const field = findField(this.schema, name);
    const ordering = field && orderingOf(field, [field.type]);
    if (!ordering) return 1;
    const spanOf = ({ exact, min, max }: ColumnFacts): { low?: unknown; high?: unknown } =>
      typeof exact === "string"
        ? (ordering.partitionValue(exact) ?? {})
        : { low: ordering.minimum(min), high: ordering.maximum(max) };
    const factsOf = factsReader(definition);
    this.#groups ??= this.#groupsOfLargest();
    const groups = definition.partitionFields.includes(field) ? undefined : await this.#groups;
    const zones = this.files.flatMap((file) => {
      const own = groups?.get(file);
      if (!own?.length) return { ...spanOf(factsOf(file).column([name])), bytes: file.size };
      return own.map((group) => ({
        ...spanOf(factsOfGroup(definition, group, [name])),
        bytes: file.size / own.length,
      }));
    }) as { low?: number; high?: number; bytes: number }[];
    const probes = zones
      .filter((_, at) => at % Math.ceil(zones.length / MAX_PROBES) === 0)
      .flatMap(({ low, high }) => [low, high]);
    const bytesAt = (probe: number | undefined): number =>
      zones.reduce(
        (sum, { low = probe, high = probe, bytes }) =>
          sum + (probe === undefined || (probe >= (low as number) && probe <= (high as number)) ? bytes : 0),
        0,
      );
    return probes.length > 0 ? Math.max(...probes.map(bytesAt)) / this.bytes : 1;
  }

  async #groupsOfLargest(): Promise<Map<AddFile, RowGroup[] | undefined>> {
    const largest = this.files.toSorted((a, b) => b.size - a.size).slice(0, MAX_FOOTERS);
    return new Map(
      await allFinished(largest.map(async (file) => [file, await this.work.copies.rowGroupsOf(file)] as const)),
    );
  }
}
