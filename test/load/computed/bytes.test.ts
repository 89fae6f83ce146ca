// Counts of bytes do not move with the machine. bench/incremental.ts has them for a larger table, as they pass a link.
import { expect, test } from "vitest";
import { LocalStore } from "../../../lib/storage/local.ts";
import { computedLake } from "./lake.ts";

const ROWS = 750_000;
const properties = { "delta.enableDeletionVectors": "true" };
const orders = (
  from,
  to,
) => `SELECT range AS id, (hash(range) % 1000)::BIGINT AS customer_id, md5(range::VARCHAR) AS note,
  DATE '2025-01-01' + (range // 2000)::INT AS day, range % 90 AS amount FROM range(${from}, ${to})`;
const QUERIES = {
  joined: "SELECT o.*, c.region FROM orders o JOIN customers c ON c.id = o.customer_id",
  daily: "SELECT day, count(DISTINCT note) AS n FROM orders GROUP BY day",
  spent: "SELECT customer_id, count(*) AS n, sum(amount)::BIGINT AS amount FROM orders GROUP BY 1",
};
/** Its files must be fetched, as a bucket's are. */
const remote = (folder) =>
  new Proxy(new LocalStore(folder), {
    get: (store, name) => (name === "localPath" ? undefined : (store[name]?.bind?.(store) ?? store[name])),
  });

test("a refresh reads and writes little more than what has changed", { timeout: 240_000 }, async () => {
  const lake = await computedLake(remote);
  await lake.append("orders", orders(0, ROWS), { properties });
  await lake.append("customers", "SELECT range AS id, 'region ' || range % 9 AS region FROM range(1000)");
  const { sizeInBytes } = await (await lake.open("orders")).detail();
  const expectShares = async (most) => {
    for (const [name, query] of Object.entries(QUERIES)) {
      const { bytesRead, bytesWritten } = await lake.refresh(name, { query, properties });
      expect(bytesRead / sizeInBytes, name).toBeLessThanOrEqual(most[name]);
      expect(bytesWritten, name).toBeLessThan(2 ** 20);
    }
  };
  const first = {};
  for (const [name, query] of Object.entries(QUERIES))
    first[name] = (await lake.refresh(name, { query, properties })).bytesRead / sizeInBytes;
  expect(first).toMatchObject({ joined: expect.closeTo(1, 1), spent: expect.toSatisfy((share) => share < 0.25) });

  await lake.append("orders", orders(ROWS, ROWS + 100));
  await expectShares({ joined: 0.05, daily: 0.1, spent: 0.1 });
  await lake.sql(`UPDATE orders SET amount = amount + 1 WHERE id BETWEEN ${ROWS - 100} AND ${ROWS}`, "orders");
  await expectShares({ joined: 0.5, daily: 0.5, spent: 0.5 });
  // These lie in row groups that are apart.
  await lake.sql("DELETE FROM orders WHERE id IN (5, 300000, 300001, 700000)", "orders");
  await expectShares({ joined: 1.5, daily: 1.5, spent: 0.5 });
  await lake.sql("OPTIMIZE orders", "orders");
  await expectShares({ joined: 0, daily: 0, spent: 0 });
  for (const [name, query] of Object.entries(QUERIES)) {
    const { stored, wanted } = await lake.compare(
      name,
      query,
      "UTC",
      (rows) => `SELECT count(*), sum(hash(COLUMNS(*))) FROM (${rows})`,
    );
    expect(stored).toEqual(wanted);
  }
});
