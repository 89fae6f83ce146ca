import type { RowGroup } from "../engine/parquet/read.ts";
import type { Expression } from "../expression/ast.ts";
import { type ColumnFacts, compileSkipping } from "../expression/skipping.ts";
import type { Positions } from "../protocol/deletion-vector.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { findField, isInteger } from "../protocol/types.ts";

export type RowGroupFilter = (group: RowGroup) => boolean;

/** It is false only for a row group in which no row can make `predicate` true. */
export function rowGroupFilter(definition: TableDefinition, predicate: Expression): RowGroupFilter {
  const mayMatch = compileSkipping(predicate, definition.schema);
  return (group) => mayMatch({ numRecords: group.rows, column: (path) => factsOfGroup(definition, group, path) });
}

export function factsOfGroup(
  definition: TableDefinition,
  { chunks }: RowGroup,
  [name = "", inner]: readonly string[],
): ColumnFacts {
  const field = inner === undefined ? findField(definition.schema, name) : undefined;
  if (!field || definition.partitionFields.includes(field)) return {};
  const { bounds, nullCount } = chunks.find(({ path }) => path === definition.physicalName(field).toLowerCase()) ?? {};
  if (bounds?.kind === "integer" && isInteger(field.type))
    return { min: Number(bounds.min), max: Number(bounds.max), nullCount };
  const isTime = bounds?.kind === "time" && (field.type === "timestamp" || field.type === "timestamp_ntz");
  return isTime || bounds?.kind === field.type ? { ...bounds, nullCount } : { nullCount };
}

/** For a read of some rows alone. `skipped` are not wanted after all. */
export function groupsHolding(wanted: Positions, skipped?: Positions): RowGroupFilter {
  const unwanted = new Set(skipped);
  const rows = Array.from(wanted).filter((row) => !unwanted.has(row));
  return ({ firstRow, rows: count }) => rows.some((row) => row >= firstRow && row < firstRow + count);
}
