/** The ways in which Delta writers are known to go wrong, one test for each. */

import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { ScanCommand } from "@aws-sdk/client-dynamodb";
import { describe, expect, onTestFinished, test } from "vitest";
import { Engine } from "../../lib/delta/engine/engine.ts";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { decodeZ85, encodeZ85 } from "../../lib/delta/protocol/z85.ts";
import { AlluviumError, DeltaTable, writeDelta } from "../../lib/index.ts";
import { LOCK_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { racedStore, remoteStore } from "./stores.ts";
import {
  actionsOf,
  DAY,
  editCommit,
  failure,
  filesUnder,
  logFile,
  read,
  rowsOf,
  select,
  setTime,
  sql,
  tableOf,
  valuesOf,
  writeCommit,
} from "./tables.ts";

const VECTORS = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')";
const statsOf = (location, version) => JSON.parse(actionsOf(location, version, "add")[0].stats);
const snapshotOf = (location) => new DeltaLog(new LocalStore(location)).snapshot();

/** Checkpoints the table, and deletes the commits before the checkpoint. */
async function keepOnlyCheckpoint(location) {
  const { version } = await (await DeltaTable.open(location)).checkpoint();
  for (let each = 0; each < version; each++) rmSync(logFile(location, each), { force: true });
}

async function inspect(path, query) {
  await using engine = await Engine.open({}, [path]);
  return await engine.rows(query.replace("FILE", `'${path}'`));
}

describe("encoding", () => {
  test("a path is escaped once for its folder and again for the log", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id INT, p STRING) PARTITIONED BY (p)",
      "INSERT INTO t VALUES (1, 'a:b+c')",
    );
    expect(actionsOf(t, 1, "add")[0].path).toMatch(/^p=a%253Ab\+c\//);
    expect(existsSync(join(t, "p=a%3Ab+c"))).toBe(true);
    editCommit(t, 1, (text) => text.replace('"path":"', `"path":"file://${t}/`));
    expect(await read(t)).toEqual([{ id: 1, p: "a:b+c" }]);
  });

  test("a remove copies its add's path, however that was spelt", async () => {
    const t = await tableOf("CREATE TABLE t (id INT, p STRING) PARTITIONED BY (p)", "INSERT INTO t VALUES (1, 'é')");
    editCommit(t, 1, (text) => text.replace("%C3%A9", "é"));
    await sql(t, "UPDATE t SET id = 2");
    expect(actionsOf(t, 2, "remove")[0].path).toMatch(/^p=é\//);
    expect(await read(t)).toEqual([{ id: 2, p: "é" }]);
  });

  test("partition values are typed, in UTC, at full scale, and null when empty", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id INT, s STRING, at TIMESTAMP, d DECIMAL(4,2)) PARTITIONED BY (s, at, d)",
      "INSERT INTO t VALUES (1, '', TIMESTAMP '2024-01-31 01:00:00+01:00', 0.5)",
    );
    const [add] = actionsOf(t, 1, "add");
    expect(add.partitionValues).toEqual({ s: null, at: "2024-01-31T00:00:00.000000Z", d: "0.50" });
    expect(add.path).toMatch(/^s=__HIVE_DEFAULT_PARTITION__\//);
    expect(await valuesOf(t, "id", { where: "d = 0.5 AND at = '2024-01-31' AND s IS NULL" })).toEqual([1]);
    const strict = await tableOf("CREATE TABLE t (id INT, s STRING NOT NULL) PARTITIONED BY (s)");
    await expect(sql(strict, "INSERT INTO t VALUES (1, '')")).rejects.toMatchObject(failure("CONSTRAINT_VIOLATED"));
  });

  test("64-bit integers and decimals keep every digit in statistics, transactions and identities", async () => {
    const t = await tableOf(
      `CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 9007199254740993), d DECIMAL(38,2)) ${VECTORS}`,
    );
    const rows = select("SELECT unnest([123456789012345678901234567890.01, 1]) d");
    await writeDelta(t, rows, { mode: "append", transaction: { appId: "a", version: 2n ** 63n - 1n } });
    await sql(t, "DELETE FROM t WHERE d = 1");
    expect(actionsOf(t, 2, "add")[0].stats).toContain('{"id":9007199254740994,"d":123456789012345678901234567890.01}');
    await keepOnlyCheckpoint(t);
    expect((await DeltaTable.open(t)).transactionVersion("a")).toBe(2n ** 63n - 1n);
    await sql(t, "INSERT INTO t (d) VALUES (2)");
    expect(await valuesOf(t, "id")).toEqual([9007199254740993n, 9007199254740995n]);
  });

  test("a shortened string maximum is still above the value, and splits no character", async () => {
    const long = `${"a".repeat(31)}😀😀z`;
    const t = await tableOf("CREATE TABLE t (s STRING)", `INSERT INTO t VALUES ('${long}')`);
    const { minValues, maxValues } = statsOf(t, 1);
    expect(minValues.s).toBe(`${"a".repeat(31)}😀`);
    expect(Buffer.compare(Buffer.from(maxValues.s), Buffer.from(long))).toBe(1);
    await sql(t, "INSERT INTO t VALUES ('\uffff'), ('😀')");
    expect(statsOf(t, 2).maxValues.s).toBe("😀");
    expect(await valuesOf(t, "s", { where: `s = '${long}'` })).toEqual([long]);
  });

  test("a column with NaN or infinity has no bounds", async () => {
    const t = await tableOf(
      "CREATE TABLE t (a DOUBLE, b FLOAT, c DOUBLE)",
      "INSERT INTO t VALUES (1, 1, 1), (double('NaN'), float('-inf'), 2)",
    );
    expect(statsOf(t, 1)).toMatchObject({ nullCount: { a: 0, b: 0, c: 0 } });
    expect([statsOf(t, 1).minValues, statsOf(t, 1).maxValues]).toEqual([{ c: 1 }, { c: 2 }]);
    expect(await valuesOf(t, "a", { where: "a > 100" })).toEqual([Number.NaN]);
  });

  test("a time maximum that was cut to milliseconds hides no row", async () => {
    const t = await tableOf("CREATE TABLE t (at TIMESTAMP)", "INSERT INTO t VALUES ('2024-01-01 00:00:00.123456')");
    expect(statsOf(t, 1).maxValues.at).toBe("2024-01-01T00:00:00.124Z");
    editCommit(t, 1, (text) => text.replace(".124Z", ".123Z"));
    expect(await read(t, { where: "at > '2024-01-01 00:00:00.1234'" })).toHaveLength(1);
  });

  test("Parquet types match the schema, with microseconds and the right zone flag", async () => {
    const t = await tableOf("CREATE TABLE t (at TIMESTAMP, local TIMESTAMP_NTZ, n INT, b TINYINT)");
    const time = "TIMESTAMP_NS '2024-01-01 00:00:00.000001'";
    await writeDelta(t, select(`SELECT ${time} AS at, ${time} AS local, 7::UTINYINT n, 1::BIGINT b`), {
      mode: "append",
    });
    const file = join(t, actionsOf(t, 1, "add")[0].path);
    expect(await inspect(file, "SELECT type, duckdb_type FROM parquet_schema(FILE) WHERE type IS NOT NULL")).toEqual([
      ["INT64", "TIMESTAMP WITH TIME ZONE"],
      ["INT64", "TIMESTAMP"],
      ["INT32", "INTEGER"],
      ["INT32", "TINYINT"],
    ]);
    expect(await inspect(file, "SELECT format_version::INT FROM parquet_file_metadata(FILE)")).toEqual([[1]]);
  });

  test("names are unique ignoring case, and need column mapping to hold a space", async () => {
    await expect(tableOf("CREATE TABLE t (a INT, A INT)")).rejects.toMatchObject(failure("INVALID_SCHEMA"));
    await expect(tableOf("CREATE TABLE t (`a b` INT)")).rejects.toMatchObject(
      failure("INVALID_SCHEMA", /columnMapping/),
    );
    const t = await tableOf(
      "CREATE TABLE t (`a b` INT) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
      "INSERT INTO t VALUES (1)",
    );
    const file = join(t, actionsOf(t, 1, "add")[0].path);
    expect(await inspect(file, "SELECT name, field_id::INT FROM parquet_schema(FILE) WHERE type IS NOT NULL")).toEqual([
      [expect.stringMatching(/^col-/), 1],
    ]);
  });

  test("new metadata carries the old forward, and named features list what was implied", async () => {
    const t = await tableOf("CREATE TABLE t (id INT NOT NULL) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')");
    editCommit(t, 0, (text) => text.replace('\\"metadata\\":{}', '\\"metadata\\":{\\"theirs\\":9007199254740993}'));
    await writeDelta(t, select("SELECT 1 id, 2 more"), { mode: "append", schemaMode: "merge" });
    const [[before], [after]] = [actionsOf(t, 0, "metaData"), actionsOf(t, 1, "metaData")];
    expect(after).toMatchObject({ id: before.id, configuration: before.configuration });
    expect(after.schemaString).toContain(
      '{"theirs":9007199254740993}},{"name":"more","type":"integer","nullable":true',
    );
    await sql(t, `ALTER TABLE t SET ${VECTORS}`);
    expect(actionsOf(t, 2, "protocol")[0].writerFeatures.sort().join()).toBe(
      "appendOnly,changeDataFeed,checkConstraints,deletionVectors,generatedColumns,invariants",
    );
  });
});

