/** Compaction: the pages of small row groups are joined, and large row groups are copied. */

import { unsupported } from "../../../parquet/errors.ts";
import type { ParquetFile } from "../../../parquet/file.ts";
import { type AddFile, totalSize } from "../../protocol/actions.ts";
import { partitionValues } from "../../protocol/partition-values.ts";
import { parseStatistics } from "../../protocol/statistics.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructField } from "../../protocol/types.ts";
import { dataColumns, type WriteFilesOptions } from "../new-files.ts";
import type { Workspace } from "../workspace.ts";
import { findColumns, haveSameColumns } from "./columns.ts";
import { openDataFiles, unlessUnsupported } from "./files.ts";
import { packGroups, type StoredGroup } from "./row-groups.ts";
import { type Destination, writeGroups } from "./write.ts";

/** Takes files of one partition, with no deletion vectors. */
export function joinFiles(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  options: WriteFilesOptions,
): Promise<AddFile[] | undefined> {
  const groups = packGroups(storedGroups(work, definition, files));
  return unlessUnsupported(
    work,
    writeGroups(work, definition, groups, { ...options, expectedBytes: totalSize(files) }),
  );
}

async function* storedGroups(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
): AsyncGenerator<StoredGroup> {
  const fields = dataColumns(definition);
  const hasNoNulls = (field: StructField): boolean =>
    files.every(({ stats }) => nullCountsOf(stats)[definition.physicalName(field)] === 0);
  let destination: Destination | undefined;
  let last: { file: ParquetFile; leaves: number[] } | undefined;
  for await (const file of openDataFiles(work, files)) {
    const isRequired = (field: StructField): boolean =>
      file.columns.some(({ name, repetition }) => name === definition.physicalName(field) && repetition === "required");
    if (!destination || !last || !haveSameColumns(last.file, file)) {
      const { columns, leaves } =
        findColumns(
          file,
          fields,
          definition.mapping,
          (field) => !destination && isRequired(field) && hasNoNulls(field),
        ) ?? unsupported("another schema");
      destination ??= { columns, partitionValues: partitionValues(definition, files[0] as AddFile) };
      last = { file, leaves };
    }
    for (const group of file.groups) yield { destination, file, group, leaves: last.leaves };
  }
}

function nullCountsOf(stats: string | undefined): Readonly<Record<string, unknown>> {
  return parseStatistics<{ nullCount: Record<string, unknown> }>(stats).nullCount ?? {};
}
