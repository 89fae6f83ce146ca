import { expect, test } from "vitest";
import { computedLake } from "./lake.ts";

/** Refreshes a table before and after a change, and returns what the second refresh records. */
async function follows(lake, settings, change, select = settings.query) {
  await lake.refresh("t", settings);
  await change();
  const record = await lake.refresh("t", settings);
  const { stored, wanted } = await lake.compare("t", select);
  expect(stored).toEqual(wanted);
  return record;
}

test.each([
  "SELECT id, n FROM (SELECT id, count(*) AS n, unnest([1, 2]) FROM a GROUP BY 1)",
  `SELECT x.one, count(*) AS n FROM a LEFT JOIN (SELECT id, 1 AS one FROM b) x USING (id)
    LEFT JOIN (SELECT id, 1 AS one FROM b WHERE id = 1) y USING (id) GROUP BY x.one, y.one`,
  `SELECT date_trunc(unit, day) AS start, count(DISTINCT a.id) AS n
    FROM a LEFT JOIN (SELECT id, 'day' AS unit FROM b) USING (id) GROUP BY 1`,
  `SELECT a.id, c.id AS other FROM a LEFT JOIN LATERAL (SELECT a.id AS own FROM b WHERE b.id = a.id) ON true
    JOIN (FROM b WHERE id IS NULL OR id = 1) c ON c.id IS NOT DISTINCT FROM own`,
])("an unnest or an outer join does not hide what it does to rows: %s", async (query) => {
  const lake = await computedLake();
  await lake.append("a", "SELECT range AS id, DATE '2026-01-01' AS day FROM range(1, 4)");
  await lake.append("b", "SELECT unnest([1, 2, NULL])::BIGINT AS id");
  await follows(lake, { query }, () =>
    lake.append("a", "SELECT unnest([1, 7])::BIGINT AS id, DATE '2026-02-01' AS day"),
  );
});

test.each([
  "WITH x AS (FROM a) FROM range((SELECT max(id) FROM x)) r(n)",
  "WITH x AS (FROM a) SELECT b.id, n FROM b, unnest((SELECT list(id) FROM x WHERE x.id >= b.id)) u(n)",
])("a table function's argument may read a source through a WITH clause: %s", async (query) => {
  const lake = await computedLake();
  for (const name of ["a", "b"]) await lake.append(name, "SELECT 1::BIGINT AS id");
  const record = await follows(lake, { query }, () => lake.append("a", "SELECT 3::BIGINT AS id"));
  expect(record).toMatchObject({ method: "full" });
});

test("a source that only an unused WITH clause names changes nothing", async () => {
  const lake = await computedLake();
  for (const name of ["a", "b"]) await lake.append(name, "SELECT 1 AS id");
  const settings = { query: "WITH unused AS (FROM b) SELECT id FROM a" };
  expect(await follows(lake, settings, () => lake.append("b", "SELECT 2 AS id"))).toMatchObject({ method: "none" });
});

test.each(["9999-12-31", "0001-01-01"])("the day %s is a key like any other", async (day) => {
  const lake = await computedLake();
  const rows = (id) => `SELECT ${id} AS id, unnest([TIMESTAMP '2026-01-01', TIMESTAMP '${day}']) AS until`;
  await lake.append("a", rows(1));
  const query = "SELECT until::DATE AS day, count(DISTINCT id) AS n FROM a GROUP BY 1";
  expect(await follows(lake, { query }, () => lake.append("a", rows(2)))).toMatchObject({ method: "keys" });
});

const SWAP = ["RENAME COLUMN x TO z", "RENAME COLUMN y TO x", "RENAME COLUMN z TO y"];
const AGAIN = ["DROP COLUMN y", "ADD COLUMN y INT"];

test.each([
  [{ query: "SELECT x, y, s FROM a" }, AGAIN],
  [{ query: "SELECT x, y, s FROM a" }, ["DROP COLUMN s.q", "ADD COLUMN s.q INT"]],
  [{ from: "a", select: ["x", "y", "s"] }, SWAP],
  [{ from: "a", select: ["x", "y", "s"], mode: "merge", keys: ["x"] }, AGAIN],
])("%j sees another column under an old name, after %j", async (settings, changes) => {
  const lake = await computedLake();
  const properties = { "delta.columnMapping.mode": "name" };
  await lake.append("a", "SELECT 1 AS x, {'p': 3, 'q': 4} AS s, 2 AS y", { properties });
  const alter = async () => {
    for (const change of changes) await lake.sql(`ALTER TABLE a ${change}`, "a");
  };
  await follows(lake, settings, alter, "SELECT x, y, s FROM a");
});

test("a write by hand is named as the reason for a full refresh", async () => {
  const lake = await computedLake();
  await lake.append("a", "SELECT 1 AS id");
  const record = await follows(lake, { query: "FROM a" }, async () => {
    await lake.sql("DELETE FROM t", "t");
    await lake.append("a", "SELECT 2 AS id");
  });
  expect(record.reason).toBe("something other than a refresh has changed it");
});
