import { describe, expect, test } from "vitest";
import { backfill } from "../../../lib/service/inbox/backfill.ts";
import { landRows } from "../../../lib/service/inbox/posted-rows.ts";
import { registerObjects } from "../../../lib/service/inbox/register.ts";
import { findUnmatched } from "../../../lib/service/inbox/unmatched.ts";
import { submitCorrection } from "../../../lib/service/jobs/corrections.ts";
import { routeOf } from "../../../lib/service/landing/routing.ts";
import { parseSettings, settingsOf } from "../../../lib/service/settings/index.ts";
import { noDeadline, serviceBench } from "../bench.ts";

const parsed = (settings) => parseSettings(settings, "alluvium.yaml");

describe("a key's tables", () => {
  const settings = parsed({
    defaults: { ignore: ["*.md5"] },
    tables: {
      orders: { source: ["exports/{region}/**/orders_*.{csv,json}"] },
      audit: { source: ["exports/eu/"] },
      clicks: { source: ["_stream/{year}/{month}/*/*"], ignore: ["**/errors/**"] },
      "dms_{schema}.{table}": { source: ["dms/{schema}/{table}/**"] },
      "dms_sales.own": {},
    },
  });

  test.each([
    ["exports/us/orders_1.csv", ["orders"]],
    ["exports/eu/2026/03/orders_1.json", ["orders", "audit"]],
    ["_stream/2026/03/01/a", ["clicks"]],
    ["dms/sales/order_lines/2026/LOAD1.csv", ["dms_sales.order_lines"]],
    ["plain/a.csv", ["plain"]],
  ])("%s feeds %j", (key, tables) => expect(routeOf(settings, key).tables).toEqual(tables));

  test.each([
    "exports/eu/a.md5",
    "plain/a.md5",
    "exports/eu/_temporary/orders_1.csv",
    "_stream/2026/03/errors/a",
    "exports/eu/",
  ])("%s is ignored", (key) => expect(routeOf(settings, key)).toEqual({ tables: [] }));

  test.each([
    ["exports/us/orders_1xcsv", "matches no table's source"],
    ["orders/a.csv", "That of orders is exports/"],
    ["dms/sales/order lines/a.csv", 'called "dms_sales.order lines"'],
    ["dms/sales/own/a.csv", "has another entry"],
    ["a.csv", "in no folder"],
  ])("%s matches nothing", (key, reason) =>
    expect(routeOf(settings, key)).toMatchObject({ tables: [], reason: expect.stringContaining(reason) }),
  );

  test("autoCreate: false makes no table of a folder", () =>
    expect(routeOf({ ...settings, autoCreate: false }, "plain/a.csv").tables).toEqual([]));
});

test("defaults lie beneath a table's own settings, where they can apply", () => {
  const settings = parsed({
    defaults: { csv: { delimiter: ";", quote: "'" }, keys: ["id"], lineage: true },
    tables: { own: { csv: { quote: "" }, mode: "merge", lineage: false }, copy: { from: "own" } },
  });
  expect(settingsOf(settings, "own")).toEqual({
    csv: { delimiter: ";", quote: "" },
    keys: ["id"],
    mode: "merge",
    lineage: false,
  });
  expect(settingsOf(settings, "other")).toEqual({ csv: { delimiter: ";", quote: "'" }, lineage: true });
  expect(settingsOf(settings, "copy")).toEqual({ from: "own" });
});

test.each([
  [{ t: { source: ["s3://bucket/a/*"] } }, "key within the bucket"],
  [{ t: { source: ["a/{x/*"] } }, "brace"],
  [{ t: { source: ["a/{x}{y}"] } }, "nothing between them"],
  [{ "t_{x}": { source: ["a/{y}/*"] } }, "The name has {x}"],
  [{ t: { delivery: { marker: "a/b" } } }, "no folder"],
  [{ t: { mode: "snapshot" } }, "A snapshot needs keys"],
  [{ t: { mode: "snapshot", keys: ["id"], badRows: "quarantine" } }, "set aside"],
])("%j is refused", (tables, message) => expect(() => parsed({ tables })).toThrow(message));

