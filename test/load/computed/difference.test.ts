import { expect, test } from "vitest";
import { computedLake } from "./lake.ts";

test.each([
  [{ query: "SELECT id, n FROM src ORDER BY id LIMIT 500" }, "SELECT id, n FROM src"],
  [{ query: "FROM src UNION ALL FROM src", mode: "merge", keys: ["id"] }, "FROM src"],
])("a full recompute of %j gives its change feed only the rows that differ", async (own, select) => {
  const lake = await computedLake();
  const settings = { ...own, properties: { "delta.enableChangeDataFeed": "true" } };
  await lake.append("src", "SELECT range AS id, 0 AS n FROM range(100)");
  await lake.refresh("t", settings);
  await lake.sql("UPDATE src SET n = 1 WHERE id = 7", "src");
  expect(await lake.refresh("t", settings)).toMatchObject({ method: "full" });
  const { stored, wanted } = await lake.compare("t", select);
  expect(stored).toEqual(wanted);
  const changes = await (await lake.open("t")).changes({ from: 1 }).toArray();
  expect(changes.map(({ id, n, _change_type }) => `${_change_type} ${id} ${n}`).sort()).toEqual([
    "delete 7 0",
    "insert 7 1",
  ]);
});
