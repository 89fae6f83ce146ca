import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tableFromIPC } from "apache-arrow";
import { parse } from "lossless-json";
import { expect, test } from "vitest";
import { decodeParquet } from "../../../lib/delta/arrow/parquet.ts";
import { DeltaTable } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { EVERY_TYPE } from "../every-type.ts";
import { failure, rowsOf, select, sorted, tableOf } from "../tables.ts";

async function exported(rows, name, options = {}) {
  const path = join(temporaryFolder(), name);
  const result = await rows.toFile(path, options);
  const bytes = readFileSync(path);
  return { ...result, content: bytes, text: bytes.toString() };
}

async function everyType() {
  const t = await tableOf(`CREATE TABLE t (${EVERY_TYPE.columns})`, `INSERT INTO t VALUES ${EVERY_TYPE.values}`);
  return (await DeltaTable.open(t)).scan();
}

test("Parquet and Arrow files hold every type exactly", async () => {
  const rows = await everyType();
  expect(await rowsOf(decodeParquet((await exported(rows, "a.parquet")).content))).toEqual(sorted(EVERY_TYPE.rows));
  expect(await rowsOf(tableFromIPC((await exported(rows, "a.arrow")).content).batches)).toEqual(
    sorted(EVERY_TYPE.rows),
  );
});

test("JSON Lines is valid JSON, with every digit", async () => {
  const [first, second] = (await exported(await everyType(), "a.jsonl")).text.trimEnd().split("\n");
  expect(parse(first, undefined, (digits) => `#${digits}`)).toEqual({
    ...EVERY_TYPE.rows[0],
    ...{ id: "#1", tiny: "#-128", small: "#32767", big: "#9223372036854775807", single: "#1.5", wide: "#0.1" },
    ...{ cents: "#-0.05", money: "#1234567890123.45678", huge: "#12345678901234567890123456789012345.678" },
    bytes: "AP8=",
    list: [["#1", null], [], null],
    pairs: { k: { n: "#9007199254740993", d: "#0.10" } },
  });
  expect(JSON.parse(second)).toEqual(EVERY_TYPE.rows[1]);
});

test("JSON spells NaN and infinity as text, and any map key as a name", async () => {
  const rows = select(
    `SELECT 'nan'::DOUBLE a, ['-inf'::FLOAT, 0.1::FLOAT] b, MAP {1.5::DOUBLE: 1} c, MAP {0.5: DATE '2024-01-01'} d`,
  );
  expect(JSON.parse((await exported(rows, "a.jsonl")).text)).toEqual({
    a: "NaN",
    b: ["-Infinity", 0.1],
    c: { "1.5": 1 },
    d: { "0.5": "2024-01-01" },
  });
});

test("a decimal with 38 places is text in JSON, and exact", async () => {
  const { text } = await exported(select("SELECT 0.05::DECIMAL(38,38) a, 0.05::DECIMAL(20,20) b"), "a.jsonl");
  expect(text).toBe(`{"a":"0.05${"0".repeat(36)}","b":0.05${"0".repeat(18)}}\n`);
});

test("CSV keeps every digit, and nested values as JSON", async () => {
  expect((await exported(await everyType(), "a.csv")).text).toBe(
    `${Object.keys(EVERY_TYPE.rows[0]).join(",")}\n` +
      "1,-128,32767,9223372036854775807,1.5,0.1,-0.05,1234567890123.45678,12345678901234567890123456789012345.678,true," +
      '"é😀,""\n",AP8=,1899-12-31,2024-01-31T13:45:00.000001Z,1969-12-31T23:59:59.999999,"[[1,null],[],null]",' +
      '"{""k"":{""n"":9007199254740993,""d"":0.10}}","{""at"":""9999-12-31T23:59:59.999999Z"",""deep"":{""s"":""""}}"\n' +
      `2${",".repeat(17)}\n`,
  );
});

test("CSV tells null from empty text", async () => {
  expect((await exported(select("SELECT 1 id, '' a, NULL::VARCHAR b"), "a.csv")).text).toBe('id,a,b\n1,"",\n');
});

test("CSV guards formulas and counts them, unless told not to", async () => {
  const rows = select(`SELECT unnest(['=1+1', '@x', '-5', '-5+cmd', 'a=b']) "=h", -1 n`);
  expect(await exported(rows, "a.csv")).toMatchObject({
    text: "'=h,n\n'=1+1,-1\n'@x,-1\n-5,-1\n'-5+cmd,-1\na=b,-1\n",
    rows: 5,
    guardedCells: 4,
  });
  const plain = await exported(rows, "a.csv", { guardFormulas: false });
  expect([plain.text.includes("'"), plain.guardedCells]).toEqual([false, 0]);
});

test("a variant leaves as JSON", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, v VARIANT)",
    `INSERT INTO t VALUES (1, parse_json('{"a":[1,"x",null]}')), (2, NULL)`,
  );
  const rows = (await DeltaTable.open(t)).scan();
  expect((await exported(rows, "a.jsonl")).text).toBe('{"id":1,"v":{"a":[1,"x",null]}}\n{"id":2,"v":null}\n');
  expect((await exported(rows, "a.csv")).text).toBe('id,v\n1,"{""a"":[1,""x"",null]}"\n2,\n');
  expect(await rowsOf(rows)).toEqual([
    { id: 1, v: '{"a":[1,"x",null]}' },
    { id: 2, v: null },
  ]);
});

test("no rows still give a header and a schema", async () => {
  const rows = select("SELECT 1 id, [{'a': 1}] l WHERE false");
  expect((await exported(rows, "a.csv")).text).toBe("id,l\n");
  expect((await exported(rows, "a.jsonl")).text).toBe("");
  expect(tableFromIPC((await exported(rows, "a.arrow")).content).schema.names).toEqual(["id", "l"]);
});

test("a failed export leaves no file", async () => {
  const path = join(temporaryFolder(), "a.csv");
  await expect(select("SELECT unnest(['1', 'x'])::INT n").toFile(path)).rejects.toMatchObject(failure("BAD_VALUE"));
  await expect(select("SELECT 1").toFile(`${path}.xls`)).rejects.toMatchObject(failure("INVALID_ARGUMENT"));
  expect(existsSync(path)).toBe(false);
});