describe("log state", () => {
  test("a file's identity includes its deletion vector, in any order of actions", async () => {
    const t = await tableOf(
      `CREATE TABLE t (id INT) ${VECTORS}`,
      "INSERT INTO t VALUES (1), (2), (3)",
      "DELETE FROM t WHERE id = 1",
      "DELETE FROM t WHERE id = 2",
    );
    expect(actionsOf(t, 3, "remove")[0].deletionVector).toEqual(actionsOf(t, 2, "add")[0].deletionVector);
    editCommit(t, 3, (text) => text.split("\n").reverse().join("\n"));
    expect(await valuesOf(t, "id")).toEqual([3]);
    await sql(t, "OPTIMIZE t");
    expect(await valuesOf(t, "id")).toEqual([3]);
  });

  test("a deletion vector has big-endian framing, a little-endian bitmap and physical positions", async () => {
    expect(encodeZ85(Buffer.from("864FD26FB559F75B", "hex"))).toBe("HelloWorld");
    const t = await tableOf(
      `CREATE TABLE t (id INT) ${VECTORS}`,
      "INSERT INTO t VALUES (10), (11), (12)",
      "DELETE FROM t WHERE id = 10",
      "DELETE FROM t WHERE id = 12",
    );
    const [{ deletionVector: vector }] = actionsOf(t, 3, "add");
    const uuid = decodeZ85(vector.pathOrInlineDv).toString("hex");
    const name = filesUnder(t).find((each) => each.replaceAll("-", "").includes(uuid));
    const bytes = readFileSync(join(t, name));
    const data = bytes.subarray(5, -4);
    expect([bytes[0], bytes.readUInt32BE(1), bytes.readUInt32BE(bytes.length - 4)]).toEqual([
      1,
      data.length,
      crc32(data),
    ]);
    expect(data.readUInt32LE(0)).toBe(1681511377);
    expect([...data.subarray(-4)]).toEqual([0, 0, 2, 0]);
    writeFileSync(join(t, name), bytes.fill(1, bytes.length - 6, bytes.length - 5));
    await expect(read(t)).rejects.toMatchObject(failure("CORRUPT_TABLE", /checksum/));
  });

  test("a checkpoint keeps vectors, domains, row ids, clustering and transaction times", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id INT) CLUSTER BY (id) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.enableRowTracking' = 'true')",
      "INSERT INTO t VALUES (1), (2)",
      "OPTIMIZE t",
    );
    await (await DeltaTable.open(t)).delete({ where: "id = 1", transaction: { appId: "a", version: 1 } });
    const before = await snapshotOf(t);
    await keepOnlyCheckpoint(t);
    const after = await snapshotOf(t);
    expect([...(await after.files())]).toEqual([
      { ...actionsOf(t, 3, "add")[0], dataChange: false, clusteringProvider: "liquid" },
    ]);
    expect(after.definition.domains).toEqual(before.definition.domains);
    expect(after.transactions).toEqual(before.transactions);
  });

  test("an unfinished checkpoint and a wrong hint are ignored, and a gap in the log is refused", async () => {
    const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)");
    writeFileSync(logFile(t, 2, "checkpoint.0000000001.0000000002.parquet"), "half");
    for (const hint of ['{"version":2,"parts":2}', '{"version":99}', "{"]) {
      writeFileSync(join(t, "_delta_log/_last_checkpoint"), hint);
      expect(await valuesOf(t, "id")).toEqual([1, 2]);
    }
    rmSync(logFile(t, 1));
    await expect(read(t)).rejects.toMatchObject(failure("CORRUPT_TABLE", /lacks version 1/));
  });

  test("tombstones are dated, and stay in checkpoints until they expire", async () => {
    const insert = "INSERT OVERWRITE t VALUES (1)";
    const t = await tableOf("CREATE TABLE t (id INT)", insert, insert, insert);
    editCommit(t, 2, (text) => text.replace(/"deletionTimestamp":\d+/, `"deletionTimestamp":${Date.now() - 8 * DAY}`));
    await keepOnlyCheckpoint(t);
    // A checkpoint's tombstones have no statistics.
    const { stats: _, ...tombstone } = actionsOf(t, 3, "remove")[0];
    expect(await (await snapshotOf(t)).tombstones()).toEqual([{ ...tombstone, dataChange: false }]);
  });

  test("transactions are dated, and expire only where the table asks", async () => {
    const t = await tableOf("CREATE TABLE t (id INT)");
    writeCommit(t, 1, [{ txn: { appId: "old", version: 1, lastUpdated: Date.now() - 2 * DAY } }]);
    await writeDelta(t, select("SELECT 1 id"), { mode: "append", transaction: { appId: "new", version: 1 } });
    await keepOnlyCheckpoint(t);
    expect([...(await snapshotOf(t)).transactions.keys()]).toEqual(["old", "new"]);
    await sql(t, "ALTER TABLE t SET TBLPROPERTIES ('delta.setTransactionRetentionDuration' = '1 day')");
    await keepOnlyCheckpoint(t);
    expect([...(await snapshotOf(t)).transactions.keys()]).toEqual(["new"]);
  });
});

