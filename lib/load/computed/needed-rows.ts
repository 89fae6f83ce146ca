/** Follows a query's links from table to table, to find the rows that some part of its result depends on. */

import { positionColumns } from "../../delta/engine/parquet/scan-files.ts";
import { conditionOn } from "../../delta/engine/query/conditions.ts";
import type { Cut, Need, Needs } from "../../delta/engine/query/needs.ts";
import type { QueryTable } from "../../delta/engine/query/run.ts";
import type { Reference } from "../../delta/engine/query/values.ts";
import { lastPerKey } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column } from "../../delta/expression/ast.ts";
import { isInteger } from "../../delta/protocol/types.ts";
import { type Filter, type TableReader, withValues } from "./table-reader.ts";

/** By the names that the query's shape has for them. */
export type Readers = ReadonlyMap<string, TableReader>;
export type KeyCut = Extract<Cut, { kind: "key" }>;

/** One column of some rows, in a form that can be put together with those that it is compared with. */
export function valuesIn(rows: Relation, name: string): Relation {
  const [{ type } = { type: "void" as const }] = rows.pick([name]).schema.fields;
  return rows.select([{ name: "value", expression: column(name), type: isInteger(type) ? "long" : undefined }]);
}

/** Where the links start: some changed rows, or the rows that give some keys. */
export interface Start {
  readonly changed?: Relation;
  filterOf?(cut: KeyCut): Filter | Promise<Filter>;
}

/** Each table, with at least the rows that are needed. */
export async function neededRows(needs: Needs, readers: Readers, start: Start): Promise<Map<string, QueryTable>> {
  const found = new Map<Reference, Relation>();
  for (const [reference, need] of needs) {
    const { cut } = need;
    const reader = readers.get(reference.table) as TableReader;
    if (!cut) continue;
    if (cut.kind === "changed") found.set(reference, start.changed as Relation);
    else if (cut.kind === "none") found.set(reference, Relation.empty(reader.work.engine, reader.schema));
    else {
      const linked = (cut.kind === "link" ? cut.from : []).map((from) =>
        valuesIn(found.get(from.reference) as Relation, from.column),
      );
      const filter = await (cut.kind === "link"
        ? withValues(Relation.union(linked), [cut.column], cut.matchesNulls)
        : start.filterOf?.(cut));
      found.set(reference, await reader.rows(filter, conditionOn(reference, need)));
    }
  }
  const narrowed = ([table, reader]: [string, TableReader]): [string, QueryTable] => {
    const own = [...needs].filter(([reference, { cut }]) => reference.table === table && cut?.kind !== "none");
    if (own.some(([, { cut }]) => !cut)) return [table, reader];
    const parts = own.map(([reference]) => found.get(reference) as Relation);
    const position = positionColumns(reader.work.engine);
    const once = parts.length > 1 ? [lastPerKey(Relation.union(parts), position, position)] : parts;
    return [table, { schema: reader.schema, parts: () => once }];
  };
  return new Map([...readers].map(narrowed));
}

/**
 * The other way: from the changed rows of each table, as they were and as they are, to the rows that give the keys which
 * they can affect. A row in between that has changed is a start of its own, so only the newest version is read.
 */
export async function affectedRows(
  needs: Needs,
  readers: Readers,
  changed: ReadonlyMap<string, Relation>,
): Promise<{ cut: KeyCut; values: Relation }[]> {
  const affected = new Map<Reference, Relation[]>();
  for (const [reference, need] of needs) {
    const rows = changed.get(reference.table)?.where(conditionOn(reference, need));
    affected.set(reference, rows ? [rows] : []);
  }
  const found: { cut: KeyCut; values: Relation }[] = [];
  for (const [reference, { cut }] of [...needs].reverse()) {
    const parts = affected.get(reference) ?? [];
    if (parts.length === 0 || !cut || !("column" in cut)) continue;
    const values = Relation.union(parts.map((rows) => rows.pick([cut.column])));
    if (cut.kind === "key") found.push({ cut, values });
    for (const { reference: linked, column: name } of cut.kind === "link" ? cut.from : []) {
      const filter = await withValues(values, [name], cut.kind === "link" && cut.matchesNulls);
      const condition = conditionOn(linked, needs.get(linked) as Need);
      affected.get(linked)?.push(await (readers.get(linked.table) as TableReader).rows(filter, condition));
    }
  }
  return found;
}
