import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ingest } from "../../../functions/handlers/ingest.ts";
import { queueEvent } from "../../../lib/local/events.ts";
import { lastLoadAddress } from "../../../lib/service/inbox/file-records.ts";
import { usualSizeOf } from "../../../lib/service/ingest/function-size.ts";
import { parseSettings } from "../../../lib/service/settings/index.ts";
import { intercepted, serviceBench } from "../bench.ts";

/** `run` drains the table in one function, and returns those that it has woken. */
async function twoFunctions(settings = {}) {
  const bench = await serviceBench({ t: settings });
  const run = async (ingestSize, parts = {}) => {
    const woken = [];
    const queues = { ...bench.service.queues, wake: async (_, size) => void woken.push(size) };
    await bench.drain("t", { ...bench.service, ...parts, queues, ingestSize });
    return woken;
  };
  return { ...bench, run };
}

test.each([
  [{}, "small"],
  [{ partitionBy: ["day"] }, "small"],
  [{ mode: "merge", keys: ["id"] }, "large"],
  [{ checks: { once: { unique: ["id"] } } }, "large"],
  [{ from: "other" }, "large"],
])("a table with the settings %j is woken in the %s function", (t, size) => {
  expect(usualSizeOf(parseSettings({ tables: { t, other: {} } }, "test"), "t")).toBe(size);
});

test("a large file goes to the large function, which gives the small file after it back", async () => {
  const bench = await twoFunctions();
  await bench.land({ "t/a.csv": `id,v\n${`1,${"x".repeat(2 ** 10)}\n`.repeat(2 ** 12)}` });
  expect([await bench.run("small"), await bench.version()]).toEqual([["large"], undefined]);
  await bench.land({ "t/b.csv": "id,v\n2,b\n" });
  expect([await bench.run("large"), await bench.version()]).toEqual([["small"], 0]);
  expect([await bench.run("small"), (await bench.rows()).length]).toEqual([[], 2 ** 12 + 1]);
});

test("a batch that fails in the small function is tried again in the large", async () => {
  const bench = await twoFunctions();
  await bench.land({ "t/a.csv": "id\n1\n" });
  const landing = intercepted(bench.service.landing, (call, name) =>
    name === "download" ? Promise.reject(new RangeError("Array buffer allocation failed")) : call(),
  );
  expect(await bench.run("small", { landing })).toEqual(["large"]);
  expect([await bench.run("large"), await bench.rows()]).toEqual([[], [{ id: 1 }]]);
});

test("a merge never runs in the small function", async () => {
  const bench = await twoFunctions({ mode: "merge", keys: ["id"] });
  await bench.land({ "t/a.csv": "id\n1\n" });
  expect([await bench.run("small"), await bench.version()]).toEqual([["large"], undefined]);
});

test("a wake-up that comes again goes to the large function, which loads a small batch too", async () => {
  const bench = await twoFunctions();
  await bench.land({ "t/a.csv": "id\n1\n" });
  const event = queueEvent([{ table: "t" }]);
  event.Records[0].attributes.ApproximateReceiveCount = "2";
  await ingest({ ...bench.service, ingestSize: "small" }, event, { getRemainingTimeInMillis: () => 900_000 });
  expect([bench.sent.wake, await bench.version()]).toEqual([["t", "t"], undefined]);
  expect([await bench.run("large"), await bench.rows()]).toEqual([[], [{ id: 1 }]]);
});

test("a small load stores no document, and its commit tells nothing of its file", async () => {
  const bench = await twoFunctions();
  await bench.land({ "t/private-name.csv": "id\n1\n" });
  await bench.drain();
  const commit = readFileSync(join(bench.folder, "lake/t/_delta_log", `${"0".repeat(20)}.json`), "utf8");
  const { digest } = await bench.service.records.get(lastLoadAddress({ table: "t", key: "t/private-name.csv" }));
  expect(["private", digest].filter((text) => commit.includes(text))).toEqual([]);
  await bench.land({ "t/b.csv": "id\n2\n" });
  const work = intercepted(bench.service.work, () => Promise.reject(new Error("It has used the work store.")));
  await bench.run("small", { work });
  expect(await bench.rows()).toEqual([{ id: 1 }, { id: 2 }]);
});
