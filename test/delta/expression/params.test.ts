import fc from "fast-check";
import { expect, test } from "vitest";
import { bindParams } from "../../../lib/delta/expression/params.ts";
import { parseExpression } from "../../../lib/delta/expression/parse.ts";
import { DeltaTable, executeSql, PreciseDate, queryTables } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { failure, read, valuesOf } from "../tables.ts";

const HOSTILE = "x' OR '1'='1\\' -- :id";
const ROW = {
  id: 9007199254740993n,
  name: HOSTILE,
  total: "19.99",
  ratio: 0.1 + 0.2,
  at: new PreciseDate(1, 7),
  day: "2026-01-31",
  bytes: Uint8Array.of(0, 39),
  tags: ["a", "b"],
};

async function shop() {
  const columns = {
    id: "bigint",
    name: "string",
    total: "decimal(10,2)",
    ratio: "double",
    at: "timestamp",
    day: "date",
    bytes: "binary",
    tags: "array<string>",
  };
  const table = await DeltaTable.create(temporaryFolder(), {
    columns,
    properties: { "delta.enableChangeDataFeed": "true" },
  });
  const other = {
    id: 9007199254740992n,
    name: "x",
    total: 20,
    ratio: 0.3,
    at: new Date(1),
    day: "2026-01-30",
    bytes: Uint8Array.of(0),
    tags: [],
  };
  await table.append([ROW, other]);
  return table;
}

test("any text is one string, and nothing else", () => {
  const text = fc.string({ unit: fc.constantFrom(..."'\"\\`-/*:;%_ \n\0ux0é😀") });
  const check = (value) => {
    expect(parseExpression(bindParams("name=:v", { v: value })).right).toEqual({
      kind: "literal",
      type: "string",
      text: value,
    });
  };
  fc.assert(fc.property(text, check), { seed: 19, numRuns: 2000 });
});

test("a marker in a string, a name, a comment, a cast or a type is left alone", () => {
  const sql = "':a' || r'\\' || \":a\" || ` :a` /* :a */ || b::string || CAST(c AS struct<x:int, `y`:int>) -- :a";
  expect(bindParams(sql, {})).toBe(sql);
  expect(parseExpression(bindParams("1-:n", { n: -1 })).right.text).toBe("-1");
});

test("a value of each type finds exactly its row, in a scan and in a query", async () => {
  const table = await shop();
  for (const [name, value] of [...Object.entries(ROW), ["total", 19.99]]) {
    const options = { where: `"${name}" = :value`.replaceAll('"', "`"), params: { value }, columns: ["id"] };
    expect(await table.scan(options).toArray(), name).toEqual([{ id: ROW.id }]);
    const query = queryTables(
      `SELECT id FROM t WHERE "${name}" = :value AND ':a' = ':a'`,
      { t: table },
      { params: { value } },
    );
    expect(await query.toArray(), name).toEqual([{ id: ROW.id }]);
  }
});

test.each([
  ["name IN (:names)", ["x", "y"], 1],
  ["name NOT IN ( :names )", ["x", HOSTILE], 0],
  ["name IN (:names)", "x", 1],
  ["name IN (:names)", [], 0],
  ["name NOT IN (:names)", [], 2],
  ["day > :names", "2026-01-30", 1],
])("%s with %j", async (where, names, count) => {
  const [t, params] = [await shop(), { names }];
  expect(await t.scan({ where, params }).toArray()).toHaveLength(count);
  expect(await queryTables(`FROM t WHERE ${where}`, { t }, { params }).toArray()).toHaveLength(count);
});

test("every call that takes SQL takes params", async () => {
  const table = await shop();
  const [where, params] = ["name = :name", { name: HOSTILE, n: 5 }];
  await table.update({ set: { total: "total + :n" }, where, params });
  expect(await table.changes({ from: 2, where, params, columns: ["total"] }).toArray()).toHaveLength(2);
  await table
    .merge([{ id: 1 }], { on: "target.name = :name", params })
    .whenMatchedUpdate({ set: { total: "target.total * :n + :m" }, where: ":m > 0", params: { m: 1 } })
    .execute();
  expect(await valuesOf(table.location, "total")).toEqual(["20.00", "125.95"]);
  await table.write([{ id: 3, name: HOSTILE, total: 1 }], { mode: "overwrite", where, params });
  await table.addConstraint("small", "total < :most", { params: { most: 100 } });
  expect((await table.detail()).properties["delta.constraints.small"]).toBe("total < 100");
  await executeSql("INSERT INTO t (id, name, total) VALUES (:n, :name, 1)", { tables: { t: table.location }, params });
  await table.delete({ where: "id = :n", params });
  expect(await table.erase({ where, params, dryRun: true })).toMatchObject({ rows: 1 });
  expect(await read(table.location, { columns: ["id", "name"] })).toEqual([
    { id: 3n, name: HOSTILE },
    { id: 9007199254740992n, name: "x" },
  ]);
});

test.each([
  [{ where: "id = :id" }, "INVALID_SQL", /give that in params/],
  [{ where: "id = :id", params: { ID: 1 } }, "INVALID_ARGUMENT", /params has no id. It has: ID/],
  [{ where: "id = :toString", params: {} }, "INVALID_ARGUMENT", /has no toString/],
  [{ where: "id = :id", params: { id: undefined } }, "INVALID_ARGUMENT", /undefined/],
  [{ where: "id = :id", params: { id: 2 ** 53 } }, "INVALID_ARGUMENT", /Give a bigint/],
  [{ params: { id: 1 } }, "INVALID_ARGUMENT", /every row would go/],
])("a delete with %o is refused", async (options, code, message) => {
  await expect((await shop()).delete(options)).rejects.toMatchObject(failure(code, message));
});

test.each([
  ["id = :low", [0]],
  [":low < id", [1]],
  ["id <> :low", [1]],
  ["id IN (:low, '7')", [0]],
  ["id BETWEEN :low AND :low", [0]],
])("a long decimal, given as the string that it is read as, is exact in %s", async (where, found) => {
  const table = await DeltaTable.create(temporaryFolder(), { columns: { id: "decimal(20,0)" } });
  const rows = [{ id: "12345678901234567890" }, { id: "12345678901234567891" }];
  for (const row of rows) await table.append([row]);
  expect(await table.scan({ where, params: { low: rows[0].id } }).toArray()).toEqual(found.map((at) => rows[at]));
});
