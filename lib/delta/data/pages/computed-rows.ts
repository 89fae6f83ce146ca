/** Rows that the engine computes, for the page layer to splice among stored ones. */

import { allFinished } from "../../../concurrently.ts";
import type { StoredRows } from "../../../parquet/build-chunk.ts";
import { unsupported } from "../../../parquet/errors.ts";
import type { ParquetFile } from "../../../parquet/file.ts";
import { writeParquetFiles } from "../../engine/parquet/write.ts";
import type { Relation } from "../../engine/relation.ts";
import type { MappingMode } from "../../protocol/column-mapping.ts";
import type { StructField } from "../../protocol/types.ts";
import { openLocalFile } from "./files.ts";

/** Small, since a row group is decoded whole for any of its rows. */
const GROUP_ROWS = 8192;

/** Writes some columns to a scratch file, in the rows' order. */
export async function spoolRows(
  rows: Relation,
  stored: readonly StructField[],
  mapping: MappingMode,
): Promise<ParquetFile> {
  const layout = { mapping, stored, partitions: [], summarised: [], targetBytes: Infinity, ordered: true };
  const [written] = await writeParquetFiles(rows, layout, { compression: "uncompressed", rowGroupSize: GROUP_ROWS });
  return written ? openLocalFile(written.path, written.size) : unsupported("no rows");
}

/** For each of some leaves, the rows `from` up to `to`. */
export async function readRange(
  file: ParquetFile,
  leaves: readonly number[],
  from: number,
  to: number,
): Promise<StoredRows[]> {
  const groups = file.groups.filter(({ firstRow, rows }) => firstRow < to && firstRow + rows > from);
  const skipped = from - (groups[0]?.firstRow ?? from);
  const chunks = await allFinished(groups.map((group) => file.read(group, leaves)));
  return leaves.map((_, at) => ({
    chunks: chunks.flatMap((ofGroup) => ofGroup[at] ?? []),
    range: [skipped, skipped + to - from],
  }));
}
