import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { DuckDBInstance } from "@duckdb/node-api";
import { tableFromArrays, tableToIPC } from "apache-arrow";
import { describe, expect, it } from "vitest";
import { DeltaTable, executeSql } from "../../lib/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { landingTable } from "./lake.ts";

const CLEAN = "sku,name,price\n1,café,2.5\n2,tea,10\n";
const ROWS = [
  ["1", "café", "2.5"],
  ["2", "tea", "10.0"],
];
const JSON_LINES = '{"sku":1,"name":"café","price":2.5}\n{"sku":2,"name":"tea","price":10}\n';

async function written(query: string, options: string) {
  const file = join(temporaryFolder(), "file");
  await (await (await DuckDBInstance.create()).connect()).run(`COPY (${query}) TO '${file}' (${options})`);
  return readFileSync(file);
}
const AS_SQL = "SELECT * FROM (VALUES (1::BIGINT, 'café', 2.5::DOUBLE), (2, 'tea', 10)) t(sku, name, price)";

describe("a file as people save it", () => {
  it.each([
    ["a byte-order mark and CRLF", "a.csv", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
    ["bare CR", "a.csv", CLEAN.replaceAll("\n", "\r")],
    ["mixed line ends", "a.csv", "sku,name,price\r\n1,café,2.5\n2,tea,10"],
    ["semicolons and decimal commas", "a.csv", "sku;name;price\n1;café;2,5\n2;tea;10\n"],
    ["Excel's separator hint", "a.csv", "sep=|\nsku|name|price\n1|café|2.5\n2|tea|10\n"],
    ["tabs", "a.tsv", CLEAN.replaceAll(",", "\t")],
    [
      "a title and empty rows",
      "a.csv",
      'Price "list"\nPrinted on Monday,,\n\nsku,name,price\n\n1,café,2.5\n,,\n  \n2,tea,10\n,\n',
    ],
    ["a delimiter ending each line", "a.csv", CLEAN.replaceAll("\n", ",\n")],
    ["spaces after the commas", "a.csv", 'sku, name, price\n1, "café", 2.5\n2, tea, 10\n'],
    ["every cell quoted", "a.txt", '"sku","name","price"\n"1","café","2.5"\n"2","tea","10"\n'],
    ["gzip, under an awkward name", "50% [of] it's+more.csv.gz", gzipSync(CLEAN)],
    ["JSON Lines", "a.jsonl", JSON_LINES],
    [
      "JSON Lines with no extension, a mark and empty lines",
      "a",
      `\uFEFF\r\n${JSON_LINES.replaceAll("\n", "\r\n\r\n")}`,
    ],
    [
      "keys in changing case and order",
      "a.json",
      '{"sku":1,"name":"café","price":2.5}\n{"Price":10,"NAME":"tea","sku":2}',
    ],
    [
      "a JSON array",
      "a.json.gz",
      gzipSync(
        JSON.stringify(
          JSON_LINES.trim()
            .split("\n")
            .map((line) => JSON.parse(line)),
          null,
          2,
        ),
      ),
    ],
    ["indented JSON objects", "a.json", JSON_LINES.replaceAll(',"', ',\n  "').replaceAll("{", "{\n")],
    [
      "Arrow",
      "a.arrow",
      tableToIPC(tableFromArrays({ sku: BigInt64Array.of(1n, 2n), name: ["café", "tea"], price: [2.5, 10] }), "file"),
    ],
    [
      "an Arrow stream",
      "a",
      tableToIPC(tableFromArrays({ sku: BigInt64Array.of(1n, 2n), name: ["café", "tea"], price: [2.5, 10] }), "stream"),
    ],
    ["zstd", "a.csv.zst", () => written(AS_SQL, "FORMAT csv, COMPRESSION zstd")],
    ["Parquet", "a.parquet", () => written(AS_SQL, "FORMAT parquet")],
  ])("gives the clean rows with %s, in a new table and in an old one", async (_, key, content) => {
    const body = typeof content === "function" ? await content() : content;
    const table = landingTable();
    for (let round = 0; round < 2; round++) {
      expect(await table.land(body, key)).toMatchObject({ state: "loaded", rows: { read: 2, applied: 2 } });
    }
    expect(await table.types()).toEqual({ sku: "bigint", name: "string", price: "double" });
    expect(await table.rows()).toEqual(ROWS.flatMap((row) => [row, row]));
  });

  it("matches a header whatever its case, order and spacing", async () => {
    const table = landingTable();
    await table.land("Unit Price (EUR),sku\n5,1\n");
    await table.land(" SKU ,unit price (eur)\n2,6\n");
    expect(await table.types()).toEqual({ Unit_Price__EUR_: "bigint", sku: "bigint" });
    expect(await table.rows()).toEqual([
      ["5", "1"],
      ["6", "2"],
    ]);
  });

  it("keeps quotes, delimiters and line breaks inside cells, and counts lines through them", async () => {
    const table = landingTable();
    await table.land('n,note\n1,"a ""b"",\nc"\n2,3" nail\n');
    expect(await table.rows()).toEqual([
      ["1", 'a "b",\nc'],
      ["2", '3" nail'],
    ]);
    expect((await table.land('n,note\n1,"a\r\nb"\n\nx,c\n')).reason).toContain("line 5");
  });

  it("reads a declared encoding, and guesses none", async () => {
    const bytes = Buffer.from("city\nOslo\nMálaga\n", "latin1");
    const table = landingTable();
    expect((await table.land(bytes)).reason).toMatch(/Line 3 is not UTF-8.*csv\.encoding/);
    expect((await table.land(Buffer.from("\uFEFFcity\nOslo\n", "utf16le"))).reason).toContain("csv.encoding");
    table.settings = { csv: { encoding: "latin-1" } };
    await table.land(bytes);
    expect(await table.rows()).toEqual([["Málaga"], ["Oslo"]]);
  });

  it("takes the declared columns in order when there is no header", async () => {
    const table = landingTable({ csv: { header: false }, columns: { sku: "int", name: "string" } });
    await table.land("1,tea\n2,mate\n");
    expect(await table.rows()).toEqual([
      ["1", "tea"],
      ["2", "mate"],
    ]);
  });

  it("reports a file with no rows as empty, and commits nothing", async () => {
    const table = landingTable();
    const outcomes = await table.batch({
      "a.csv": "",
      "b.csv": "sku,name\n,\n",
      "c.json": " [ ]\n",
      "d.jsonl": "\n",
      "e.parquet": await written(`${AS_SQL} WHERE false`, "FORMAT parquet"),
    });
    expect(outcomes.map(({ state }) => state)).toEqual(Array(5).fill("empty"));
    expect(await table.version()).toBeUndefined();
  });
});

describe("a file that cannot be loaded", () => {
  it.each([
    ["no header", "x.csv", "3,mate,4\n5,milk,1\n", /no header/],
    ["a header of strangers", "x.csv", "a,b\n1,2\n", /no header that names a column/],
    ["a row too long", "x.csv", "sku,name\n3,a\n4,b,c\n", /line 3, there are 3 cells, but the header has 2/],
    ["a row too short", "x.csv", "sku,name\n3,a\n4\n", /line 3, there are 1 cells/],
    ["every row too long", "x.csv", "sku,name\nq,a,b\nr,b,c\n", /line 2, there are 3 cells/],
    ["an open quote", "x.csv", 'sku,name\n3,a\n4,"b\n5,c\n', /line 3, a quote is never closed/],
    ["a total at the end", "x.csv", "sku,qty\n3,5\n4,6\nTotal,11\n", /line 4, .*total/i],
    ["one name twice", "x.csv", "sku,SKU\n3,4\n", /both stand for column/],
    ["broken JSON", "x.jsonl", '{"sku":3}\n{"sku":4\n', /line 2, the JSON cannot be read/],
    ["a repeated key", "x.jsonl", '{"sku":3,"sku":4}\n', /line 1.*Duplicate key/],
    ["a cut-off array", "x.json", '[{"sku":3},\n{"sku"', /line 2 is never closed/],
    ["a bare value", "x.json", '[{"sku":3},\n7]', /line 2, 7 is not a JSON object/],
    ["a list for a number", "x.jsonl", '{"sku":[3]}\n', /column sku: "\[3\]"/],
    ["cut-off gzip", "x.csv.gz", gzipSync(CLEAN).subarray(0, 30), /cut short/],
    ["cut-off Parquet", "x.parquet", "PAR1 and no more", /cut short or damaged/],
    ["cut-off Arrow", "x.arrow", "ARROW1\0\0 and no more", /cut short or damaged/],
    ["a workbook that is cut short", "x.xlsx", "PK\x03\x04....", /cut short/],
    [
      "too many columns",
      "x.csv",
      `sku,${Array.from({ length: 10_000 }, (_, at) => `c${at}`)}\n1${",".repeat(10_000)}\n`,
      /limit is 10000/,
    ],
    ["too much nesting", "x.jsonl", `{"sku":1,"deep":${"[".repeat(40)}${"]".repeat(40)}}`, /more than 32 deep/],
    ["an endless line", "x.jsonl", `{"sku":1}\n{"name":"${"a".repeat(17 * 2 ** 20)}"}`, /line 2 is longer than 16 MB/],
    [
      "a small file that unpacks hugely",
      "x.csv.gz",
      gzipSync(Buffer.alloc(40 * 2 ** 20, "a\n")),
      /unpacks to more than 32 MB/,
    ],
  ])("is rejected alone for %s", async (_, key, body, reason) => {
    const table = landingTable({}, { diskBudget: 64 * 2 ** 20 });
    const outcomes = await table.batch({ "a.csv": CLEAN, [key]: body, "b.csv": CLEAN });
    expect(outcomes).toMatchObject([
      { state: "loaded" },
      { state: "rejected", reason: expect.stringMatching(reason) },
      { state: "loaded" },
    ]);
    expect(await table.rows()).toHaveLength(4);
    expect(await table.version()).toBe(0);
  });

  it("adds no column of a rejected file", async () => {
    const table = landingTable();
    const lateFault = `sku,extra\n${"1,x\n".repeat(50_000)}oops,x\n`;
    const [, bad] = await table.batch({ "a.csv": CLEAN, "b.csv": lateFault });
    expect(bad).toMatchObject({
      reason: expect.stringContaining("line 50002"),
      rows: { read: 50_001, rejected: 50_001 },
    });
    expect(Object.keys(await table.types())).toEqual(["sku", "name", "price"]);
  });

  it("is refused past the limit of partitions", async () => {
    const rows = Array.from({ length: 10_001 }, (_, at) => `${at},x\n`).join("");
    expect((await landingTable({ partitionBy: ["sku"] }).land(`sku,name\n${rows}`)).reason).toMatch(/10001 partitions/);
  });
});

describe("JSON", () => {
  it("keeps every digit", async () => {
    const table = landingTable({ columns: { total: "decimal(38,4)" } });
    await table.land('{"id":9007199254740995,"total":98765432109876543210.4321}\n', "a.jsonl");
    await table.land('{"id":1,"total":0.30000000000000004}\n', "b.jsonl");
    expect(await table.rows()).toEqual([["9007199254740995", "98765432109876543210.4321"]]);
  });

  it("takes the bare NaN that Python writes", async () => {
    const table = landingTable();
    await table.land('{"x":NaN,"s":"NaN"}\n{"x":1.5,"s":"a"}\n', "a.jsonl");
    expect(await table.rows()).toEqual([
      ["1.5", "a"],
      ["nan", "NaN"],
    ]);
  });

  it.each([{}, { exclude: ["a"] }, { partitionBy: ["a"] }])(
    "finds a key that only the last of many rows has, with %j",
    async (settings) => {
      const table = landingTable(settings);
      await table.land(`${'{"a":1,"b":{"c":1}}\n'.repeat(9000)}{"a":1,"b":{"c":1,"d":2}}\n`, "a.jsonl");
      await table.land(`${'{"a":1,"b":{"c":1}}\n'.repeat(9000)}{"a":1,"e":3}\n`, "b.jsonl");
      expect(await table.rows("b.d = 2 OR e = 3")).toHaveLength(2);
    },
  );

  it("adds nested fields, and keys that first appear far into the file", async () => {
    const table = landingTable();
    await table.land('{"n":0,"to":{"town":"Graz"},"tags":[{"k":1}]}\n', "a.jsonl");
    const late = `${'{"n":1,"to":{"town":"Linz"}}\n'.repeat(9000)}{"n":2,"to":{"Post Code":"0123"},"tags":[{"v":true}],"zip":"5"}\n`;
    await table.land(late, "b.jsonl");
    expect(await table.types()).toEqual({
      n: "bigint",
      to: "struct<town:string,Post_Code:string>",
      tags: "array<struct<k:bigint,v:boolean>>",
      zip: "string",
    });
    expect(await table.rows("n = 2")).toEqual([
      ["2", "{'town': NULL, 'Post_Code': 0123}", "[{'k': NULL, 'v': true}]", "5"],
    ]);
  });

  it("fills maps and variants, and keeps mixed values as JSON text", async () => {
    const table = landingTable({ columns: { m: "map<string,int>", v: "variant" } });
    await table.land('{"m":{"a b":1},"v":{"x":[1]},"mixed":{"a":1.10}}\n{"m":{},"v":"s","mixed":2}\n', "a.jsonl");
    const rows = await (await DeltaTable.open(table.location)).scan().toArrow();
    expect(JSON.parse(JSON.stringify(rows.toArray()))).toEqual([
      { m: { "a b": 1 }, v: '{"x":[1]}', mixed: '{"a":1.10}' },
      { m: {}, v: '"s"', mixed: "2" },
    ]);
  });
});

describe("Parquet", () => {
  it("is checked as text is, by row", async () => {
    const table = landingTable({ columns: { n: "int" }, timeZone: "Asia/Tokyo" });
    await table.land(
      await written("SELECT 4.0::DOUBLE n, TIMESTAMP '2027-01-01 09:00' t", "FORMAT parquet"),
      "a.parquet",
    );
    expect(await table.rows()).toEqual([["4", "2027-01-01 00:00:00+00"]]);
    const fraction = await written("SELECT unnest([1.0, 4.5])::DOUBLE n", "FORMAT parquet");
    expect((await table.land(fraction, "b.parquet")).reason).toContain('row 2, column n: "4.5"');
    const nanos = await written("SELECT 1 n, TIMESTAMP_NS '2027-01-01 00:00:00.000000001' t", "FORMAT parquet");
    expect((await table.land(nanos, "c.parquet")).reason).toContain("microseconds");
  });
});

describe("table settings", () => {
  it("strict refuses a new column by name", async () => {
    const table = landingTable({ schemaMode: "strict" });
    await table.land(CLEAN);
    expect((await table.land("sku,origin\n3,Kenya\n")).reason).toMatch(/no column origin.*schemaMode/);
  });

  it("partition values keep every character, and may come from the key's folders", async () => {
    const table = landingTable({ partitionBy: ["shop", "rate"], columns: { rate: "decimal(4,1)" } });
    await table.batch({
      "a.csv": "n,shop,rate\n1,a/b=c d,-0.5\n2,100%+ü,3\n3,,\n",
      "shop=x%2Fy/rate=2/other=1/b.csv": "n\n4\n",
    });
    expect(await table.rows()).toEqual([
      ["1", "a/b=c d", "-0.5"],
      ["2", "100%+ü", "3.0"],
      ["3", null, null],
      ["4", "x/y", "2.0"],
    ]);
  });

  it("constraints hold, whether they come from the settings or from SQL", async () => {
    const table = landingTable({ columns: { sku: "bigint not null" }, constraints: { priced: "price > 0" } });
    await table.land(CLEAN);
    await executeSql("ALTER TABLE t ADD CONSTRAINT named CHECK (name != '')", { tables: { t: table.location } });
    const outcomes = await table.batch({
      a: "sku,name,price\n3,a,1\n4,b,-1\n",
      b: "sku,price\n5,1\n",
      c: "sku,name,price\n,c,1\n",
    });
    expect(outcomes.map(({ reason }) => reason)).toEqual([
      expect.stringMatching(/line 3, constraint priced .* price = -1/),
      expect.stringMatching(/line 2, constraint named/),
      expect.stringMatching(/line 2, column sku is NOT NULL/),
    ]);
  });

  it("a new constraint must hold for the rows already stored", async () => {
    const table = landingTable();
    await table.land(CLEAN);
    table.settings = { constraints: { cheap: "price < 5" } };
    expect((await table.land("sku,name,price\n3,a,1\n")).reason).toMatch(/row in the table is in the way.*cheap/);
  });

  it("lineage names each row's file", async () => {
    const table = landingTable({ lineage: true });
    await table.batch({ "it's/a.csv": "n\n1\n", "b.csv": "n\n2\n" });
    expect(await table.rows()).toEqual([
      ["1", "it's/a.csv", expect.any(String)],
      ["2", "b.csv", expect.any(String)],
    ]);
  });

  it.each([
    [{ mode: "overwrite" }, [["b", "4"]], [0, 0, 1]],
    [
      { mode: "overwrite-partitions", partitionBy: ["p"] },
      [
        ["a", "1"],
        ["b", "4"],
        ["c", "3"],
      ],
      [1, 1, 1],
    ],
  ])("%j ends the same in one batch as in three", async (settings, rows, applied) => {
    const files = { a: "p,n\na,1\nb,1\n", b: "p,n\nb,2\nc,3\n", c: "p,n\nb,4\n" };
    const [together, apart] = [landingTable(settings), landingTable(settings)];
    expect((await together.batch(files)).map((outcome) => outcome.rows.applied)).toEqual(applied);
    for (const body of Object.values(files)) await apart.land(body);
    expect([await together.rows(), await apart.rows()]).toEqual([rows, rows]);
  });
});

describe("quarantine", () => {
  const settings = { badRows: "quarantine", columns: { n: "int" } };
  const FILE = "n,v\n1,a\nx,b\n3,c,d\n4,e\n";

  it("sets bad rows aside with their line, text and reason", async () => {
    const table = landingTable(settings);
    expect((await table.land(FILE, "f.csv")).rows).toEqual({ read: 4, applied: 2, superseded: 0, rejected: 2 });
    expect(await table.rows()).toEqual([
      ["1", "a"],
      ["4", "e"],
    ]);
    expect((await table.hidden("rejects")).map((row) => row.slice(0, 4))).toEqual([
      ["f.csv", "3", "x,b", expect.stringContaining('"x" is not exactly an int')],
      ["f.csv", "4", "3,c,d", expect.stringContaining("3 cells")],
    ]);
  });

  it("does so once, though the table's own commit failed the first time", async () => {
    const table = landingTable(settings);
    await expect(table.batch({ "f.csv": FILE }, { commit: false, ids: ["same"] })).rejects.toThrow();
    expect(await table.version()).toBeUndefined();
    await expect(table.hidden("rejects")).rejects.toMatchObject({ code: "TABLE_NOT_FOUND" });
    await table.batch({ "f.csv": FILE }, { ids: ["same"] });
    expect([(await table.rows()).length, (await table.hidden("rejects")).length]).toEqual([2, 2]);
  });

  it("rejects a file that is bad past the share", async () => {
    expect((await landingTable({ ...settings, maxBadRowShare: 0.4 }).land(FILE)).reason).toContain(
      "2 of 4 rows are bad",
    );
  });
});

it("keeps a JSON key such as 2025 in its place", async () => {
  const table = landingTable();
  await table.land('{"name":"a{","2025":1,"in":{"7":2},"3":4}\n', "a.jsonl");
  expect((await DeltaTable.open(table.location)).schema.fields.map(({ name }) => name)).toEqual([
    "name",
    "2025",
    "in",
    "3",
  ]);
});
