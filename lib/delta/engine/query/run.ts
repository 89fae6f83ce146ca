/**
 * Runs a user's SELECT. A table's folder also holds deleted rows and side tables, and its live files hold dropped columns
 * and rows behind deletion vectors. So the query's DuckDB gets no path into a table, only a copy of the rows:
 *
 *     the operation's engine -- tables.duckdb --> the query's process -- result.duckdb --> the operation's engine
 *
 * DuckDB's own format carries every type unchanged.
 */

import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { AlluviumError, hasCode } from "../../../errors.ts";
import type { Expression } from "../../expression/ast.ts";
import type { Params } from "../../expression/params.ts";
import { type DataType, field, type StructField, type StructType } from "../../protocol/types.ts";
import { CHUNK_ROWS } from "../arrow/bindings.ts";
import type { Engine } from "../engine.ts";
import { deltaTypeOf, fileTypeOf } from "../engine-types.ts";
import { Relation } from "../relation.ts";
import { engineType, identifier, raise, text } from "../sql-text.ts";
import { conditionOnTable } from "./conditions.ts";
import { tablesNamed } from "./named-tables.ts";
import { needsOfWhole } from "./needs.ts";
import { obstacleIn } from "./obstacles.ts";
import { withVariables } from "./params.ts";
import { type QueryShape, shapeOf } from "./plan.ts";
import { QueryProcess } from "./process.ts";

/** The file is new and is thrown away, so it needs no older format and no log. */
const NEW_FILE = "STORAGE_VERSION 'latest', RECOVERY_MODE 'no_wal_writes'";
/** A longer plan is cut off, and so is not understood. */
const MAX_PLAN_CHARACTERS = 2 ** 24;
/** Writing a chunk of rows as text or as Arrow takes a few times its size. */
const CHUNKS_IN_MEMORY = 4;

/** A part may have more rows and columns than these. */
export interface Narrowing {
  readonly columns: readonly string[];
  /** Only the rows for which this is true are needed. */
  readonly wanted?: Expression;
}

export interface QueryTable {
  readonly schema: StructType;
  parts(narrowing: Narrowing): AsyncIterable<Relation> | Iterable<Relation>;
}

export interface QueryOptions {
  readonly params?: Params;
  /** At most this many rows are computed. */
  readonly limit?: number;
  /** The zone of its days, and of times that have none. @default UTC */
  readonly timeZone?: string;
}

/** The tables that a query names, in lower case. It is refused unless it is one SELECT. Nothing of it is run. */
export async function tablesIn(engine: Engine, query: string, params: Params | undefined): Promise<string[]> {
  const { select } = withVariables(query, params);
  return tablesNamed(select, await syntaxOf(engine, select));
}

async function syntaxOf(engine: Engine, select: string): Promise<string> {
  const [[serialized]] = (await engine.rows(`SELECT json_serialize_sql(${text(select)})`)) as [[string]];
  return serialized;
}

export interface QueryDescription {
  /** Absent if its plan is not understood. */
  readonly shape?: QueryShape;
  readonly obstacle?: string;
}

/** What a query does with tables of these columns. It reads no row. */
export async function describeQuery(
  engine: Engine,
  select: string,
  tables: ReadonlyMap<string, Pick<QueryTable, "schema">>,
  timeZone?: string,
): Promise<QueryDescription> {
  await using apart = new QueryProcess(engine, timeZone);
  const obstacle = obstacleIn(await syntaxOf(engine, select));
  await bind(apart, { select, assignments: [] }, identifier(engine.newName()), tables, [...tables.keys()]);
  return { shape: shapeOf(await planOf(apart, select)), obstacle };
}

/** Makes the query a view, of empty tables. */
async function bind(
  apart: QueryProcess,
  { select, assignments }: ReturnType<typeof withVariables>,
  view: string,
  tables: ReadonlyMap<string, Pick<QueryTable, "schema">>,
  known: readonly string[],
): Promise<void> {
  const empty = [...tables].map(
    ([name, { schema }]) => `CREATE OR REPLACE TABLE ${identifier(name)} (${columnList(schema.fields)})`,
  );
  await apart.run(...assignments, ...empty, `CREATE TEMP VIEW ${view} AS ${select}`).catch((cause: unknown) => {
    if (!hasCode(cause, "ENGINE_FAILED") || cause.retryable) throw cause;
    const message = `${cause.message.replace(/\w$/, "$&.")} The tables are: ${known.join(", ") || "none"}.`;
    throw new AlluviumError("INVALID_SQL", message, { cause });
  });
}

