// What the setting `readers` does to a table of the service.
import { expect, test } from "vitest";
import { maintainTable } from "../../../lib/service/maintenance/maintain.ts";
import { checkSettings } from "../../../lib/service/settings/check.ts";
import { actionsOf, editCommit, withNestedIdsTwice } from "../../delta/tables.ts";
import { noDeadline } from "../bench.ts";
import { undoBench } from "../undo-bench.ts";

const csv = (...rows) => `id,v\n${rows.join("\n")}\n`;
const MERGE = { mode: "merge", keys: ["id"] };
const VECTORS = "delta.enableDeletionVectors";
const ICEBERG = { "delta.universalFormat.enabledFormats": "iceberg" };
const propertiesOf = async (lake, name = "t") => (await (await lake.open(name)).detail()).properties;

test.each([
  [{ ...MERGE, readers: ["athena", "spark"] }, "true"],
  [{ ...MERGE, readers: ["trino"] }, "true"],
  [{ ...MERGE, readers: ["trino"], partitionBy: ["v"] }, undefined],
  [{ ...MERGE, readers: ["athena"], partitionBy: ["v"] }, undefined],
  [{ ...MERGE, readers: ["spark", "deltalake"] }, undefined],
  [{ ...MERGE, readers: ["spark"], properties: { [VECTORS]: "false" } }, "false"],
  [{ ...MERGE, readers: ["spark"], properties: ICEBERG }, undefined],
  [{ ...MERGE, readers: [] }, undefined],
  [{ readers: ["spark"] }, undefined],
])("%j has deletion vectors: %s", async (settings, vectors) => {
  const lake = await undoBench(settings);
  await lake.load({ "a.csv": csv("1,a", "2,a"), "b.csv": csv("1,b") });
  expect([(await propertiesOf(lake))[VECTORS], (await lake.states())[1]]).toEqual([vectors, "b.csv loaded"]);
});

test("a computed table gets them too, and new readers do not compute it again", async () => {
  const lake = await undoBench({}, { c: { from: "t" } });
  await lake.load({ "a.csv": csv("1,a") });
  lake.service.settings.tables.c = { from: "t", readers: ["duckdb"] };
  expect((await lake.plan()).find(({ table }) => table === "c").action).toBe("metadata");
  await lake.drainAll();
  expect(await propertiesOf(lake, "c")).toMatchObject({ [VECTORS]: "true", "alluvium.readers": "duckdb" });
});

test("plan names the vectors that readers bring, apply stores both, and both go with the list", async () => {
  const lake = await undoBench(MERGE);
  await lake.load({ "a.csv": csv("1,a") });
  lake.configure({ ...MERGE, readers: ["athena"] });
  expect((await lake.plan())[0].changes).toMatchObject([
    { setting: `properties.${VECTORS}`, from: null, to: "true", action: "metadata" },
    { setting: "readers", from: null, to: '["athena"]', action: "metadata" },
  ]);
  await lake.change({ type: "apply" });
  await expect(lake.sql("ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointPolicy' = 'v2')")).rejects.toThrow("athena");
  expect((await lake.plan()).flatMap(({ changes }) => changes)).toEqual([]);
  lake.configure(MERGE);
  await lake.change({ type: "apply" });
  expect(Object.keys(await propertiesOf(lake)).filter((key) => /readers|Vectors/.test(key))).toEqual([]);
});

test("vectors that were turned off by hand stay off, through a load and a rebuild", async () => {
  const lake = await undoBench({ ...MERGE, readers: ["spark"] });
  await lake.load({ "a.csv": csv("1,a") });
  await lake.sql(`ALTER TABLE t SET TBLPROPERTIES ('${VECTORS}' = 'false')`);
  await lake.load({ "b.csv": csv("1,b") });
  expect((await lake.correct({ type: "rebuild" })).state).toBe("succeeded");
  expect((await propertiesOf(lake))[VECTORS]).toBe("false");
});

test("files wait while a new reader is locked out, and load once the remedy has been followed", async () => {
  const lake = await undoBench({ ...MERGE, readers: ["spark"] });
  await lake.load({ "a.csv": csv("1,a", "2,a"), "b.csv": csv("1,b") });
  lake.configure({ ...MERGE, readers: ["spark", "deltalake"] });
  const remedy = expect.stringMatching(/deltalake cannot read deletion vectors.*DROP FEATURE/);
  expect((await lake.plan())[0].refusal).toEqual(remedy);
  await lake.load({ "c.csv": csv("2,c") });
  expect((await lake.reports())[2]).toMatchObject({ state: "pending", reason: remedy });
  await lake.sql("ALTER TABLE t DROP FEATURE deletionVectors");
  await lake.drainAll();
  expect([await lake.lines(), (await propertiesOf(lake))["alluvium.readers"]]).toEqual([
    ["1,b", "2,c"],
    "spark,deltalake",
  ]);
});

test("one change of the settings can make a variant a string, and add a reader that would misread it", async () => {
  const lake = await undoBench({ columns: { v: "variant" } });
  await lake.load({ "a.json": '{"id":1,"v":{"a":1}}' });
  lake.configure({ columns: { v: "string" }, readers: ["polars"] });
  expect(await lake.change({ type: "apply", rebuild: true })).toMatchObject({ state: "succeeded" });
  expect([await lake.lines(), (await propertiesOf(lake))["alluvium.readers"]]).toEqual([['1,{"a":1}'], "polars"]);
});

