import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FileCache } from "../../../lib/delta/data/file-cache.ts";
import { DeltaTable } from "../../../lib/index.ts";
import { Lake } from "../../../lib/service/lake.ts";
import { remoteStore } from "../../delta/stores.ts";
import { actionsOf } from "../../delta/tables.ts";
import { intercepted, serviceBench } from "../bench.ts";

/** A table with deletion vectors in a remote lake. `reads` has the data files and vectors that the last load fetched. */
async function cachingBench() {
  const bench = await serviceBench({
    t: { mode: "merge", keys: ["id"], properties: { "delta.enableDeletionVectors": "true" } },
  });
  const [folder, location] = [join(bench.folder, "cache"), join(bench.folder, "lake/t")];
  const reads = [];
  const store = remoteStore(location);
  const counted = intercepted(store, (call, name, [key, options]) => {
    const isData = /^(part-|deletion_vector_)/.test(key) && ["get", "download"].includes(name);
    if (isData) reads.push(`${key} ${options.range?.start}`);
    return call();
  });
  const newProcess = async () => {
    const cache = new FileCache(folder, 2 ** 26);
    await cache.tidy();
    const lake = new Lake(
      { child: (name) => (name === "t" ? counted : remoteStore(join(location, "..", name))) },
      undefined,
      undefined,
      cache,
    );
    Object.assign(bench.service, { lake, resources: { ...bench.service.resources, cache } });
  };
  await newProcess();
  let files = 0;
  const land = (text) => bench.land({ [`t/${files++}.csv`]: text });
  const load = async (text) => {
    await land(text);
    reads.length = 0;
    store.downloaded = 0;
    await bench.drain();
  };
  const first = () => join(location, actionsOf(location, 0, "add")[0].path);
  return { ...bench, location, store, reads, land, load, newProcess, first, cached: () => readdirSync(folder) };
}

const ROWS = "id,name\n1,a\n2,b\n3,c\n";

test("a warm merge fetches no file or vector, and a cold one fetches each once", async () => {
  const bench = await cachingBench();
  for (const text of [ROWS, "id,name\n1,d\n4,e\n", "id,name\n2,f\n4,g\n"]) {
    await bench.load(text);
    expect(bench.reads).toEqual([]);
  }
  await bench.newProcess();
  await bench.load("id,name\n1,h\n3,i\n4,j\n");
  expect([bench.reads.length, new Set(bench.reads).size]).toEqual([5, 5]);
  await bench.load("id,name\n2,k\n");
  expect(bench.reads).toEqual([]);
  expect((await bench.rows()).map(({ name }) => name).join("")).toBe("hkij");
});

test("a large file is fetched by columns, and no byte of it twice", async () => {
  const bench = await cachingBench();
  const noise = (id) =>
    [1, 2, 3, 4, 5, 6]
      .map((n) =>
        Math.sin(id * 7 + n)
          .toString(36)
          .slice(4),
      )
      .join("");
  const row = (id, state) => `${id},x${noise(id)},a,${state}\n`;
  const header = "id,noise,kind,state\n";
  await bench.load(header + Array.from({ length: 150_000 }, (_, id) => row(id, "new")).join(""));
  const { length } = readFileSync(bench.first());
  await bench.newProcess();

  await bench.load(header + row(5, "paid"));
  const partly = bench.store.downloaded;
  expect(partly).toBeLessThan(length / 4);
  await bench.load(header + row(6, "paid"));
  expect(bench.reads).toEqual([]);
  // Only the other columns can tell that the first of these changes nothing.
  await bench.load(`${header}${row(7, "new")}140000,other,a,new\n`);
  expect(partly + bench.store.downloaded).toBe(length);
  expect(actionsOf(bench.location, 3, "commitInfo")[0].operationMetrics.numTargetRowsUpdated).toBe("1");
  await bench.load(header + row(149_999, "new"));
  expect([bench.reads, actionsOf(bench.location, 4, "add")]).toEqual([[], []]);
});

test("another process's erase empties the cache at the next read of the log", async () => {
  const bench = await cachingBench();
  await bench.load(ROWS);
  expect(bench.cached()).toHaveLength(1);
  // The library erases only from a table that has nothing of the service's.
  rmSync(join(bench.location, "_alluvium"), { recursive: true });
  await (await DeltaTable.open(bench.location)).erase({ where: "id = 2" });
  await bench.version();
  expect(bench.cached()).toEqual([]);
});

test("a repair sees that a cached file is gone", async () => {
  const bench = await cachingBench();
  await bench.load(ROWS);
  rmSync(bench.first());
  await (await DeltaTable.fromLog(bench.service.lake.log("t"), {})).repair();
  await bench.load("id,name\n2,b\n");
  expect(await bench.rows()).toEqual([{ id: 2, name: "b" }]);
});

test("the copy of a damaged file does not outlast its restoring", async () => {
  const bench = await cachingBench();
  await bench.load(ROWS);
  await bench.newProcess();
  const sound = readFileSync(bench.first());
  writeFileSync(bench.first(), Buffer.from(sound).fill(0, 4, 60));
  await expect(bench.load("id,name\n2,d\n")).rejects.toMatchObject({ code: "CORRUPT_TABLE" });
  writeFileSync(bench.first(), sound);
  await bench.drain();
  expect((await bench.rows()).map(({ name }) => name).join("")).toBe("adc");
});

test("a load that fills the disk gets the cache's room, and is not blamed", async () => {
  const bench = await cachingBench();
  await bench.load(ROWS);
  await bench.land("id,name\n2,d\n");
  const landing = intercepted(bench.service.landing, () => Promise.reject(new Error("No space left on device")));
  await expect(bench.drain("t", { ...bench.service, landing })).rejects.toThrow("without cached files");
  expect((await bench.cursor()).open.attempts).toBe(0);
  await bench.drain();
  expect([bench.cached(), (await bench.files()).map(({ state }) => state)]).toEqual([[], ["loaded", "loaded"]]);
});
