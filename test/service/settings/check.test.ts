import { expect, test } from "vitest";
import { checkSettings } from "../../../lib/service/settings/check.ts";

const faultsOf = (value) =>
  Object.fromEntries(checkSettings({ value, faults: [] }).faults.map(({ path, message }) => [path.join("."), message]));

test("every fault is found at once, each with its table and key", () => {
  const tables = {
    a: { where: "n >", select: ["id", "uper(v) AS v"], keys: ["id"], colums: {} },
    b: { query: "SELEKT 1" },
    c: { query: "SELECT summ(n) FROM A, nowhere" },
    d: { from: "e" },
    e: { from: "d", constraints: { short: "length() < 3" } },
    f: { from: "f" },
    g: { from: "gone", columns: { day: "date generated always as (to_dat(at))" } },
  };
  const { faults } = checkSettings({ value: { autoCreate: false, tables }, faults: [] });
  expect(faults.map(({ path, message }) => `${path.slice(1).join(".")}: ${message}`).sort()).toEqual(
    [
      /^a.colums: Unknown key/,
      /^a.keys: This applies only to a merge/,
      /^a.select.1: The function uper /,
      /^a.where: Cannot read the expression/,
      /^b.query: .*SELEKT/,
      /^c.query: DuckDB has no function summ\./,
      /^c.query: There is no table nowhere,/,
      /^d.from: .*d reads e reads d/,
      /^e.constraints.short: The function length .* got 0 arguments/,
      /^f.from: .*f reads f/,
      /^g.columns.day: The function to_dat /,
      /^g.from: There is no table gone,/,
    ].map((line) => expect.stringMatching(line)),
  );
});

test("a setting that is malformed puts no blame on those that go with it", () => {
  expect(Object.keys(faultsOf({ tables: { t: { mode: "mrege", keys: ["id"] } } }))).toEqual(["tables.t.mode"]);
});

test("a query may call whatever DuckDB knows", () => {
  const query = `SELECT count(*), unnest([1]), row_number() OVER (), lag(n) OVER (), if(a, 1, 2), ifnull(a, 1), date(t),
    v.upper(), v || 'x', v LIKE 'a%', extract(year FROM t), t AT TIME ZONE 'UTC', j->>'a', INTERVAL 1 DAY, {a: 1},
    current_date, now(), nullif(a, 1), trim(v), list_transform([1], lambda x: x + 1), [x FOR x IN [1]], generate_subscripts([1], 1),
    percentile_cont(0.5) WITHIN GROUP (ORDER BY n), mode() WITHIN GROUP (ORDER BY n), rank_dense() OVER (), try(n), struct_pack(a := 1)
    FROM t, range(3), generate_series(1, 2), unnest([1]), json_each('[]')`;
  expect(faultsOf({ tables: { q: { query } } })).toEqual({});
});

test("a source needs no entry while folders become tables, or if an entry stands for it", () => {
  const computed = { f: { from: "eu_orders" }, q: { query: "FROM EU_orders" } };
  expect(faultsOf({ tables: computed })).toEqual({});
  const tables = { ...computed, "eu_{name}": { source: ["eu/{name}/**"] } };
  expect(faultsOf({ autoCreate: false, tables })).toEqual({});
});

test.each([
  [{ maxDeleteShare: 1 }, "maxDeleteShare"],
  [{ maxBadRowShare: 0 }, "maxBadRowShare"],
  [{ mode: "merge", keys: ["id"], deleteRetention: "1d" }, "deleteRetention"],
  [{ debezium: { decimals: "string" } }, "debezium"],
  [{ format: "csv", json: { records: "items" } }, "json"],
  [{ format: "parquet", csv: { delimiter: ";" } }, "csv.delimiter"],
  [{ from: "s", lineage: true }, "lineage"],
  [{ from: "s", maxBadRowShare: 1 }, "maxBadRowShare"],
  [{ clusterBy: ["a"], maintenance: { zOrderBy: ["b"] } }, "maintenance.zOrderBy"],
  [{ mode: "merge", keys: ["id"], exclude: ["ID"] }, "exclude"],
  [{ csv: { encoding: "klingon" } }, "csv.encoding"],
  [{ csv: { dateFormat: "dd.jj" } }, "csv.dateFormat"],
])("%j cannot take effect, and is refused", (t, key) => {
  expect(Object.keys(faultsOf({ tables: { t } }))).toEqual([`tables.t.${key}`]);
});

test("a default need not matter to every table", () => {
  expect(faultsOf({ defaults: { maxDeleteShare: 1, maxBadRowShare: 0.1 }, tables: { t: {} } })).toEqual({});
});
