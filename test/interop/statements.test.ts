/** Spark is the judge: both get the same statements, and must refuse the same ones and end with the same table. */

import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { read, sql } from "../delta/tables.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { inSpark } from "./peers/spark-tables.ts";

const create = (columns, rest = "") => `CREATE TABLE t (${columns}) USING delta ${rest}`;
const set = (key, value) => `ALTER TABLE t SET TBLPROPERTIES ('delta.${key}' = '${value}')`;
const having = (key, value) => `TBLPROPERTIES ('delta.${key}' = '${value}')`;

/** A statement that starts with `!` is one that both must refuse. */
const CASES = {
  "an empty partition value is null to a constraint": [
    create("id INT, p STRING", "PARTITIONED BY (p)"),
    "ALTER TABLE t ADD CONSTRAINT has CHECK (p IS NOT NULL)",
    "!INSERT INTO t VALUES (1, '')",
    "INSERT INTO t VALUES (1, 'a')",
    "!UPDATE t SET p = ''",
  ],
  "varchar has its limit at every depth": [
    create("a VARCHAR(2), b ARRAY<VARCHAR(2)>, c STRUCT<d: VARCHAR(2)>, e MAP<VARCHAR(2), VARCHAR(2)>"),
    "INSERT INTO t VALUES ('é😀', array('ab', NULL), named_struct('d', 'ab'), map('ab', 'ab'))",
    "!INSERT INTO t (a) VALUES ('abc')",
    "!INSERT INTO t (a) VALUES ('ab  ')",
    "!INSERT INTO t (b) VALUES (array('a', 'abc'))",
    "!INSERT INTO t (c) VALUES (named_struct('d', 'abc'))",
    "!INSERT INTO t (e) VALUES (map('abc', 'a'))",
    "!UPDATE t SET e = map('a', 'abc')",
  ],
  "a feature can only be added": [
    create("id INT, v VARIANT"),
    `!${set("feature.deletionVectors", "disabled")}`,
    `!${set("feature.nonsense", "supported")}`,
    `!${set("feature.clustering", "supported")}`,
    `!${set("appendOnly", "perhaps")}`,
    set("feature.variantShredding-preview", "supported"),
  ],
  "a writer's feature leaves the reader version alone": [
    create("id INT", "TBLPROPERTIES ('delta.minReaderVersion' = '1', 'delta.minWriterVersion' = '6')"),
    set("feature.domainMetadata", "supported"),
  ],
  "column ids are not the user's": [
    // Alone, column mapping gets Spark's named feature and our older writer version 5, which more writers know.
    create("id INT", having("feature.domainMetadata", "supported")),
    set("columnMapping.mode", "name"),
    `!${set("columnMapping.maxColumnId", "0")}`,
    `!${set("columnMapping.mode", "id")}`,
  ],
  "row tracking is not both suspended and enabled": [
    create("id INT", having("rowTrackingSuspended", "true")),
    `!${set("enableRowTracking", "true")}`,
  ],
  "clustering needs columns that have bounds": [
    `!${create("id INT, a ARRAY<INT>", "CLUSTER BY (a)")}`,
    `!${create("id INT, v VARIANT", "CLUSTER BY (v)")}`,
    `!${create("id INT, b BOOLEAN", "CLUSTER BY (b)")}`,
    `!${create("id INT, n INT", `CLUSTER BY (n) ${having("dataSkippingNumIndexedCols", "1")}`)}`,
    create("id INT, p INT", "PARTITIONED BY (p)"),
    "!ALTER TABLE t CLUSTER BY (id)",
    "!ALTER TABLE t CLUSTER BY NONE",
    `!${set("dataSkippingStatsColumns", "nope")}`,
    `!${set("dataSkippingStatsColumns", "p")}`,
    set("dataSkippingStatsColumns", "id"),
  ],
  "deletion vectors can be dropped": [
    create("id INT", having("enableDeletionVectors", "true")),
    "INSERT INTO t SELECT * FROM VALUES (1), (2), (3)",
    "DELETE FROM t WHERE id = 2",
    "ALTER TABLE t DROP FEATURE deletionVectors",
    "!ALTER TABLE t DROP FEATURE deletionVectors",
  ],
  "Iceberg's files go with neither deletion vectors nor variants": [
    create("id INT, a MAP<INT, ARRAY<INT>>", having("enableIcebergCompatV2", "true")),
    `!${set("enableDeletionVectors", "true")}`,
    "!ALTER TABLE t ADD COLUMNS (v VARIANT)",
  ],
};

async function stateOf(location) {
  const { minReaderVersion, minWriterVersion, tableFeatures, properties } = await (
    await DeltaTable.open(location)
  ).detail();
  // Spark takes more commits over a dropped feature.
  // It also notes how its own Iceberg converter works.
  const shown = Object.entries(properties)
    .filter(([key]) => !key.includes("atomicConversion"))
    .map(([key, value]) => [key, /BeforeVersion$/.test(key) ? "some" : value]);
  const features = tableFeatures.toSorted();
  return {
    minReaderVersion,
    minWriterVersion,
    features,
    properties: Object.fromEntries(shown),
    rows: await read(location),
  };
}

test.each(Object.entries(CASES))("%s", async (_, statements) => {
  const [ours, theirs] = [temporaryFolder(), temporaryFolder()];
  const outcomeOf = (running) =>
    running.then(
      () => "done",
      (error) => `refused: ${error.message.slice(-300)}`,
    );
  for (const written of statements) {
    const statement = written.replace(/^!/, "");
    const expected = expect.stringMatching(written === statement ? /^done/ : /^refused/);
    const outcomes = {
      spark: await outcomeOf(inSpark(theirs, statement)),
      ours: await outcomeOf(sql(ours, statement)),
    };
    expect.soft(outcomes, written).toEqual({ spark: expected, ours: expected });
  }
  expect(await stateOf(ours)).toEqual(await stateOf(theirs));
});
