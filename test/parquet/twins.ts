/** Runs one operation on two copies of a table, with and without the page layer, and holds the results equal. */

import { cpSync } from "node:fs";
import { join } from "node:path";
import { parse } from "lossless-json";
import { expect } from "vitest";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { DeltaTable } from "../../lib/index.ts";
import { HAS_ZSTD } from "../../lib/parquet/zstd.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import { landingTable } from "../load/lake.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { duck, fingerprint, isFromPages, written } from "./files.ts";

/** The default codec, or Snappy where the page layer lacks it. test/interop/pages.test.ts runs these tests on Node 24. */
export const PAGE_CODEC = HAS_ZSTD ? "zstd" : "snappy";
export const PAGE_PROPERTIES = HAS_ZSTD ? {} : { "delta.parquet.compression.codec": PAGE_CODEC };

export async function liveFiles(location) {
  const files = [...(await (await new DeltaLog(new LocalStore(location)).latest()).files())];
  return files
    .map((file) => ({
      ...file,
      path: join(location, decodeURIComponent(file.path)),
      partition: JSON.stringify(file.partitionValues),
    }))
    .sort((left, right) => left.partition.localeCompare(right.partition));
}

/** For each live file, whether the page layer wrote it. */
export async function writersOf(location) {
  const writers = [];
  for (const { path } of await liveFiles(location)) writers.push(await isFromPages(path));
  return writers;
}

const rowsIn = (files) =>
  files
    .map(({ path, partition }) => `SELECT *, '${partition}' AS _in FROM read_parquet('${path}', hive_partitioning = 0)`)
    .join(" UNION ALL BY NAME ");

async function footerOf(path, group) {
  const chunks = await duck(`FROM parquet_metadata('${path}') WHERE row_group_id = ${group} ORDER BY column_id`);
  const bound = (text) => (text === "-0.0" ? "0.0" : text);
  return chunks.map((chunk) => ({
    column: chunk.path_in_schema,
    values: chunk.num_values,
    // Writers differ on whether an empty list counts as a null, and on how to shorten a long bound.
    nulls: /, (list|key_value), /.test(chunk.path_in_schema) ? undefined : chunk.stats_null_count,
    bounds: chunk.min_is_exact && chunk.max_is_exact && [bound(chunk.stats_min_value), bound(chunk.stats_max_value)],
  }));
}

/** Each row group's statistics are those that DuckDB gives the same rows. */
async function expectTrueFooter(path) {
  const groups = await duck(`SELECT DISTINCT row_group_id, row_group_num_rows::INT AS rows
    FROM parquet_metadata('${path}') ORDER BY 1`);
  let first = 0;
  for (const [at, { rows }] of groups.entries()) {
    const query = `FROM read_parquet('${path}', hive_partitioning = 0) LIMIT ${rows} OFFSET ${first}`;
    const again = await written(query, ", ROW_GROUP_SIZE 10000000, COMPRESSION uncompressed");
    const exact = (chunks) => chunks.map((chunk) => ({ ...chunk, bounds: chunk.bounds || undefined }));
    expect(exact(await footerOf(path, at))).toEqual(exact(await footerOf(again, 0)));
    first += rows;
  }
}

/** `writers` is what `writersOf` must give, sorted. Log statistics are compared where both have as many files. */
export async function expectSameTables(ours, theirs, writers) {
  const [left, right] = [await liveFiles(ours), await liveFiles(theirs)];
  expect((await writersOf(ours)).sort()).toEqual(writers);
  expect(await writersOf(theirs)).not.toContain(true);
  expect(await fingerprint(rowsIn(left))).toEqual(await fingerprint(rowsIn(right)));
  const statistics = (files) =>
    files
      .toSorted(
        (a, b) => a.partition.localeCompare(b.partition) || parse(a.stats).numRecords - parse(b.stats).numRecords,
      )
      .map(({ stats }) => parse(stats));
  if (left.length === right.length) expect(statistics(left)).toEqual(statistics(right));
  for (const { path } of left) if (await isFromPages(path)) await expectTrueFooter(path);
}

/** Changes the table at `location`, and gives the location of the twin on which the engine did the same. */
export async function expectSameAsEngine(location, writers, operate) {
  const twin = temporaryFolder();
  if (!HAS_ZSTD) await (await DeltaTable.open(location)).setProperties(PAGE_PROPERTIES);
  cpSync(location, twin, { recursive: true });
  await operate(await DeltaTable.open(location, { engine: { copyPages: true } }));
  await operate(await DeltaTable.open(twin, { engine: { copyPages: false } }));
  await expectSameTables(location, twin, writers);
  return twin;
}

/** A table whose files are just as DuckDB writes each query, with its options. */
export async function tableOfFiles(...files) {
  const location = temporaryFolder();
  for (const [at, [query, options]] of files.entries()) await written(query, options, join(location, `${at}.parquet`));
  await DeltaTable.convert(location, { properties: PAGE_PROPERTIES });
  return location;
}

/** Two tables that take the same files: one with the page layer, and one without. */
export function landingTwins(settings = {}) {
  return [true, false].map((copyPages) => landingTable({ properties: PAGE_PROPERTIES, ...settings }, { copyPages }));
}