describe("commits", () => {
  const one = () => select("SELECT 1 id");
  const isCommit = (key) => /^_delta_log\/\d+\.json$/.test(key);
  const timeout = () => new AlluviumError("STORAGE_FAILED", "The request timed out.", { retryable: true });

  async function lock() {
    const dynamodb = await startDynamoDb();
    onTestFinished(() => dynamodb.close());
    return { client: dynamodb.client, tableName: LOCK_TABLE };
  }

  test("the DynamoDB item is Spark's, and the other spelling of the URL is refused", async () => {
    const [t, options] = [await tableOf("CREATE TABLE t (id INT)"), await lock()];
    const store = remoteStore(t, () => ({ location: "s3://bucket/orders" }));
    await (await DeltaTable.fromLog(new DeltaLog(store, { lock: options }))).append(one());
    const { Items } = await options.client.send(new ScanCommand({ TableName: LOCK_TABLE }));
    expect(Items).toEqual([
      {
        tablePath: { S: "s3://bucket/orders" },
        fileName: { S: "00000000000000000001.json" },
        tempPath: { S: expect.stringMatching(/^\.tmp\/00000000000000000001\.json\.[\da-f-]{36}$/) },
        complete: { S: "true" },
        expireTime: { N: expect.stringMatching(/^\d{10}$/) },
      },
    ]);
    const hadoop = await DeltaTable.fromLog(new DeltaLog(store, { lock: { ...options, scheme: "s3a" } }));
    await expect(hadoop.append(one())).rejects.toMatchObject(failure("LOCK_MISMATCH"));
  });

  test.each(["with", "without"])("a timeout is not a lost race, %s a lock table", async (locked) => {
    const t = await tableOf("CREATE TABLE t (id INT)");
    let sends = 0;
    const store = remoteStore(t, (plain) => ({
      async put(key, bytes, options) {
        if (!isCommit(key)) return plain.put(key, bytes, options);
        if (++sends > 1) await plain.put(key, bytes, options);
        throw timeout();
      },
    }));
    const table = await DeltaTable.fromLog(new DeltaLog(store, locked === "with" ? { lock: await lock() } : {}));
    expect(await table.append(one())).toMatchObject({ version: 1, committed: true });
    expect(await valuesOf(t, "id")).toEqual([1]);
  });

  test("a commit whose outcome is unknown keeps its files, and the next writer finishes it", async () => {
    const [t, options] = [await tableOf("CREATE TABLE t (id INT)"), { lock: await lock() }];
    const dead = remoteStore(t, (plain) => ({
      put: (key, ...rest) => (isCommit(key) ? Promise.reject(timeout()) : plain.put(key, ...rest)),
    }));
    const table = await DeltaTable.fromLog(new DeltaLog(dead, options));
    await expect(table.append(one())).rejects.toMatchObject(failure("COMMIT_UNKNOWN"));
    await (await DeltaTable.fromLog(new DeltaLog(remoteStore(t), options))).append(select("SELECT 2 id"));
    expect(await valuesOf(t, "id")).toEqual([1, 2]);
  });

  test("every winning commit is checked, not only the last", async () => {
    const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)");
    const store = racedStore(t, () => sql(t, "DELETE FROM t WHERE id = 2", "INSERT INTO t VALUES (9)"));
    const table = await DeltaTable.fromLog(new DeltaLog(store));
    await expect(table.delete({ where: "id = 1", maxReplans: 0 })).rejects.toMatchObject({ retryable: true });
    expect(await valuesOf(t, "id")).toEqual([1, 9]);
  });

  test("only an append is blind, and only a rearrangement changes no data", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id INT)",
      "INSERT INTO t VALUES (1)",
      "MERGE INTO t USING (SELECT 2 AS id) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
      "OPTIMIZE t",
    );
    expect([1, 2, 3].map((version) => actionsOf(t, version, "commitInfo")[0])).toMatchObject([
      { isBlindAppend: true, isolationLevel: "Serializable" },
      { isBlindAppend: false, isolationLevel: "Serializable" },
      { isBlindAppend: false, isolationLevel: "SnapshotIsolation" },
    ]);
    const files = [...actionsOf(t, 3, "add"), ...actionsOf(t, 3, "remove")];
    expect(files.map((file) => file.dataChange)).toEqual([false, false, false]);
  });

  test("a commit's time is its file's, forced to rise, unless it has an in-commit timestamp", async () => {
    const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)");
    setTime(logFile(t, 0), "2020-01-02");
    setTime(logFile(t, 1), "2020-01-01");
    const times = async () => (await (await DeltaTable.open(t)).history()).map((entry) => entry.timestamp);
    expect(await times()).toEqual(["2020-01-02T00:00:00.001Z", "2020-01-02T00:00:00.000Z"]);

    await sql(t, "ALTER TABLE t SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')");
    const ahead = Date.parse("2999-01-01");
    const store = racedStore(t, () => writeCommit(t, 3, [{ commitInfo: { inCommitTimestamp: ahead } }]));
    await (await DeltaTable.fromLog(new DeltaLog(store))).append(one());
    expect((await times())[0]).toBe("2999-01-01T00:00:00.001Z");
    expect(actionsOf(t, 2, "metaData")[0].configuration["delta.inCommitTimestampEnablementVersion"]).toBe("2");
  });
});