test("a table that got vectors by default is told how to take partitions, and then does", async () => {
  const lake = await undoBench({ ...MERGE, readers: ["trino"] });
  await lake.load({ "a.csv": csv("1,a", "2,a"), "b.csv": csv("1,b") });
  lake.configure({ ...MERGE, readers: ["trino"], partitionBy: ["v"] });
  expect((await lake.plan())[0].refusal).toMatch(/DROP FEATURE deletionVectors/);
  await lake.sql("ALTER TABLE t DROP FEATURE deletionVectors");
  expect(await lake.change({ type: "apply", rebuild: true })).toMatchObject({ state: "succeeded" });
  expect(await lake.lines()).toEqual(["1,b", "2,a"]);
});

test("a rebuild that turns Iceberg on raises the reader version as the settings ask, for Trino", async () => {
  const lake = await undoBench({ readers: ["trino"] });
  await lake.load({ "a.csv": csv("1,a") });
  lake.configure({ readers: ["trino"], properties: { ...ICEBERG, "delta.minReaderVersion": "3" } });
  expect((await lake.correct({ type: "rebuild" })).state).toBe("succeeded");
  expect(await (await lake.open()).detail()).toMatchObject({ minReaderVersion: 3, properties: ICEBERG });
});

test("a load that replaces the columns raises the reader version as the settings ask", async () => {
  const settings = { mode: "overwrite", schemaMode: "overwrite", readers: ["trino"] };
  const lake = await undoBench(settings);
  await lake.load({ "a.csv": csv("1,a") });
  lake.configure({ ...settings, properties: { ...ICEBERG, "delta.minReaderVersion": "3" } });
  await lake.load({ "b.csv": "id,w\n1,a\n" });
  expect(await (await lake.open()).detail()).toMatchObject({ minReaderVersion: 3, properties: ICEBERG });
});

test("Trino is sent to a new table, since a string in a variant's place leaves the feature", async () => {
  const lake = await undoBench({ columns: { v: "variant" } });
  await lake.load({ "a.json": '{"id":1,"v":{"a":1}}' });
  for (const v of ["variant", "string"]) {
    lake.configure({ columns: { v }, readers: ["trino"] });
    expect((await lake.plan())[0].refusal).toMatch(/trino cannot read .*variant.*a new table/);
  }
});

test("a rebuild takes off the partitions that a new reader would misread", async () => {
  const properties = { "delta.columnMapping.mode": "name" };
  const lake = await undoBench({ properties, partitionBy: ["v"] });
  await lake.load({ "a.csv": csv("1,a") });
  lake.configure({ properties, readers: ["duckdb"] });
  expect(await lake.change({ type: "apply", rebuild: true })).toMatchObject({ state: "succeeded" });
  expect(await (await lake.open()).detail()).toMatchObject({
    partitionColumns: [],
    properties: { "alluvium.readers": "duckdb" },
  });
});

test("a merge in the load that turns Iceberg on doubles no row of a file that must be rewritten", async () => {
  const properties = { "delta.parquet.compression.codec": "lz4_raw" };
  const lake = await undoBench({ ...MERGE, properties });
  await lake.load({ "a.csv": csv("1,a", "2,a") });
  lake.configure({ ...MERGE, properties: ICEBERG });
  await lake.load({ "b.csv": csv("1,b") });
  expect(await lake.lines()).toEqual(["1,b", "2,a"]);
});

test("settings are refused with no lake, for each table and for the defaults", () => {
  const defaults = { readers: ["athena", "duckdb"], properties: { "delta.checkpointPolicy": "v2" } };
  const tables = {
    inherits: {},
    computed: { from: "inherits" },
    free: { readers: [] },
    typed: { readers: ["polars"], properties: { "delta.checkpointPolicy": "classic" }, columns: { v: "variant" } },
    mapped: { readers: ["duckdb"], properties: ICEBERG, partitionBy: ["Sale Day"] },
    clustered: {
      readers: ["trino"],
      properties: { "delta.checkpointPolicy": "classic", "delta.columnMapping.mode": "name" },
      clusterBy: ["id"],
    },
    unknown: { readers: ["hive"], properties: { "delta.checkpointPolicy": "classic" } },
  };
  const { faults } = checkSettings({ value: { defaults, tables }, faults: [] });
  expect(faults.map(({ path, message }) => `${path.join(".")}: ${message}`).sort()).toEqual(
    [
      /^defaults.readers: .*athena cannot read v2/,
      /^tables.clustered.readers: .*minReaderVersion to 3/,
      /^tables.computed.readers: .*athena cannot read v2/,
      /^tables.inherits.readers: .*athena cannot read v2/,
      /^tables.mapped.readers: .*duckdb would misread/,
      /^tables.typed.readers: .*polars would misread a variant/,
      /^tables.unknown.readers.0: .*athena/,
    ].map((line) => expect.stringMatching(line)),
  );
});

test("maintenance takes the second copy of its nested ids off an idle table, whose follower and ledger go on", async () => {
  const lake = await undoBench({ properties: ICEBERG }, { c: { from: "t" } });
  await lake.load({ "a.json": '{"id":1,"tags":["a"]}' });
  editCommit(lake.location(), 0, withNestedIdsTwice);
  const schemaAt = (version) => actionsOf(lake.location(), version, "metaData")[0].schemaString;
  expect(schemaAt(0)).toContain("parquet.field");
  for (const _ of [1, 2]) await maintainTable(lake.service, "t", noDeadline);
  expect([await lake.version(), schemaAt(1).includes("parquet.field")]).toEqual([1, false]);
  await lake.load({ "b.json": '{"id":2,"tags":["b"]}' });
  expect((await lake.correct({ type: "rebuild" })).state).toBe("succeeded");
  expect(await lake.lines("c")).toEqual(["1,[a]", "2,[b]"]);
});
