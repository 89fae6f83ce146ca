import type { Engine } from "../../delta/engine/engine.ts";
import type { SqlColumn } from "../../delta/engine/relation.ts";
import { field } from "../../delta/protocol/types.ts";

/** The hidden columns that say where a landed row came from, and what is wrong with it. */
export interface LandedColumns {
  /** The file's place among those read. */
  readonly file: string;
  readonly line: string;
  readonly text: string;
  readonly fault: string;
}

export function landedColumns(engine: Engine): LandedColumns {
  return {
    file: engine.hidden("landed"),
    line: engine.hidden("line"),
    text: engine.hidden("text"),
    fault: engine.hidden("fault"),
  };
}

export function landedSql(engine: Engine, sql: Partial<LandedColumns>): SqlColumn[] {
  const names = landedColumns(engine);
  return [
    { field: field(names.file, "integer"), sql: `CAST(${sql.file ?? 0} AS INTEGER)` },
    { field: field(names.line, "long"), sql: `CAST(${sql.line ?? "NULL"} AS BIGINT)` },
    { field: field(names.text, "string"), sql: `CAST(${sql.text ?? "NULL"} AS VARCHAR)` },
    { field: field(names.fault, "string"), sql: `CAST(${sql.fault ?? "NULL"} AS VARCHAR)` },
  ];
}
