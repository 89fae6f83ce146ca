/** Compaction: the pages of small row groups are joined, and large row groups are copied. */

import { mapAhead } from "../../../concurrently.ts";
import { unsupported } from "../../../parquet/errors.ts";
import { type ParquetFile, type RowGroup, sizeOf } from "../../../parquet/file.ts";
import { type AddFile, totalSize } from "../../protocol/actions.ts";
import { parseStatistics } from "../../protocol/statistics.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructField } from "../../protocol/types.ts";
import { partitionValues } from "../partition-values.ts";
import type { Workspace } from "../workspace.ts";
import { dataColumns, type WriteFilesOptions } from "../write-files.ts";
import { findColumns } from "./columns.ts";
import { openDataFile, unlessUnsupported } from "./files.ts";
import { GROUP_ROWS, isTooLarge, MIN_GROUP_ROWS } from "./row-groups.ts";
import { type Destination, type PlannedGroup, writeGroups } from "./write.ts";

const FILES_AHEAD = 32;
const JOINED_BYTES = 2 ** 26;
/** Each costs memory and time whatever its size, until its row group is built. */
const JOINED_CHUNKS = 20_000;

export interface StoredGroup {
  readonly file: ParquetFile;
  readonly group: RowGroup;
  readonly leaves: readonly number[];
}

/** Takes files of one partition, with no deletion vectors. */
export function joinFiles(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  options: WriteFilesOptions,
): Promise<AddFile[] | undefined> {
  const groups = joinedGroups(work, definition, files);
  return unlessUnsupported(
    work,
    writeGroups(work, definition, groups, { ...options, expectedBytes: totalSize(files) }),
  );
}

async function* joinedGroups(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
): AsyncGenerator<PlannedGroup> {
  const fields = dataColumns(definition);
  const hasNoNulls = (field: StructField): boolean =>
    files.every(({ stats }) => nullCountsOf(stats)[definition.physicalName(field)] === 0);
  let destination: Destination | undefined;
  let held: StoredGroup[] = [];
  let [rows, bytes] = [0, 0];
  for await (const file of mapAhead(
    files,
    FILES_AHEAD,
    () => 1,
    (each) => openDataFile(work, each),
  )) {
    const isRequired = (field: StructField): boolean =>
      file.columns.some(({ name, repetition }) => name === definition.physicalName(field) && repetition === "required");
    const { columns, leaves } =
      findColumns(
        file,
        fields,
        definition.mapping,
        (field) => !destination && isRequired(field) && hasNoNulls(field),
      ) ?? unsupported("another schema");
    destination ??= { columns, partitionValues: partitionValues(definition, files[0] as AddFile) };
    for (const group of file.groups) {
      if (isTooLarge(group, leaves)) unsupported("a row group this large");
      const size = sizeOf(group, leaves);
      const isFull =
        rows + group.rows > GROUP_ROWS || bytes + size > JOINED_BYTES || held.length * leaves.length > JOINED_CHUNKS;
      if (held.length > 0 && (isFull || Math.min(rows, group.rows) >= MIN_GROUP_ROWS)) {
        yield joined(destination, held, bytes);
        [held, rows, bytes] = [[], 0, 0];
      }
      held.push({ file, group, leaves });
      [rows, bytes] = [rows + group.rows, bytes + size];
    }
  }
  if (destination && held.length > 0) yield joined(destination, held, bytes);
}

function nullCountsOf(stats: string | undefined): Readonly<Record<string, unknown>> {
  return parseStatistics<{ nullCount: Record<string, unknown> }>(stats).nullCount ?? {};
}

function joined(destination: Destination, groups: readonly StoredGroup[], bytes: number): PlannedGroup {
  return {
    destination,
    bytes,
    async contents() {
      const read = await Promise.all(groups.map(({ file, group, leaves }) => file.read(group, leaves)));
      return (read[0] ?? []).map((_, at) => ({ rows: { chunks: read.flatMap((chunks) => chunks[at] ?? []) } }));
    },
  };
}
