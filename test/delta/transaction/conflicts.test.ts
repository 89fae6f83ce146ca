import { describe, expect, test } from "vitest";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { racedStore } from "../stores.ts";
import { actionsOf, failure, select, sql, tableOf, valuesOf } from "../tables.ts";

const once = { maxReplans: 0 };
const OURS = {
  append: (table) => table.append(select("SELECT 5 id, 'a' p"), once),
  update: (table) => table.update({ set: { id: "id + 10" }, where: "p = 'a'", ...once }),
  compact: (table) => table.compact(once),
  constrain: (table) => table.addConstraint("small", "id < 5", once),
};
const INSERT = "INSERT INTO t VALUES (7, 'a')";
const MERGE = "MERGE INTO t USING (SELECT 7 AS id, 'a' AS p) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *";

/** Ours, the statement that beats it, and the conflict under Serializable and under WriteSerializable. */
const RACES = [
  ["append", "DELETE FROM t", undefined, undefined],
  ["append", "ALTER TABLE t ADD COLUMNS (x INT)", "METADATA_CHANGED", "METADATA_CHANGED"],
  [
    "append",
    "ALTER TABLE t SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
    "PROTOCOL_CHANGED",
    "PROTOCOL_CHANGED",
  ],
  ["update", INSERT, "CONCURRENT_APPEND", undefined],
  ["update", MERGE, "CONCURRENT_APPEND", "CONCURRENT_APPEND"],
  ["update", "UPDATE t SET id = 0 WHERE p = 'b'", undefined, undefined],
  ["update", "OPTIMIZE t", "CONCURRENT_DELETE_READ", "CONCURRENT_DELETE_READ"],
  ["compact", MERGE, undefined, undefined],
  ["compact", "DELETE FROM t WHERE id = 1", "CONCURRENT_DELETE_READ", "CONCURRENT_DELETE_READ"],
  ["constrain", INSERT, "CONCURRENT_APPEND", "CONCURRENT_APPEND"],
];

async function raced(properties, interfere) {
  const t = await tableOf(
    `CREATE TABLE t (id INT, p STRING) PARTITIONED BY (p) TBLPROPERTIES (${properties})`,
    "INSERT INTO t VALUES (1, 'a'), (3, 'b')",
    "INSERT INTO t VALUES (2, 'a')",
  );
  return [t, await DeltaTable.fromLog(new DeltaLog(racedStore(t, () => interfere(t))))];
}

describe.each(["Serializable", "WriteSerializable"])("under %s", (level) => {
  const races = RACES.map(([ours, theirs, ...codes]) => [ours, theirs, codes[level === "Serializable" ? 0 : 1]]);
  test.each(races)("%s after %s: %s", async (ours, theirs, code) => {
    const [t, table] = await raced(`'delta.isolationLevel' = '${level}'`, (location) => sql(location, theirs));
    const outcome = await OURS[ours](table).catch((error) => error);
    expect(outcome).toMatchObject(code ? { code, retryable: true } : { committed: true, version: 4 });
    expect((await DeltaTable.open(t)).version).toBe(code ? 3 : 4);
  });
});

test("an operation that conflicts is planned again on the winner's rows", async () => {
  const [t, table] = await raced("'a' = 'b'", (location) => sql(location, INSERT));
  await table.update({ set: { id: "id + 10" }, where: "p = 'a'" });
  expect(await valuesOf(t, "id")).toEqual([3, 11, 12, 17]);
});

test("a transaction that a rival commits first is skipped", async () => {
  const options = { mode: "append", transaction: { appId: "job", version: 1 }, ...once };
  const rows = select("SELECT 9 id, 'a' p");
  const [t, table] = await raced("'a' = 'b'", (location) => writeDelta(location, rows, options));
  expect(await table.write(rows, options)).toMatchObject({ committed: false, version: 3 });
  expect(await valuesOf(t, "id")).toEqual([1, 2, 3, 9]);
});

test("row ids are assigned again after a lost race", async () => {
  const [t, table] = await raced("'delta.enableRowTracking' = 'true'", (location) => sql(location, INSERT));
  await OURS.append(table);
  expect(actionsOf(t, 4, "add")).toMatchObject([{ baseRowId: 4, defaultRowCommitVersion: 4 }]);
});

test("writers conflict on a domain only when they share it", async () => {
  for (const domain of ["ours", "theirs"]) {
    const [, table] = await raced("'delta.feature.domainMetadata' = 'supported'", async (location) =>
      (await DeltaTable.open(location)).setDomainMetadata(domain, "first"),
    );
    await table.setDomainMetadata("ours", "second");
    expect([table.domainMetadata("ours"), table.domainMetadata("theirs")]).toEqual([
      "second",
      domain === "ours" ? undefined : "first",
    ]);
  }
});

test("writers that all create and append at once lose no row", async () => {
  const t = temporaryFolder();
  const ids = [0, 1, 2, 3, 4, 5];
  await Promise.all(ids.map((id) => writeDelta(t, select(`SELECT ${id} id`), { mode: "append" })));
  expect(await valuesOf(t, "id")).toEqual(ids);
});

test("a stopped operation commits nothing", async () => {
  const t = await tableOf("CREATE TABLE t (id INT)");
  const stopper = new AbortController();
  async function* stopping() {
    yield* select("SELECT 1 id");
    stopper.abort();
    yield* select("SELECT 2 id");
  }
  const write = writeDelta(t, stopping(), { mode: "append", signal: stopper.signal, engine: { diskBudget: 3 } });
  await expect(write).rejects.toMatchObject(failure("CANCELLED"));
  expect((await DeltaTable.open(t)).version).toBe(0);
});
