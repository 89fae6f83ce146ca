import { expect, test } from "vitest";
import { gather, readFiles } from "../../../lib/delta/data/read-files.ts";
import { workspace } from "../../../lib/delta/data/workspace.ts";
import { Engine } from "../../../lib/delta/engine/engine.ts";
import { parseExpression } from "../../../lib/delta/expression/parse.ts";
import { openLog } from "../../../lib/delta/open-log.ts";
import { DeltaTable, queryTables, writeDelta } from "../../../lib/index.ts";
import { intercepted } from "../../service/bench.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

const ROWS = 1_000_000;

test("a read fetches only the row groups that may hold the wanted rows, and deleted ones stay out", async () => {
  const location = temporaryFolder();
  const columns =
    "range AS Id, 'k' || lpad(range::VARCHAR, 8, '0') AS code, DATE '2000-01-01' + (range // 1000)::INT AS day";
  const properties = { "delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name" };
  const rows = queryTables(`SELECT ${columns}, hash(range)::VARCHAR AS noise FROM range(${ROWS})`, {});
  await writeDelta(location, rows, { mode: "append", properties, engine: { threads: 1 } });
  await (await DeltaTable.open(location)).delete({ where: "id = 700001" });
  const log = await openLog(location, {});
  const snapshot = await log.snapshot();
  const files = [...(await snapshot.files())];

  let bytes = 0;
  const counting = intercepted(log.store, (call, name, [, , options]) => {
    if (name === "download")
      bytes += (options.ranges ?? [{ start: 0, end: options.size }]).reduce(
        (sum, { start, end }) => sum + end - start,
        0,
      );
    return call();
  });
  const remote = new Proxy(counting, { get: (store, name) => (name === "localPath" ? undefined : store[name]) });
  await using engine = await Engine.open({});
  const work = workspace(engine, remote);
  const read = async (condition) => {
    const before = bytes;
    const wanted = parseExpression(condition);
    const parts = readFiles(work, snapshot.definition, files, { wanted });
    const found = await gather(parts, (part) => part.store());
    return { count: await found.where(wanted).count(), share: (bytes - before) / files[0].size };
  };

  for (const [condition, count] of [
    ["id BETWEEN 700000 AND 700002", 2],
    ["code IN ('k00000003', 'k00000004')", 2],
    ["day = DATE '2002-09-26'", 1000],
    ["id < 0", 0],
  ]) {
    const found = await read(condition);
    expect([condition, found.count, found.share < 0.3]).toEqual([condition, count, true]);
  }
  expect((await read("id IN (0, 999999) OR noise IS NULL")).count).toBe(2);
  expect(bytes / files[0].size).toBeLessThan(0.5);
  expect((await read("id >= 0")).count).toBe(ROWS - 1);
  // Each read added to the copy that the earlier ones had left.
  expect(bytes).toBe(files[0].size);
});
