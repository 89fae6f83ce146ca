import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable, executeSql } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { landingTable, textRows } from "../lake.ts";

const COLUMNS = {
  id: "bigint",
  s: "string",
  b: "binary",
  x: "double",
  f: "float",
  d: "decimal(38,20)",
  day: "date",
  t: "timestamp",
  n: "timestamp_ntz",
  ok: "boolean",
  list: "array<string>",
  o: "struct<b:binary,t:timestamp>",
  m: "map<string,double>",
};
const ROWS = [
  `(1, '', X'', CAST('NaN' AS DOUBLE), 0.1, 0.00000000000000000001, DATE '0001-01-01', TIMESTAMP '9999-12-31 23:59:59.999999',
    TIMESTAMP_NTZ '2026-03-29 02:30:00', true, array('', NULL), named_struct('b', X'00FF', 't', TIMESTAMP '2026-01-01'), map('a', 1.5))`,
  `(2, ${Array(12).fill("NULL")})`,
  ...["NULL", "n/a", " a ", 'say "hi",\\nthen\\r\\n', "=1+1", "-5", "C:\\\\", "Total"].map(
    (text, at) => `(${at + 3}, '${text}', X'FF00FE', 1e300, ${Array(9).fill("NULL")})`,
  ),
];

test.each(["csv", "jsonl", "parquet", "arrow"])("an export as %s loads back to the same rows", async (format) => {
  const folder = temporaryFolder();
  const [source, file] = [join(folder, "source"), join(folder, `export.${format}`)];
  await executeSql(`CREATE TABLE delta.\`${source}\` (${Object.entries(COLUMNS).map((each) => each.join(" "))})`);
  for (const row of ROWS) await executeSql(`INSERT INTO delta.\`${source}\` VALUES ${row}`);
  await (await DeltaTable.open(source)).scan().toFile(file);

  const table = landingTable({ columns: COLUMNS, csv: { formulaGuard: true } });
  expect(await table.land(readFileSync(file), `export.${format}`)).toMatchObject({ state: "loaded" });
  expect(await table.rows()).toEqual(await textRows(source));
});
