import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { lockedOutBy } from "../../lib/delta/protocol/lockouts.ts";
import { OBSTACLES, READER_NAMES, SHALLOW_CLONE } from "../../lib/delta/protocol/readers.ts";
import { DeltaTable, writeDelta } from "../../lib/index.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import {
  DAY,
  editCommit,
  filesUnder,
  logFile,
  read,
  setTime,
  sql,
  tableOf,
  withNestedIdsTwice,
} from "../delta/tables.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python } from "./peers/python.ts";
import { linesOf, readWith } from "./peers/readers.ts";
import { inSpark } from "./peers/spark-tables.ts";
import { startTrino } from "./peers/trino.ts";
import { buildSample, SAMPLES } from "./reader-tables.ts";

let trino: Awaited<ReturnType<typeof startTrino>>;
beforeAll(async () => {
  trino = await startTrino();
});
afterAll(() => trino?.stop());

/** What a reader makes of each table, beside what Alluvium reads in it. */
async function verdictsOf(reader: string, ...locations: string[]) {
  const verdicts = [];
  for (const [at, outcome] of (await readWith(reader, locations, trino)).entries()) {
    const isRight = String(outcome) === String(linesOf(await read(locations[at])));
    verdicts.push("error" in outcome ? "fails" : isRight ? "reads" : "misreads");
  }
  return verdicts;
}

describe("who reads what", () => {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-readers-"));
  const tables = [];
  beforeAll(async () => {
    for (const [name, sample] of Object.entries(SAMPLES)) {
      const location = join(folder, `t${tables.length}`);
      await buildSample(location, sample);
      const { definition } = await new DeltaLog(new LocalStore(location)).snapshot();
      tables.push({ name, location, definition, obstacles: OBSTACLES.filter((each) => each.isIn(definition)) });
    }
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  test.each(READER_NAMES.filter((name) => name !== "athena"))("%s is as the table says", async (reader) => {
    const verdicts = await verdictsOf(reader, ...tables.map(({ location }) => location));
    const inTheWay = (obstacles) => obstacles.filter((each) => lockedOutBy(each, [reader]).length > 0);
    const promised = ({ obstacles }) =>
      obstacles.some(({ stops }) => stops.includes(reader))
        ? "fails"
        : inTheWay(obstacles).length > 0
          ? "misreads"
          : "reads";
    expect(tables.map(({ name }, at) => `${name}: ${verdicts[at]}`)).toEqual(
      tables.map((each) => `${each.name}: ${promised(each)}`),
    );

    // Each cell is shown by a table in which nothing else is in the reader's way, unless one feature brings another.
    const isShown = (obstacle) =>
      tables.some(
        ({ obstacles }) => obstacles.includes(obstacle) && inTheWay(obstacles).every((each) => each === obstacle),
      );
    const alwaysBeside = (obstacle) =>
      inTheWay(OBSTACLES).some(
        (other) =>
          other !== obstacle &&
          tables.every(({ obstacles }) => !obstacles.includes(obstacle) || obstacles.includes(other)),
      );
    const isMet = (obstacle) => tables.some(({ obstacles }) => obstacles.includes(obstacle));
    expect(
      OBSTACLES.filter((each) => !isMet(each) || !(isShown(each) || alwaysBeside(each))).map(({ name }) => name),
    ).toEqual([]);
  });

  test("pyiceberg reads every table that has Iceberg on", async () => {
    const locations = tables.filter(({ definition }) => definition.writesIceberg).map(({ location }) => location);
    expect(await verdictsOf("pyiceberg", ...locations)).toEqual(["reads", "reads", "reads"]);
  });
});

test.each(READER_NAMES.filter((name) => name !== "athena"))("a shallow clone is to %s as we say", async (reader) => {
  const source = await DeltaTable.open(await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)"));
  const copy = temporaryFolder();
  await source.clone(copy, { shallow: true });
  expect(await verdictsOf(reader, copy)).toEqual([SHALLOW_CLONE.stops.includes(reader) ? "fails" : "reads"]);
});

test("deltalake opens a table that had its nested ids twice, after its next commit", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id INT, list ARRAY<INT>) TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'iceberg')",
    "INSERT INTO t VALUES (1, array(1))",
  );
  const count = `
from deltalake import DeltaTable
result = DeltaTable(args).to_pyarrow_table(engine="datafusion").num_rows`;
  expect(await python(count, location)).toBe(1);
  editCommit(location, 0, withNestedIdsTwice);
  await expect(python(count, location)).rejects.toThrow("parquet.field.nested.ids");
  await sql(location, "INSERT INTO t VALUES (2, array(2))");
  expect([await python(count, location), await verdictsOf("pyiceberg", location)]).toEqual([2, ["reads"]]);
});