test("one file feeds several tables once each, with its key's parts as columns", async () => {
  const source = ["in/{region}/*.csv"];
  const lake = await serviceBench({
    t: { source },
    big: { source, where: "id > 1", select: ["id * 10 AS n"] },
    in: {},
  });
  const objects = await lake.land({ "in/eu/a.csv": "id\n1\n2\n" });
  for (const _ of [1, 2]) {
    for (const table of ["t", "big", "in"]) await lake.drain(table);
    await registerObjects(lake.service, objects);
  }
  await lake.land({ "in/eu/a.csv": "id\n1\n2\n" });
  await lake.drain("big");
  expect(await lake.rows()).toEqual([
    { id: 1, region: "eu" },
    { id: 2, region: "eu" },
  ]);
  expect([await lake.rows("big"), await lake.rows("in")]).toEqual([[{ n: 20 }], [{ id: 1 }, { id: 2 }]]);
  expect((await lake.files("big")).map(({ state }) => state)).toEqual(["loaded", "duplicate"]);
});

test("a folder that a pattern comes to name feeds its own table only once that has an entry", async () => {
  const lake = await serviceBench();
  await lake.land({ "t/a.csv": "id\n1\n" });
  lake.service.settings.tables.also = { source: ["t/**"] };
  await lake.land({ "t/b.csv": "id\n2\n" });
  lake.service.settings.tables.t = {};
  await lake.land({ "t/c.csv": "id\n3\n" });
  await lake.drain();
  expect(await lake.rows()).toEqual([{ id: 1 }, { id: 3 }]);
});

test("unmatched files are listed until a pattern takes them, and a backfill then lists only its prefix", async () => {
  const lake = await serviceBench({ t: { source: ["in/a/*"] } });
  await lake.land({ "in/a/1.csv": "id\n1\n", "in/b/2.csv": "id\n2\n", "in/b/3.csv": "id\n3\n", "in/b/.hidden": "" });
  const first = await findUnmatched(lake.service, { limit: 1 });
  const second = await findUnmatched(lake.service, { limit: 1, next: first.next });
  expect([...first.files, ...second.files].map(({ key }) => key)).toEqual(["in/b/2.csv", "in/b/3.csv"]);
  expect(second.next).toBeUndefined();

  lake.service.settings.tables = { "t{n}": { source: ["in/{n}/*"] } };
  const { landing } = lake.service;
  const listed = [];
  const versions = (prefix) => listed.push(prefix) && landing.versions(prefix, undefined, { withNewest: true });
  await backfill({ ...lake.service, landing: { versions } }, "tb", { prefix: "" }, noDeadline);
  await lake.drain("tb");
  expect([listed, await lake.rows("tb")]).toEqual([["in/b/"], [{ id: 2 }, { id: 3 }]]);
  expect((await findUnmatched(lake.service, { limit: 9 })).files).toEqual([]);
});

test("posted rows, an unload and a rebuild work on a table that has a source", async () => {
  const lake = await serviceBench({ t: { source: ["in/{region}/*"], lineage: true } });
  await lake.land({ "in/eu/a.csv": "id\n1\n", "in/us/a.csv": "id\n2\n" });
  await landRows(lake.service, "t", { bytes: Buffer.from("id\n3\n"), extension: "csv" });
  await lake.drain();
  for (const request of [{ type: "unload", key: "in/eu/a.csv" }, { type: "rebuild" }]) {
    await submitCorrection(lake.service, "t", request);
    await lake.drain();
    expect((await lake.rows()).map(({ id, region }) => [id, region])).toEqual([
      [2, "us"],
      [3, null],
    ]);
  }
  expect(await lake.version()).toBeGreaterThanOrEqual(2);
});