describe("operations", () => {
  test("a merge's change files tell of its inserts too", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id INT, n INT) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')",
      "INSERT INTO t VALUES (1, 1), (2, 2)",
      "MERGE INTO t USING (VALUES (1, 5), (3, 3)) s(id, n) ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
    );
    expect(await rowsOf((await DeltaTable.open(t)).changes({ from: 2, columns: ["_change_type", "id", "n"] }))).toEqual(
      [
        { _change_type: "insert", id: 3, n: 3 },
        { _change_type: "update_postimage", id: 1, n: 5 },
        { _change_type: "update_preimage", id: 1, n: 1 },
      ],
    );
  });

  test("vacuum spares live files, fresh tombstones, their vectors, young files and hidden folders", async () => {
    const t = await tableOf(
      `CREATE TABLE t (id INT) ${VECTORS}`,
      "INSERT INTO t VALUES (1), (2), (3)",
      "DELETE FROM t WHERE id = 1",
      "OPTIMIZE t",
    );
    mkdirSync(join(t, "_mine"));
    for (const name of ["_mine/notes", "orphan.parquet"]) writeFileSync(join(t, name), "x");
    for (const name of filesUnder(t)) setTime(join(t, name), Date.now() - 30 * DAY);
    writeFileSync(join(t, "young.parquet"), "x");
    expect((await sql(t, "VACUUM t")).files).toEqual(["orphan.parquet"]);
    expect(await valuesOf(t, "id", { version: 2 })).toEqual([2, 3]);
  });

  test("SQL has Spark's meaning: a null CHECK fails, a null DELETE keeps, and two matches fail", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id INT, s STRING)",
      `INSERT INTO t VALUES (CAST(1.9 AS INT), "id"), (2, NULL)`,
    );
    await sql(t, "DELETE FROM t WHERE s != 'id'", "ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)");
    await expect(sql(t, "INSERT INTO t VALUES (NULL, '')")).rejects.toMatchObject(failure("CONSTRAINT_VIOLATED"));
    await expect(
      sql(t, "MERGE INTO t USING (VALUES (2, 'a'), (2, 'b')) v(id, s) ON t.id = v.id WHEN MATCHED THEN UPDATE SET *"),
    ).rejects.toMatchObject(failure("AMBIGUOUS_MERGE", /id = 2/));
    expect(await read(t)).toEqual([
      { id: 1, s: "id" },
      { id: 2, s: null },
    ]);
  });

  test("a restore is a new commit, which lowers no protocol and rewinds no watermark", async () => {
    const t = await tableOf(
      "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY, n INT)",
      "INSERT INTO t (n) VALUES (1), (2)",
      `ALTER TABLE t SET ${VECTORS}`,
      "DELETE FROM t WHERE n = 1",
      "INSERT INTO t (n) VALUES (3)",
      "RESTORE TABLE t TO VERSION AS OF 1",
      "INSERT INTO t (n) VALUES (4)",
    );
    expect(actionsOf(t, 5, "protocol")).toEqual([]);
    expect(actionsOf(t, 5, "add")).toEqual([{ ...actionsOf(t, 1, "add")[0], dataChange: true }]);
    expect(await valuesOf(t, "id")).toEqual([1n, 2n, 4n]);
    rmSync(join(t, actionsOf(t, 4, "add")[0].path));
    await expect(sql(t, "RESTORE TABLE t TO VERSION AS OF 4")).rejects.toMatchObject(failure("VERSION_UNREADABLE"));
  });
});

test("a new table is reader 1, writer 2", async () => {
  const written = temporaryFolder();
  await writeDelta(written, select("SELECT 1 id, now() AS at, [1] list"));
  for (const t of [written, await tableOf("CREATE TABLE t (id INT NOT NULL, p DATE) PARTITIONED BY (p)")]) {
    expect(actionsOf(t, 0, "protocol")).toEqual([{ minReaderVersion: 1, minWriterVersion: 2 }]);
  }
});
