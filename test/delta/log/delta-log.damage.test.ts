import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { actionsOf, failure, filesUnder, logFile, select, sql, tableOf, valuesOf } from "../tables.ts";

/** Checkpoints at versions 2 and 4, and one commit more. */
async function checkpointed() {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const inserts = [1, 2, 3, 4, 5].map((id) => `INSERT INTO t VALUES (${id})`);
  const t = await tableOf("CREATE TABLE t (id INT) TBLPROPERTIES ('delta.checkpointInterval' = '2')", ...inserts);
  return { t, warn };
}

function zero(path, from, to) {
  const bytes = readFileSync(path);
  writeFileSync(path, Buffer.from(bytes).fill(0, Math.floor(bytes.length * from), Math.floor(bytes.length * to)));
  return () => writeFileSync(path, bytes);
}

test.each(["with", "without"])(
  "a checkpoint that is zeroed anywhere is passed over, %s its checksum",
  async (checksum) => {
    const { t, warn } = await checkpointed();
    if (checksum === "without") rmSync(logFile(t, 4, "crc"));
    for (const version of [0, 1]) rmSync(logFile(t, version));
    for (let at = 0; at < 20; at++) {
      const mend = zero(logFile(t, 4, "checkpoint.parquet"), at / 20, (at + 1) / 20);
      expect(await valuesOf(t, "id"), `part ${at}`).toEqual([1, 2, 3, 4, 5]);
      mend();
    }
    expect(warn).toHaveBeenCalledWith(expect.stringContaining("checkpoint of version 4"));
  },
);

test("with two damaged checkpoints the commits serve, and without those the table is corrupt", async () => {
  const { t } = await checkpointed();
  for (const version of [2, 4]) zero(logFile(t, version, "checkpoint.parquet"), 0.001, 0.2);
  expect(await valuesOf(t, "id")).toEqual([1, 2, 3, 4, 5]);
  rmSync(logFile(t, 1));
  await expect(valuesOf(t, "id")).rejects.toMatchObject(failure("CORRUPT_TABLE", /\.checkpoint\.parquet is damaged/));
});

test.each([
  ["", 1],
  ["\n", 2],
])("the commit %j at version %i is damage, and vacuum deletes nothing", async (text, version) => {
  const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)");
  writeFileSync(logFile(t, version), text);
  const before = filesUnder(t);
  const vacuum = async () => (await DeltaTable.open(t)).vacuum({ retain: "0s", force: true });
  await expect(vacuum()).rejects.toMatchObject(failure("CORRUPT_TABLE", new RegExp(`${version}\\.json .* is empty`)));
  expect(filesUnder(t)).toEqual(before);
});

test.each([
  ["its first page's header", 0.00001, 0.001],
  ["its footer", 0.999, 1],
])("a data file with %s zeroed is named by whatever reads it", async (_, from, to) => {
  const t = await tableOf("CREATE TABLE t (id BIGINT, name STRING)", "INSERT INTO t VALUES (-1, 'a')");
  await (await DeltaTable.open(t)).append(select("SELECT range AS id, md5(range::VARCHAR) AS name FROM range(20000)"));
  const [{ path }] = actionsOf(t, 2, "add");
  zero(join(t, path), from, to);
  for (const read of [
    () => valuesOf(t, "id"),
    () => sql(t, "DELETE FROM t WHERE id % 2 = 1"),
    () => sql(t, "OPTIMIZE t"),
  ])
    await expect(read()).rejects.toMatchObject(failure("CORRUPT_TABLE", new RegExp(path)));
});
