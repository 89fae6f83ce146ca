import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ingest } from "../../../functions/handlers/ingest.ts";
import { versionName } from "../../../lib/delta/log/listing.ts";
import { DeltaTable } from "../../../lib/delta/table.ts";
import { AlluviumError } from "../../../lib/errors.ts";
import { drainTable } from "../../../lib/service/ingest/drain.ts";
import { resumeTable } from "../../../lib/service/ingest/resume.ts";
import { intercepted, noDeadline, serviceBench, whenDeciding } from "../bench.ts";

const csv = (id) => `id\n${id}\n`;
const context = { getRemainingTimeInMillis: () => 900_000 };
const wakeUps = (...tables) => ({
  Records: tables.map((table) => ({ messageId: table, body: JSON.stringify({ table }), attributes: {} })),
});
const scratchOf = ({ service }) => readdirSync(service.resources.scratchFolder);

test("a deleted table can be resumed before the next file lands, even with a claim left unfinished", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1) });
  await bench.drain();
  const lock = await bench.service.lake.log("t").lockTable();
  await lock.claim({ fileName: `${versionName(1)}.json`, tempPath: ".tmp/gone" });
  rmSync(join(bench.folder, "lake/t"), { recursive: true });
  await resumeTable(bench.service, "t");
  await bench.land({ "t/b.csv": csv(2) });
  await bench.drain();
  expect(await bench.rows()).toEqual([{ id: 2 }]);
});

test("loading goes on after a restore, and leaves out the files that it undid", async () => {
  const bench = await serviceBench();
  for (const id of [1, 2]) await bench.land({ [`t/${id}.csv`]: csv(id) }).then(() => bench.drain());
  await (await DeltaTable.fromLog(bench.service.lake.log("t"))).restore({ version: 0 });
  await bench.land({ "t/3.csv": csv(3) });
  await bench.drain();
  expect(await bench.rows()).toEqual([{ id: 1 }, { id: 3 }]);
});

test("a deleted computed table names the remedy, and is computed again after it", async () => {
  const bench = await serviceBench({ copy: { from: "t" } });
  await bench.land({ "t/a.csv": csv(1) });
  await bench.drain();
  await bench.drain("copy");
  rmSync(join(bench.folder, "lake/copy"), { recursive: true });
  await expect(bench.drain("copy")).rejects.toThrow("--resume");
  await resumeTable(bench.service, "copy");
  await bench.drain("copy");
  expect(await bench.rows("copy")).toEqual([{ id: 1 }]);
});

test("a file that always breaks its worker holds up neither its table nor another", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1), "t/poison.csv": csv(2), "t/z.csv": csv(3), "other/a.csv": csv(4) });
  const landing = intercepted(bench.service.landing, (call, _, [{ key }]) =>
    key === "t/poison.csv" ? Promise.reject(new RangeError("Array buffer allocation failed")) : call(),
  );
  const reply = await ingest({ ...bench.service, landing }, wakeUps("t", "other"), context);
  expect(reply).toEqual({ batchItemFailures: [] });
  expect(await bench.rows("t")).toEqual([{ id: 1 }, { id: 3 }]);
  expect(await bench.rows("other")).toEqual([{ id: 4 }]);
  expect((await bench.files())[1]).toMatchObject({ state: "rejected", reason: expect.stringContaining("allocation") });
  expect(scratchOf(bench)).toEqual([]);
});

test("a load that runs out of time commits nothing, leaves no scratch file, and is finished by the next", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1), "t/b.csv": csv(2) });
  const timeUp = new AbortController();
  whenDeciding(bench, () => timeUp.abort());
  await drainTable(bench.service, "t", {
    signal: timeUp.signal,
    allowsMore: () => !timeUp.signal.aborted,
  });
  expect(await bench.cursor()).toMatchObject({ problem: { code: "CANCELLED" } });
  expect(await bench.version()).toBeUndefined();
  expect(scratchOf(bench)).toEqual([]);
  await bench.drain();
  expect(await bench.rows()).toEqual([{ id: 1 }, { id: 2 }]);
});

test("a failed load waits for the downloads that it started, and leaves no scratch file", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1), "t/b.csv": csv(2) });
  const finished = [];
  const landing = intercepted(bench.service.landing, async (call, _, [{ key }]) => {
    if (key === "t/b.csv") throw new AlluviumError("STORAGE_FAILED", "Out of service", { retryable: true });
    await call();
    finished.push(key);
  });
  await expect(drainTable({ ...bench.service, landing }, "t", noDeadline)).rejects.toThrow("Out of service");
  expect(finished).toEqual(["t/a.csv"]);
  expect(scratchOf(bench)).toEqual([]);
});
