// A short CSV file in the table's own plain form skips the parser, which a named delimiter forces.
import { expect, test, vi } from "vitest";
import { familiarCsv } from "../../lib/load/formats/csv/familiar-csv.ts";
import { landingTable } from "./lake.ts";

vi.mock("../../lib/load/formats/csv/familiar-csv.ts", { spy: true });

async function loaded(settings, bodies) {
  const table = landingTable(settings);
  const outcomes = await table.batch(Object.fromEntries(bodies.map((body, at) => [`${at}.csv`, body])));
  return { outcomes: outcomes.map(({ id: _, ...outcome }) => outcome), rows: await table.rows() };
}

const one = (value) => `id,v\n1,${value}\n`;

test.each([
  ["string", ["id,v\n1,a\r\n2,b\r\n", "id,v\r\n\r\n3,a\r\n4,b\r", '\ufeffv,ID\n\n a ,5\n,\n"x, ""é"" ,",6\n"",7']],
  ["int", [one("-2147483648"), one("4294967297"), one("-0"), one("1.6"), "id,v\n1,2\nTotal,2\n"]],
  ["decimal(4,2)", [one("-99.99"), one("655.37"), one("1.239"), one('"0.5"')]],
  ["double", [one("0.1"), one("-0"), one("9007199254740993")]],
  ["boolean", [one("true"), one(""), one("maybe")]],
  ["date", [one("1500-02-28"), one("2026-02-30"), one("2026-00-10")]],
  ["timestamp", [one("1500-01-01T00:00:00.5Z"), one("2026-01-31 10:00:00"), one("2026-02-30 10:00:00")]],
])("files with a %s column give the rows and the rejections that the parser does", async (v, bodies) => {
  const columns = { id: "int", v };
  vi.mocked(familiarCsv).mockClear();
  const familiar = await loaded({ columns }, bodies);
  expect(vi.mocked(familiarCsv).mock.results[0].value).toBeDefined();
  expect(familiar).toEqual(await loaded({ columns, csv: { delimiter: "," } }, bodies));
});
