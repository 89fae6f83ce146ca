/** Seeded rows of every type, and DuckDB as the judge of the files that hold them. */

import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { pick, seeded } from "../load/generate.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const connection = await (await DuckDBInstance.create(":memory:", { threads: "1" })).connect();
await connection.run("SET TimeZone = 'UTC'");

export async function duck(query) {
  return (await connection.runAndReadAll(query)).getRowObjectsJson();
}

/** Has DuckDB write a query's rows, and gives the file's path. */
export async function written(query, options = "", path = join(temporaryFolder(), "a.parquet")) {
  await duck(`COPY (${query}) TO '${path}' (FORMAT parquet ${options})`);
  return path;
}

const among = (type, odd, usual) =>
  `CASE h % 41 ${odd.map((each, at) => `WHEN ${at} THEN '${each}'::${type}`).join(" ")} ELSE (${usual})::${type} END`;
const nines = (whole, scale) => ["", "-"].map((sign) => `${sign}${"9".repeat(whole) || 0}.${"9".repeat(scale)}`);
const TEXT = "CASE h % 7 WHEN 0 THEN '' WHEN 1 THEN 'é😀' || h WHEN 2 THEN chr(0) || h ELSE 'k' || h END";

/** Each makes a value from the whole number `h`. */
export const FLAT = {
  tiny: "(h % 256 - 128)::TINYINT",
  small: "(h % 65536 - 32768)::SMALLINT",
  medium: among("INT", ["-2147483648", "2147483647"], "h - 500"),
  big: among("BIGINT", ["-9223372036854775808", "9223372036854775807"], "h * 1000003 - 9"),
  single: among("FLOAT", ["-0.0", "3.4028235e38", "1e-45"], "h / 10"),
  wide: among("DOUBLE", ["-0.0", "0.0", "-1.7976931348623157e308"], "h / 7"),
  odd: among("DOUBLE", ["NaN", "Infinity", "-Infinity"], "h"),
  cents: among("DECIMAL(2,2)", nines(0, 2), "h % 90 / 100"),
  price: among("DECIMAL(9,2)", nines(7, 2), "h / 100"),
  money: among("DECIMAL(18,5)", nines(13, 5), "-h"),
  vast: among("DECIMAL(19,1)", nines(18, 1), "h - 70"),
  huge: among("DECIMAL(38,3)", nines(35, 3), "h::HUGEINT * 18446744073709551629"),
  flag: "h % 3 = 0",
  text: TEXT,
  essay: "CASE WHEN h % 997 < 2 THEN repeat('😀ß', 20) || repeat('z', 1100) || h ELSE 'about ' || h END",
  bytes: "unhex(left(md5(h::VARCHAR), 2 * (h % 5)::INT))",
  day: among("DATE", ["0001-01-01", "9999-12-31"], "DATE '1969-06-01' + (h % 9000)::INT"),
  moment: among("TIMESTAMPTZ", ["1899-12-31 23:59:59.999999+00"], "make_timestamptz(h * 1000003 - 5)"),
  local: among("TIMESTAMP", ["0001-01-01"], "make_timestamp(-h * 1001 - 1)"),
};

export const NESTED = {
  list: "CASE h % 4 WHEN 0 THEN [] WHEN 1 THEN [[h, NULL], [], NULL] ELSE [range(h % 5)] END",
  pairs: `CASE h % 3 WHEN 0 THEN MAP {} ELSE MAP {'a': {n: nullif(h % 9, 0), s: ${TEXT}}, 'b' || h: NULL} END`,
  inside: `{n: nullif(h % 5, 0), deep: CASE WHEN h % 3 > 0 THEN {s: ${TEXT}, tags: [h::VARCHAR]} END}`,
};

/** The seed decides how many distinct values and how many nulls each column has. */
export function rowsSql(seed, from, to, columns = { ...FLAT, ...NESTED }) {
  const random = seeded(seed);
  const values = Object.entries(columns).map(([name, value], at) => {
    const h = `(hash(id, ${seed}, ${at}) % ${pick(random, [1, 45, 3000, 900_000, 900_000])})::BIGINT`;
    const nulls = pick(random, [0, 0, 0, 1, 10, 10, 50, 99, 100]);
    const sql = value.replaceAll(/\bh\b/g, h);
    return `${nulls ? `CASE WHEN hash(id, ${at}) % 100 >= ${nulls} THEN ${sql} END` : sql} AS "${name}"`;
  });
  return `SELECT ${["id", ...values].join(", ")} FROM range(${from}, ${to}) r(id)`;
}

/** The same for the same rows in any order. Text tells -0 from 0. */
export async function fingerprint(query) {
  const hashes = `SELECT hash(*COLUMNS(*)) AS h FROM (SELECT COLUMNS(*)::VARCHAR FROM (${query}))`;
  return (await duck(`SELECT count(*)::INT AS rows, sum(h)::VARCHAR AS hash FROM (${hashes})`))[0];
}

export async function isFromPages(path) {
  const [{ created_by }] = await duck(`FROM parquet_file_metadata('${path}')`);
  return String(created_by).startsWith("alluvium");
}
