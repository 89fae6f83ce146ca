/** Cutting the values of one column into equal shares. */

import type { Relation } from "../../delta/engine/relation.ts";
import { identifier } from "../../delta/engine/sql-text.ts";

export function sampleOf(rows: Relation, count: number): Relation {
  return rows.having(`USING SAMPLE reservoir(${count} ROWS)`);
}

/** The values at which each share but the first begins, as text. They ascend, so there may be fewer. */
export async function quantilesOf(values: Relation, shares: number): Promise<string[]> {
  const value = identifier(values.names[0] as string);
  const shared = `SELECT ${value} AS value, ntile(${shares}) OVER (ORDER BY ${value}) AS share FROM (${values.sql})`;
  const starts = `SELECT DISTINCT min(value) AS start FROM (${shared}) WHERE share > 1 GROUP BY share`;
  return (await values.engine.rows<[string]>(`SELECT CAST(start AS VARCHAR) FROM (${starts}) ORDER BY start`)).flat();
}
