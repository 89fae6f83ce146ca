import type { ColumnChunk, RowGroup } from "../engine/parquet/read.ts";
import type { Expression } from "../expression/ast.ts";
import { type ColumnFacts, compileSkipping } from "../expression/skipping.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { findField, isInteger } from "../protocol/types.ts";

export type RowGroupFilter = (group: RowGroup) => boolean;

/** It is false only for a row group in which no row can make `predicate` true. */
export function rowGroupFilter(definition: TableDefinition, predicate: Expression): RowGroupFilter {
  const mayMatch = compileSkipping(predicate, definition.schema);
  const factsOf = (chunks: readonly ColumnChunk[], [name = "", inner]: readonly string[]): ColumnFacts => {
    const field = inner === undefined ? findField(definition.schema, name) : undefined;
    if (!field || definition.partitionFields.includes(field)) return {};
    const { bounds } = chunks.find(({ path }) => path === definition.physicalName(field).toLowerCase()) ?? {};
    if (bounds?.kind === "integer" && isInteger(field.type))
      return { min: Number(bounds.min), max: Number(bounds.max) };
    return bounds?.kind === field.type ? bounds : {};
  };
  return ({ rows, chunks }) => mayMatch({ numRecords: rows, column: (path) => factsOf(chunks, path) });
}
