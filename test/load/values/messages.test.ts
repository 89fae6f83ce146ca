// Each remedy that a message gives is followed, and must then work.
import { expect, test } from "vitest";
import { landingTable } from "../lake.ts";

const cells = (...values) => `id,v\n${values.map((value, at) => `${at},${value}\n`).join("")}`;
const csv = (options) => ({ csv: options });
const typed = (v, options = undefined) => ({ columns: { v }, csv: options });
const nested = (depth) => `${"[".repeat(depth)}1${"]".repeat(depth)}`;
const manyKeys = JSON.stringify(Object.fromEntries(Array.from({ length: 10_001 }, (_, at) => [`k${at}`, "x"])));

/** The file, the settings under which it is refused, the remedy as the message gives it and as settings, and the last value. */
const REFUSALS = [
  [cells("03/04/2026"), {}, "csv.dateFormat to dd/MM/yyyy", csv({ dateFormat: "dd/MM/yyyy" }), "2026-04-03"],
  [cells("3/4/26"), {}, "or MM/dd/yy", csv({ dateFormat: "MM/dd/yy" }), "2026-03-04"],
  [cells("3.4.2026 10:30"), {}, "to dd.MM.yyyy", csv({ dateFormat: "dd.MM.yyyy" }), "2026-04-03 10:30:00+00"],
  [cells("31/01/2026", "01/31/2026"), {}, "set columns.v to string", typed("string"), "01/31/2026"],
  ["id;v\n1;1.234\n", {}, 'csv.decimalSeparator to "." or ","', csv({ decimalSeparator: "," }), "1234"],
  [cells('"1,5"'), {}, 'csv.decimalSeparator to ","', csv({ decimalSeparator: "," }), "1.5"],
  [cells('"1,5"'), {}, "or columns.v to string", typed("string"), "1,5"],
  [cells("€5"), typed("bigint"), 'csv.currency to "€"', typed("bigint", { currency: "€" }), "5"],
  [cells("5", "?"), typed("bigint"), "list it in csv.nullValues", typed("bigint", { nullValues: ["?"] }), null],
  [cells("1.5"), typed("bigint"), "such as decimal(38,9)", typed("decimal(38,9)"), "1.500000000"],
  [cells("1e-20"), typed("decimal(38,18)"), "decimal(38,20)", typed("decimal(38,20)"), "0.00000000000000000001"],
  [cells("2026-01-31 10:00"), typed("date"), "such as timestamp", typed("timestamp"), "2026-01-31 10:00:00+00"],
  [cells("46023"), typed("date"), "csv.serialDates to true", typed("date", { serialDates: true }), "2026-01-01"],
  [cells("2026|31"), typed("date"), "in csv.dateFormat", typed("date", { dateFormat: "yyyy|D" }), "2026-01-31"],
  [cells("a b"), typed("binary"), "hex or utf-8", typed("binary", { binaryEncoding: "utf-8" }), "a b"],
  ["t,v\ns,kg\n1,5\n2,6\n", {}, "csv.skipRowsAfterHeader to 1", csv({ skipRowsAfterHeader: 1 }), "6"],
  ["t,v\ns,kg\n1,5\n2,6\n", {}, "or to 0 if it is data", csv({ skipRowsAfterHeader: 0 }), "kg"],
  ["n,v\nA,5\nTotal,6\n", {}, "csv.skipFooterRows to 1", csv({ skipFooterRows: 1 }), "5"],
  ["n,v\nA,5\nTotal,6\n", {}, "or to 0 if it is data", csv({ skipFooterRows: 0 }), "6"],
  [`${cells(5)}1 row\n`, {}, "csv.skipFooterRows if it is a footer", csv({ skipFooterRows: 1 }), "5"],
  ["id,v\n# note\n1,5\n", {}, 'csv.comment to "#"', csv({ comment: "#" }), "5"],
  ["Staff\nName,Town\nAnn,Leeds\nBo,York\n", {}, "or to 1 for the second", csv({ skipRows: 1 }), "York"],
  ["1,5\n2,6\n", {}, "set csv.header to false", csv({ header: false }), "6"],
  ["1,5\n2,6\n", {}, "set it to true", csv({ header: true }), "6"],
  [cells('"5'), {}, 'csv.quote to ""', csv({ quote: "" }), '"5'],
  [Buffer.from(cells("café"), "latin1"), {}, "csv.encoding", csv({ encoding: "windows-1252" }), "café"],
  [`{"v":${nested(40)}}\n`, {}, "Set columns.v to string", typed("string"), nested(40)],
  [`{"v":${manyKeys}}\n`, {}, "columns.v to map<string,string>", typed("map<string,string>"), expect.any(String)],
  [cells(1), { columns: { id: "bigint" }, schemaMode: "strict" }, "schemaMode to merge", { schemaMode: "merge" }, "1"],
  ["id,v\n1,5\n1,6\n", { mode: "merge", keys: ["id"] }, "Set sequenceBy", { sequenceBy: "v" }, "6"],
];

test.each(REFUSALS.map((each) => [each[2], each]))("a refusal: %s", async (_, [body, settings, remedy, more, last]) => {
  const table = landingTable(settings);
  expect((await table.land(body, "file")).reason).toContain(remedy);
  table.settings = { ...settings, ...more };
  expect(await table.land(body, "file")).toMatchObject({ state: "loaded" });
  expect((await table.rows()).at(-1).at(-1)).toEqual(last);
});

test("a repeated name in a table that exists: declare the second", async () => {
  const table = landingTable();
  await table.land("id,v\n1,a\n");
  expect((await table.land("id,v,v\n2,b,c\n")).reason).toContain("declare columns.v_1");
  table.settings = { columns: { v_1: "string" } };
  await table.land("id,v,v\n2,b,c\n");
  expect(await table.rows("id = 2")).toEqual([["2", "b", "c"]]);
});

// The rows that are already stored as text must follow too.
test.each([
  [["$5.50", "$6"], '"$" and set columns.v to decimal(18,4)', typed("decimal(18,4)", { currency: "$" }), "6.0000"],
  [["5", "6", "tbd"], "set columns.v to bigint, and list", typed("bigint", { nullValues: ["tbd"] }), null],
  [["2026-01-01", "2026-01-02", "?"], "columns.v to date", typed("date", { nullValues: ["?"] }), null],
])("a note on %j", async (values, remedy, settings, last) => {
  const table = landingTable();
  expect((await table.land(cells(...values))).notes).toEqual([expect.stringContaining(remedy)]);
  table.settings = settings;
  expect(await table.land(cells(...values))).toMatchObject({ state: "loaded" });
  expect((await table.types()).v).toBe(settings.columns.v);
  expect((await table.rows(`id = ${values.length - 1}`)).map(([, value]) => value)).toEqual([last, last]);
});
