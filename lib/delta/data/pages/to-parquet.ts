/** Exports stored columns as one Parquet file, by copying their pages. */

import { unsupported } from "../../../parquet/errors.ts";
import { ParquetWriter } from "../../../parquet/writer.ts";
import { HAS_ZSTD } from "../../../parquet/zstd.ts";
import { writeChunks } from "../../../storage/write-chunks.ts";
import { totalSize } from "../../protocol/actions.ts";
import type { StoredColumns } from "../row-plan.ts";
import { findColumn } from "./columns.ts";
import { openDataFiles, unlessUnsupported } from "./files.ts";
import { packGroups, type StoredGroup } from "./row-groups.ts";
import { buildGroups, type Destination } from "./write.ts";

/** Returns the number of rows. Undefined leaves the export to the engine. */
export function exportPages(stored: StoredColumns, path: string): Promise<number | undefined> {
  let writer: ParquetWriter | undefined;
  async function* bytes(): AsyncGenerator<Uint8Array> {
    const groups = packGroups(groupsIn(stored));
    for await (const { destination, chunks } of buildGroups(stored.work, groups, "zstd", totalSize(stored.files))) {
      if (!writer) {
        writer = new ParquetWriter(destination.columns, "zstd");
        yield writer.start();
      }
      yield* writer.addGroup(chunks);
    }
    yield (writer ?? unsupported("no rows")).finish();
  }
  const written = writeChunks(path, bytes());
  return unlessUnsupported(
    stored.work,
    written.then(() => writer?.rows),
  );
}

async function* groupsIn({ work, definition, files, fields }: StoredColumns): AsyncGenerator<StoredGroup> {
  if (!HAS_ZSTD) unsupported("zstd in this version of Node");
  if (fields.some((field) => definition.partitionFields.includes(field))) unsupported("a partition column");
  if (files.some(({ deletionVector }) => deletionVector)) unsupported("a deletion vector");
  const naming = { from: definition.mapping, to: "none" } as const;
  let destination: Destination | undefined;
  for await (const file of openDataFiles(work, files)) {
    const found = fields.map((field) => findColumn(file, field, naming) ?? unsupported("another schema"));
    destination ??= { columns: found.map(({ node }) => node), partitionValues: [] };
    const leaves = found.flatMap((each) => each.leaves);
    for (const group of file.groups) yield { destination, file, group, leaves };
  }
}