/** Opens only the tables that the query names, and asks them only for the rows and columns that it needs. */
export async function runQuery(
  engine: Engine,
  query: string,
  tables: ReadonlyMap<string, () => Promise<QueryTable>>,
  { params, limit, timeZone }: QueryOptions,
): Promise<Relation> {
  const bound = withVariables(query, params);
  let resultFile: string;
  {
    await using apart = new QueryProcess(engine, timeZone);
    const named = await tablesIn(engine, query, params);
    const opened = new Map<string, QueryTable>();
    for (const [name, open] of tables) if (named.includes(name.toLowerCase())) opened.set(name, await open());

    const view = identifier(engine.newName());
    await bind(apart, bound, view, opened, [...tables.keys()]);
    const tablesFile = join(apart.folder, "tables.duckdb");
    if (opened.size > 0 && limit !== 0) await copyTables(engine, apart, tablesFile, opened, bound.select);

    resultFile = join(apart.folder, "result.duckdb");
    await apart.run(
      `ATTACH ${text(resultFile)} AS result (${NEW_FILE})`,
      `CREATE TABLE result.main.rows AS FROM ${view}${limit === undefined ? "" : ` LIMIT ${limit}`}`,
      sizeCheck("result.main.rows", engine.memoryLimit / CHUNKS_IN_MEMORY),
      "CHECKPOINT result",
    );
    await rm(tablesFile, { force: true });
  }
  const result = `${await engine.attach(resultFile, "READ_ONLY")}.main.rows`;
  const columns = (await engine.describe(`SELECT * FROM ${result}`)).map(({ name, type }) => {
    const stored: DataType = deltaTypeOf(fileTypeOf(type), name);
    return { field: field(name, stored), sql: `CAST(${identifier(name)} AS ${engineType(stored)})` };
  });
  return Relation.from(engine, columns, result);
}

function columnList(fields: readonly StructField[]): string {
  return fields.map(({ name, type }) => `${identifier(name)} ${engineType(type)}`).join(", ") || "nothing INTEGER";
}

/** Puts the tables' rows in place of the empty tables of their names. A column that the query does not read is null. */
async function copyTables(
  engine: Engine,
  apart: QueryProcess,
  file: string,
  tables: ReadonlyMap<string, QueryTable>,
  select: string,
): Promise<void> {
  const shape = shapeOf(await planOf(apart, select));
  const needs = shape && needsOfWhole(shape);
  const copies = await engine.attach(file, NEW_FILE);
  const views: string[] = [];
  for (const [name, table] of tables) {
    const { fields } = table.schema;
    const copied = fields.filter((each) => !shape || shape.columns.get(name.toLowerCase())?.has(each.name));
    const narrowing = {
      columns: copied.map((each) => each.name),
      wanted: needs && conditionOnTable(needs, name.toLowerCase()),
    };
    const copy = `main.${identifier(engine.newName())}`;
    await engine.run(`CREATE TABLE ${copies}.${copy} (${columnList(copied)})`);
    for await (const part of table.parts(narrowing))
      await engine.run(`INSERT INTO ${copies}.${copy} ${part.where(narrowing.wanted).pick(narrowing.columns).sql}`);
    const isCopied = new Set(copied);
    const columns = fields.map((each) =>
      isCopied.has(each) ? identifier(each.name) : `CAST(NULL AS ${engineType(each.type)}) AS ${identifier(each.name)}`,
    );
    views.push(`CREATE OR REPLACE VIEW ${identifier(name)} AS SELECT ${columns.join(", ") || "*"} FROM tables.${copy}`);
  }
  await engine.run(`CHECKPOINT ${copies}`);
  await engine.detach(copies);
  const drops = [...tables.keys()].map((name) => `DROP TABLE IF EXISTS memory.main.${identifier(name)}`);
  await apart.run(`ATTACH ${text(file)} AS tables (READ_ONLY)`, ...drops, ...views);
}

/** The plan is not optimized, so it does not depend on the tables' being empty. */
async function planOf(apart: QueryProcess, select: string): Promise<string> {
  const file = join(apart.folder, "plan.json");
  const plan = `left(json_serialize_plan(${text(select)}, optimize := false), ${MAX_PLAN_CHARACTERS})`;
  await apart.run(
    // Otherwise a correlated subquery would seem to read its outer table twice.
    "SET delim_join_as_cte = false",
    `COPY (SELECT ${plan}) TO ${text(file)} (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')`,
    "RESET delim_join_as_cte",
  );
  return readFile(file, "utf8");
}

/** A statement that fails if reading `table` would take the operation's own process past its limit, where nothing watches. */
function sizeCheck(table: string, maxChunkBytes: number): string {
  const varies = String.raw`regexp_matches(typeof(COLUMNS(*)), 'VARCHAR|BLOB|JSON|VARIANT|MAP|\[')`;
  const bytes = `list_sum([UNPACK(CASE WHEN ${varies} THEN strlen(CAST(COLUMNS(*) AS VARCHAR)) ELSE 0 END)])`;
  const message = `The query's rows are too large: ${CHUNK_ROWS} of them may take ${Math.round(maxChunkBytes / 2 ** 20)} MB. Select less of their long values.`;
  return `SELECT ${raise("LIMIT_EXCEEDED", text(message))} FROM (
    SELECT sum(bytes) AS bytes FROM (SELECT bytes, row_number() OVER () - 1 AS place FROM (SELECT ${bytes} AS bytes FROM ${table}))
    GROUP BY place // ${CHUNK_ROWS}) WHERE bytes > ${maxChunkBytes}`;
}
