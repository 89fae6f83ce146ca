/** The end of a rebuild: the rows of the table that it has loaded take the place of the real one's, in one commit. */

import { createHash } from "node:crypto";
import { splitBySize } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { checkFilesExist } from "../../delta/log/readability.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { type AddFile, removeOf, totalSize } from "../../delta/protocol/actions.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { mapFields } from "../../delta/protocol/schema.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import { restoreDefinition, type StoredDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { LOADED_SIDE_TABLES, type Owner } from "../side-tables/locations.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import { copyRows, replacementOf } from "./copy-rows.ts";
import { type CorrectionRequest, commitCorrection } from "./correct.ts";

/** Of the real table's properties, those that describe the rows which it is losing. */
const OF_THE_ROWS = ["alluvium.truncates"];
/** Of the rebuilt table's, those that describe its own files and commits. */
const OF_THE_FILES = /^delta\.(columnMapping\.maxColumnId|rowTracking\.|inCommitTimestampEnablement)/;

export interface SwapRequest extends CorrectionRequest {
  /** It must not change any more. */
  readonly rebuilt: Owner;
  /** How much is copied between two records of progress. */
  readonly sliceBytes: number;
  allowsMore(): boolean;
  /** Refuses to replace a table that has changed since the rebuild was planned. */
  check(snapshot: Snapshot | undefined): Promise<void>;
}

interface Slice {
  readonly added: readonly AddFile[];
  readonly definition: StoredDefinition;
}

/** It commits nothing if time runs out, and another call then goes on from there. Nor does it if neither table exists. */
export function swapIn(request: SwapRequest): Promise<void> {
  return commitCorrection(request, async (work, snapshot) => {
    await request.check(snapshot);
    const rebuilt = await request.rebuilt.log.latestForWriting();
    const copied = rebuilt
      ? await copySlices(request, work, snapshot, rebuilt)
      : snapshot && { added: [], definition: snapshot.definition };
    if (!copied) return undefined;
    const { added, definition } = copied;
    if (snapshot) await checkFilesExist(request.log, snapshot.version, added);
    const read = snapshot && (await selectFiles(snapshot));
    const removes = (read?.files ?? []).map((file) => ({ remove: removeOf(file, true) }));
    const sideWrites: SideWrite[] = [];
    for (const name of LOADED_SIDE_TABLES)
      sideWrites.push(
        ...(await replacementOf(work.engine, name, request.sideTables(name), request.rebuilt.sideTables(name))),
      );
    const metrics = {
      numFiles: added.length,
      numOutputRows: totalRows(added) ?? 0,
      numOutputBytes: totalSize(added),
      numRemovedFiles: removes.length,
    };
    const actions = [...removes, ...added.map((add) => ({ add }))];
    return {
      change: { operation: "WRITE", parameters: { mode: "Overwrite" }, metrics, actions, definition, read },
      sideWrites,
    };
  });
}

async function copySlices(
  { rebuilt: { log }, sliceBytes, allowsMore }: SwapRequest,
  work: Workspace,
  snapshot: Snapshot | undefined,
  rebuilt: Snapshot,
): Promise<{ added: AddFile[]; definition: TableDefinition } | undefined> {
  // Files that were written for another definition, or before an erase, are of no use.
  const base = createHash("sha256")
    .update(
      JSON.stringify([
        snapshot?.metadata.schemaString,
        snapshot?.metadata.configuration,
        snapshot?.protocol,
        sliceBytes,
      ]),
    )
    .digest("hex");
  const files = [...(await rebuilt.files())].sort(
    (a, b) => a.modificationTime - b.modificationTime || (a.path < b.path ? -1 : 1),
  );
  const added: AddFile[] = [];
  let definition = definitionAfter(snapshot?.definition, rebuilt.definition);
  for (const [at, slice] of splitBySize(files, ({ size }) => size, sliceBytes).entries()) {
    const key = `_copied/${base}/${at}.json`;
    if (!(await log.store.head(key))) {
      if (!allowsMore()) return undefined;
      const written = await copyRows(work, definition, log.store, rebuilt.definition, slice);
      const record: Slice = { added: written.added, definition: storedDefinition(written.definition) };
      await putIfAbsent(log.store, key, Buffer.from(JSON.stringify(record)));
    }
    const stored = JSON.parse(new TextDecoder().decode((await log.store.get(key)) ?? log.notFound())) as Slice;
    added.push(...stored.added);
    definition = restoreDefinition(stored.definition, snapshot?.definition);
  }
  return { added, definition };
}

/** The rebuilt table's columns and layout, under the real one's id, protocol and other properties. */
function definitionAfter(current: TableDefinition | undefined, rebuilt: TableDefinition): TableDefinition {
  const unmapped = mapFields(rebuilt.schema, (each) => ({
    ...each,
    metadata: Object.fromEntries(
      Object.entries(each.metadata).filter(([key]) => !key.startsWith("delta.columnMapping.")),
    ),
  }));
  return redefine(current, {
    schema: unmapped,
    partitionBy: rebuilt.metadata.partitionColumns,
    clusterBy: rebuilt.clusteringColumns,
    configuration: Object.fromEntries([
      ...Object.entries(current?.configuration ?? {}).filter(([key]) => !OF_THE_ROWS.includes(key)),
      ...Object.entries(rebuilt.configuration).filter(([key]) => !OF_THE_FILES.test(key)),
    ]),
  });
}
