import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { loadFiles } from "../../lib/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { startMinio } from "./peers/minio.ts";
import { python } from "./peers/python.ts";

const minio = await startMinio();
afterAll(() => minio.stop());

const [IDS, WRITERS, LAST] = [12, 3, -1];

/** Reads the newest version over and over until it has the last row, and then every version. */
const POLL = `
import time
from deltalake import DeltaTable
def ids(version=None):
    table = DeltaTable(args["location"], version=version, storage_options=args["options"])
    return table.version(), table.to_pyarrow_table()["id"].to_pylist()
polled = [ids()]
open(args["ready"], "w").close()
deadline = time.time() + 100
while args["last"] not in polled[-1][1] and time.time() < deadline:
    polled.append(ids())
result = {"polled": polled, "all": [ids(version) for version in range(polled[-1][0] + 1)]}`;

test("deltalake never sees a repeated key while writers race to load the same ones", async () => {
  await minio.createBucket("lake");
  const [folder, location] = [temporaryFolder(), "s3://lake/orders"];
  const load = (id, writer = 0) => {
    const path = join(folder, `${writer}-${id}.csv`);
    writeFileSync(path, `id,writer\n${id},${writer}\n`);
    return loadFiles(location, [path], { storageOptions: minio.options, checks: { once: { unique: ["id"] } } });
  };
  await load(0);
  const ready = join(folder, "ready");
  const polling = python(POLL, { location, options: minio.options, last: LAST, ready });
  await expect.poll(() => existsSync(ready), { timeout: 60_000 }).toBe(true);

  const refusals = [];
  for (let id = 1; id <= IDS; id++) {
    const results = await Promise.allSettled(Array.from({ length: WRITERS }, (_, writer) => load(id, writer)));
    refusals.push(...results.flatMap(({ reason }) => reason?.code ?? []));
  }
  await load(LAST);
  const { polled, all } = await polling;

  expect(refusals).toEqual(Array(IDS * (WRITERS - 1)).fill("CHECK_FAILED"));
  expect([...polled, ...all].filter(([, ids]) => new Set(ids).size < ids.length)).toEqual([]);
  expect(all).toHaveLength(IDS + 2);
  expect(new Set(polled.map(([version]) => version)).size).toBeGreaterThan(3);
});
