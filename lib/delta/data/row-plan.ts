import type { Engine } from "../engine/engine.ts";
import type { Narrowing } from "../engine/query/run.ts";
import type { Relation } from "../engine/relation.ts";
import type { AddFile } from "../protocol/actions.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { StructField, StructType } from "../protocol/types.ts";
import type { ArrowSource } from "./pages/from-arrow.ts";
import type { Workspace } from "./workspace.ts";

export interface StoredColumns {
  readonly work: Workspace;
  readonly definition: TableDefinition;
  readonly files: readonly AddFile[];
  /** Top-level columns of the table. */
  readonly fields: readonly StructField[];
}

export interface OpenRows {
  readonly schema: StructType;
  /** Set for rows from outside Delta, where a time with no zone seldom means that it has none. */
  readonly foreign?: boolean;
  /** At least one part. Each must be used up before the next is asked for. */
  parts(narrowing?: Narrowing): AsyncIterable<Relation> | Iterable<Relation>;
  /** Present if the rows are the whole of some data files, and their pages may be read without the engine. */
  readonly stored?: StoredColumns;
  /** Present if the rows are these batches, unchanged. */
  readonly arrow?: ArrowSource;
}

/** Rows that nothing has read yet. Given to an operation, they pass from file to file inside its engine. */
export interface RowPlan {
  /** The local files and folders that the engine must be able to read. */
  readonly paths: readonly string[];
  /** Fails if the rows cannot be read, without reading them. */
  check?(): Promise<void>;
  /** `target` is the schema of the table that they are for, which gives plain objects their types. */
  open(engine: Engine, target?: StructType): Promise<OpenRows>;
}

export function openRelation(rows: Relation): OpenRows {
  return { schema: rows.schema, parts: () => [rows] };
}

/** Stops reading parts once it has `limit` rows. */
export function limited(limit: number | undefined, rows: OpenRows): OpenRows {
  if (limit === undefined) return rows;
  return {
    schema: rows.schema,
    async *parts() {
      let left = limit;
      for await (const part of rows.parts()) {
        const kept = await part.limit(left).store();
        left -= await kept.count();
        yield kept;
        if (left === 0) return;
      }
    },
  };
}
