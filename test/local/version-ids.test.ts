import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { handlers } from "../../functions/handlers/index.ts";
import { openDataFolder } from "../../lib/local/data-folder.ts";
import { startEmbedded } from "../../lib/local/embedded.ts";
import { FolderBucket } from "../../lib/local/folder-bucket.ts";
import { rowsAt } from "../service/bench.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const TEXT = "id\n1\n";
/** File times move only every few milliseconds. */
const nextTick = () => sleep(20);
const open = async (data) => FolderBucket.open(await openDataFolder(data));
const pathIn = (data) => join(data, "landing/t/a.csv");
const setTimes = (path, seconds = 1000) => utimesSync(path, seconds, seconds);

/** A data folder with one file, which has been read. */
async function landed() {
  const data = temporaryFolder();
  const bucket = await open(data);
  await bucket.create("t/a.csv", Buffer.from(TEXT));
  setTimes(pathIn(data));
  const object = bucket.current("t/a.csv");
  await bucket.download(object, join(temporaryFolder(), "read"));
  await nextTick();
  return { data, bucket, object };
}

function copied(data, flag) {
  const copy = join(temporaryFolder(), "copy");
  execFileSync("cp", [flag, data, copy]);
  return copy;
}

const rewrite = (text, seconds) => (path) => {
  writeFileSync(path, text);
  if (seconds) setTimes(path, seconds);
};

test.each([
  ["a chmod", true, (path) => chmodSync(path, 0o600)],
  ["writing the same bytes", false, rewrite(TEXT)],
  ["other bytes under the old modified time", false, rewrite("id\n2\n", 1000)],
  [
    "a twin that is moved over it",
    false,
    (path) => {
      rewrite(TEXT, 1000)(`${path}.new`);
      renameSync(`${path}.new`, path);
    },
  ],
  [
    "moving it away and back",
    false,
    (path, bucket) => {
      renameSync(path, `${path}.away`);
      bucket.current("t/a.csv");
      renameSync(`${path}.away`, path);
    },
  ],
])("after %s, that a file is the same version is %s", async (_, isSame, change) => {
  const { data, bucket, object } = await landed();
  change(pathIn(data), bucket);
  expect((await open(data)).current("t/a.csv").versionId === object.versionId).toBe(isSame);
});

test.each(["-R", "-a"])("cp %s keeps each version, until its file is written again", async (flag) => {
  const { data, object } = await landed();
  const copy = copied(copied(data, flag), flag);
  expect((await open(copy)).current("t/a.csv")).toEqual(object);
  await nextTick();
  rewrite(TEXT)(pathIn(copy));
  expect((await open(copy)).current("t/a.csv").versionId).not.toBe(object.versionId);
});

test.each([
  ["-R", "other bytes", rewrite("id\n2\n")],
  ["-R", "the same bytes much later", rewrite(TEXT, Date.now() / 1000 + 3600)],
  ["-a", "the same bytes", rewrite(TEXT)],
])("in a copy by cp %s that has not been opened yet, %s are a new version", async (flag, _, change) => {
  const { data, object } = await landed();
  const copy = copied(data, flag);
  change(pathIn(copy));
  expect((await open(copy)).current("t/a.csv").versionId).not.toBe(object.versionId);
});

test("a folder with no recorded ids keeps those that its files' change times gave", async () => {
  const data = temporaryFolder();
  mkdirSync(join(data, "landing/t"), { recursive: true });
  writeFileSync(pathIn(data), TEXT);
  const { ctimeNs, ctimeMs } = statSync(pathIn(data), { bigint: true });
  await open(data);
  await nextTick();
  const expected = { versionId: `${ctimeNs}-5`, landedAt: Number(ctimeMs) };
  expect((await open(copied(data, "-R"))).current("t/a.csv")).toMatchObject(expected);
});

test("a copied folder works without its original: nothing loads twice, and it loads and rebuilds", async () => {
  /** Announces the files as `dev` does when it starts, and then makes a request. */
  async function run(data, files, route, body) {
    const service = await startEmbedded({ handlers, data, observe: () => {} });
    for (const [key, text] of Object.entries(files)) await service.landing.create(key, Buffer.from(text));
    for await (const { key } of service.landing.store.list("")) service.announce([service.landing.current(key)]);
    await service.idle();
    const response = await fetch(`${service.url}/tables/t/${route}`, { method: "POST", body: JSON.stringify(body) });
    expect(response.status).toBe(202);
    await service.idle();
    const { files: reports } = await (await fetch(`${service.url}/tables/t/files`)).json();
    const states = reports.map(({ key, state }) => `${key} ${state}`).sort();
    await service.close();
    return states;
  }
  const data = temporaryFolder();
  await run(data, { "t/a.csv": TEXT, "t/b.csv": "id\n2\n" }, "files/unload", { key: "t/a.csv" });
  const copy = copied(data, "-R");
  rmSync(data, { recursive: true });
  const states = await run(copy, { "t/c.csv": "id\n3\n" }, "rebuilds", {});
  expect(states).toEqual(["t/a.csv unloaded", "t/b.csv loaded", "t/c.csv loaded"]);
  expect(await rowsAt(join(copy, "lake/t"))).toEqual([{ id: 2 }, { id: 3 }]);
});
