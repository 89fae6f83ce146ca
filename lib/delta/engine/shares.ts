import { field } from "../protocol/types.ts";
import type { Engine } from "./engine.ts";
import type { Relation } from "./relation.ts";
import { identifier } from "./sql-text.ts";

/** Adds `name`, from 0 up to `count`. It is equal for equal keys of one type, in engines of one `engineVersion`. */
export function withShare(rows: Relation, name: string, keys: readonly string[], count: number): Relation {
  const sql = `CAST(hash(${keys.map(identifier).join(", ")}) % ${count} AS INTEGER)`;
  return rows.withSql([{ field: field(name, "integer"), sql }]);
}

export async function engineVersion(engine: Engine): Promise<string> {
  return String((await engine.rows("SELECT version()"))[0]?.[0]);
}