test("Trino reads a table that had LZ4_RAW files once they are purged, and cannot be declared until then", async () => {
  const location = await tableOf("CREATE TABLE t (id INT) TBLPROPERTIES ('delta.parquet.compression.codec' = 'lz4')");
  await writeDelta(location, [{ id: 1 }], { mode: "append", writer: { compression: "lz4_raw" } });
  const declare = "ALTER TABLE t SET TBLPROPERTIES ('alluvium.readers' = 'trino')";
  expect(await verdictsOf("trino", location)).toEqual(["fails"]);
  await expect(sql(location, declare)).rejects.toThrow(/trino cannot read the codec lz4_raw.*REORG/);
  await sql(location, "REORG TABLE t APPLY (PURGE)", declare);
  expect(await verdictsOf("trino", location)).toEqual(["reads"]);
});

test("deltalake travels to the right version between a tag and the log's retention", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id INT)",
    ...[1, 2, 3, 4, 5].map((id) => `INSERT INTO t VALUES (${id})`),
  );
  const table = await DeltaTable.open(location);
  await table.tag("audit", { version: 2 });
  await table.checkpoint();
  const timeOf = (version) => Date.UTC(2020, 0, 1) + version * DAY;
  for (const version of [0, 1, 2, 3, 4, 5]) setTime(logFile(location, version), timeOf(version));
  const { numDeletedFiles } = await table.cleanLog();
  const travel = `
from deltalake import DeltaTable
result = []
for time in args["times"]:
    table = DeltaTable(args["location"])
    table.load_as_version(time)
    result.append(table.version())`;
  const times = [2, 3, 4, 5].map((version) => new Date(timeOf(version) + 1000).toISOString());
  expect(await python(travel, { location, times })).toEqual([2, 3, 4, 5]);
  expect(numDeletedFiles).toBe(2);
});

test("Spark, set as Spark 3 is, reads old dates from each of our writers, and from purged files of others", async () => {
  const strict = { "spark.sql.parquet.datetimeRebaseModeInRead": "EXCEPTION" };
  const days = (location) => inSpark(location, "SELECT day FROM t", strict);
  const old = { day: "0001-01-01" };
  const location = temporaryFolder();
  await python(
    `import datetime, pyarrow, deltalake
result = deltalake.write_deltalake(args, pyarrow.table({"day": [datetime.date(1, 1, 1)]}), configuration={"delta.checkpoint.writeStatsAsStruct": "true"})`,
    location,
  );
  await expect(days(location)).rejects.toThrow(/READ_ANCIENT_DATETIME|FAILED_READ_FILE/);
  await sql(location, "REORG TABLE t APPLY (PURGE)", "INSERT INTO t VALUES (DATE '0001-01-01')");
  const table = await DeltaTable.open(location);
  await table.checkpoint();
  await table.scan().toFile(join(location, "exports", "days.parquet"));
  expect(await days(location)).toEqual([old, old]);
  expect(await inSpark(location, `SELECT day FROM parquet.\`${location}/exports/days.parquet\``, strict)).toEqual([
    old,
    old,
  ]);
});

test("Spark's history works after an erase, and after log cleanup where an erase has left checksums", async () => {
  const location = temporaryFolder();
  await inSpark(location, ["CREATE TABLE t (id INT) USING delta", "INSERT INTO t VALUES (1), (2)"]);
  const checksum = join(location, "_delta_log", `.${basename(logFile(location, 1))}.crc`);
  const [bytes, { mtimeMs }] = [readFileSync(checksum), statSync(checksum)];
  const table = await DeltaTable.open(location);
  await table.erase({ where: "id = 1" });
  const history = async () => (await inSpark(location, "DESCRIBE HISTORY t")).length;
  const versions = (await table.history()).length;
  expect(await history()).toBe(versions);
  const files = filesUnder(location);
  const isOrphan = (name) =>
    /(^|\/)\..*\.crc$/.test(name) && !files.includes(name.replace(/(^|\/)\.(.*)\.crc$/, "$1$2"));
  expect(files.filter(isOrphan)).toEqual([]);

  writeFileSync(checksum, bytes);
  setTime(checksum, mtimeMs);
  await expect(history()).rejects.toThrow(/Checksum/i);
  await table.cleanLog();
  expect(await history()).toBe(versions);
});
