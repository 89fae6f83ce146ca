import { AlluviumError, hasCode } from "../../../errors.ts";
import { type DataType, field } from "../../protocol/types.ts";
import type { Engine } from "../engine.ts";
import { deltaTypeOf, fileTypeOf } from "../engine-types.ts";
import { Relation } from "../relation.ts";
import { engineType, identifier, text } from "../sql-text.ts";
import { inputsOf } from "./named-tables.ts";

/** The tables that a query names, in lower case. It is refused unless it is one SELECT that reads only tables. */
export async function tablesIn(engine: Engine, query: string): Promise<string[]> {
  const [[serialized]] = (await engine.rows(`SELECT json_serialize_sql(${text(query)})`)) as [[string]];
  const { tables, functions } = inputsOf(query, serialized);
  const refused = functions.find((name) => !/^(unnest|range|generate_series|json_each|json_tree)$/.test(name));
  if (refused)
    throw new AlluviumError("INVALID_SQL", `A query reads only the tables given to it, so it cannot use ${refused}.`);
  return tables;
}

/** The one place where a user's SQL reaches the engine as written. The engine sees no files but those of `tables`. */
export async function runQuery(
  engine: Engine,
  query: string,
  tables: ReadonlyMap<string, Relation>,
): Promise<Relation> {
  for (const [name, rows] of tables) await engine.run(`CREATE OR REPLACE TEMP VIEW ${identifier(name)} AS ${rows.sql}`);
  const view = identifier(engine.newName());
  await engine.run(`CREATE TEMP VIEW ${view} AS ${query}`).catch((cause: unknown) => {
    if (!hasCode(cause, "ENGINE_FAILED")) throw cause;
    throw new AlluviumError(
      "INVALID_SQL",
      `${cause.message} The tables are: ${[...tables.keys()].join(", ") || "none"}.`,
      { cause },
    );
  });
  const columns = (await engine.describe(`SELECT * FROM ${view}`)).map(({ name, type }) => {
    const stored: DataType = deltaTypeOf(fileTypeOf(type), name);
    return { field: field(name, stored), sql: `CAST(${identifier(name)} AS ${engineType(stored)})` };
  });
  return Relation.from(engine, columns, view);
}
