import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { actionsOf, DAY, editCommit, failure, filesUnder, select, setTime, sql, tableOf, valuesOf } from "../tables.ts";

/** The file of version 1 was removed ten days ago, and that of version 2 just now. */
async function aged() {
  const t = await tableOf(
    "CREATE TABLE t (id INT, _p INT) PARTITIONED BY (_p)",
    ...[1, 2, 3].map((id) => `INSERT OVERWRITE t VALUES (${id}, 1)`),
  );
  editCommit(t, 2, (text) => text.replace(/"deletionTimestamp":\d+/, `"deletionTimestamp":${Date.now() - 10 * DAY}`));
  await writeDelta(join(t, "inner"), select("SELECT 1 id"));
  for (const name of filesUnder(t)) setTime(join(t, name), Date.now() - (name.includes("_delta_log") ? 10 : 30) * DAY);
  return t;
}

test("vacuum deletes what was removed over seven days ago, after a dry run that deletes nothing", async () => {
  const t = await aged();
  const [before, files] = [filesUnder(t), [actionsOf(t, 1, "add")[0].path]];
  expect(await sql(t, "VACUUM t DRY RUN")).toMatchObject({ files, committed: false });
  expect(filesUnder(t)).toEqual(before);
  expect(await sql(t, "VACUUM t")).toMatchObject({ files, metrics: { numDeletedFiles: 1 } });
  expect([await valuesOf(t, "id", { version: 2 }), await valuesOf(join(t, "inner"), "id")]).toEqual([[2], [1]]);
});

test("a short retention must be forced", async () => {
  const table = await DeltaTable.open(await aged());
  await expect(table.vacuum({ retain: "1h" })).rejects.toMatchObject(failure("INVALID_ARGUMENT", /168 hours/));
  expect((await table.vacuum({ retain: "0s", force: true })).files).toHaveLength(2);
  expect(await valuesOf(table.location, "id")).toEqual([3]);
});

test("a long retention holds after a checkpoint has forgotten the tombstones", async () => {
  const t = await aged();
  await (await DeltaTable.open(t)).checkpoint();
  expect((await (await DeltaTable.open(t)).vacuum({ retain: "20d" })).files).toEqual([]);
});
