import { expect, test } from "vitest";
import { computedLake, randomOf } from "./lake.ts";
import { openShop, QUERIES } from "./shop.ts";

const STEPS = 10;
/** `HISTORIES=100 npx vitest run histories` plays more. */
const SEEDS = Array.from(
  { length: Number(process.env.HISTORIES ?? 2) },
  (_, at) => at + Number(process.env.FIRST_HISTORY ?? 0),
);
const ZONES = ["UTC", "Pacific/Auckland", "America/Los_Angeles"];
const FOLLOWER = { from: "orders", select: ["id", "amount * 2 AS twice", "weight"], where: "status = 'paid'" };

test.each(SEEDS)("after each step of history %i, every table equals its query", async (seed) => {
  const random = randomOf(seed);
  const lake = await computedLake();
  const step = await openShop(lake, random);
  const timeZone = ZONES[(seed + 1) % ZONES.length];
  const properties = { "delta.enableDeletionVectors": `${seed % 2 > 0}` };
  const tables = [
    ...Object.entries(QUERIES).map(([name, [query, limits = {}]]) => ({
      name,
      settings: { query, timeZone, properties },
      query,
      limits,
    })),
    {
      name: "follower",
      settings: FOLLOWER,
      query: "SELECT id, amount * 2, weight FROM orders WHERE status = 'paid'",
      limits: {},
    },
  ];
  const methods = new Set();
  for (let at = 0, done = "nothing"; at <= STEPS; at++, done = await step())
    for (const { name, settings, query, limits } of tables) {
      const { method, reason } = (await lake.refresh(`t_${name}`, settings)) ?? {};
      const { stored, wanted } = await lake.compare(`t_${name}`, query, timeZone);
      const where = `${name} by ${method}, after step ${at}: ${done}`;
      expect(stored, where).toEqual(wanted);
      expect(wanted.length, where).toBeGreaterThan(0);
      if (at > 0 && Object.keys(limits).length === 0) expect(reason, where).toBeUndefined();
      methods.add(method);
    }
  expect([...methods]).toEqual(expect.arrayContaining(["rows", "totals", "keys", "full"]));
});

test("a plan says which sources each query cannot always follow", async () => {
  const lake = await computedLake();
  await openShop(lake, randomOf(0));
  const found = {};
  for (const [name, [query]] of Object.entries(QUERIES)) {
    const limited = (await lake.explain(name, { query })).filter(({ incremental }) => incremental !== "always");
    found[name] = Object.fromEntries(limited.map(({ source, incremental }) => [source, incremental]));
  }
  expect(found).toEqual(Object.fromEntries(Object.entries(QUERIES).map(([name, [, limits = {}]]) => [name, limits])));
});
