import { isDeepStrictEqual } from "node:util";
import { AlluviumError } from "../../errors.ts";
import { IDENTITY } from "../data/new-rows.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { keepingFiles } from "../log/intents.ts";
import { checkFilesExist } from "../log/readability.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type AsOf, namesVersion, snapshotAsOf } from "../log/time-travel.ts";
import { type AddFile, membersOf, removeOf, totalSize } from "../protocol/actions.ts";
import { protocolFor } from "../protocol/features.ts";
import { READERS } from "../protocol/lockouts.ts";
import { fileIdentity, physicalIdentity } from "../protocol/paths.ts";
import { isInternal } from "../protocol/properties.ts";
import { serializeSchema, withMetadata } from "../protocol/schema.ts";
import { CLUSTERING_DOMAIN, TableDefinition } from "../protocol/table-definition.ts";
import { struct } from "../protocol/types.ts";
import { type Change, READS_EVERYTHING } from "../transaction/change.ts";
import { type CommitOptions, hasTransaction, type Transacted, transact, unchanged } from "../transaction/transact.ts";

export type RestoreMetrics = Readonly<
  Record<
    | "numRestoredFiles"
    | "numRemovedFiles"
    | "restoredFilesSize"
    | "removedFilesSize"
    | "numOfFilesAfterRestore"
    | "tableSizeAfterRestore",
    number
  >
>;

/** Properties that count, or date, what has happened. Going back would reuse ids or misread commit times. Today's readers stay too. */
const isNeverRewound = (key: string): boolean =>
  isInternal(key) || key === "delta.enableInCommitTimestamps" || key === READERS;

export async function restore(log: DeltaLog, to: AsOf, options: CommitOptions): Promise<Transacted<RestoreMetrics>> {
  if (!namesVersion(to))
    throw new AlluviumError("INVALID_ARGUMENT", "Give the version, the timestamp or the tag to restore.");
  // A restore that is repeated has nothing to do, even if its version has been vacuumed since.
  const latest = options.transaction && (await log.latestForWriting());
  if (hasTransaction(latest, options)) return unchanged(latest);
  const old = await snapshotAsOf(log, to);
  return keepingFiles(log, old.version, [...(await old.files())], () =>
    transact(log, options, async (snapshot) => ({
      ...(await restoreChange(snapshot ?? log.notFound(), old)),
      parameters: { version: old.version, timestamp: to.timestamp },
    })),
  );
}

/** For a caller that has its own transaction. */
export async function planRestore(
  log: DeltaLog,
  snapshot: Snapshot,
  to: { version: number },
): Promise<Change<RestoreMetrics>> {
  const change = await restoreChange(snapshot, await log.snapshot(to.version));
  await checkFilesExist(log, to.version, membersOf(change.actions, "add"));
  return change;
}

async function restoreChange(snapshot: Snapshot, old: Snapshot): Promise<Change<RestoreMetrics>> {
  const byIdentity = async (each: Snapshot): Promise<Map<string, AddFile>> =>
    new Map([...(await each.files())].map((file) => [fileIdentity(file), file]));
  const [now, then] = [await byIdentity(snapshot), await byIdentity(old)];
  const restored = [...then].flatMap(([identity, file]) => (now.has(identity) ? [] : [file]));
  const removed = [...now].flatMap(([identity, file]) => (then.has(identity) ? [] : [file]));
  return {
    operation: "RESTORE",
    parameters: { version: old.version },
    metrics: {
      numRestoredFiles: restored.length,
      numRemovedFiles: removed.length,
      restoredFilesSize: totalSize(restored),
      removedFilesSize: totalSize(removed),
      numOfFilesAfterRestore: then.size,
      tableSizeAfterRestore: totalSize([...then.values()]),
    },
    actions: [
      ...removed.map((file) => ({ remove: removeOf(file, true) })),
      ...(await withLatestRowIds(snapshot, restored)).map((file) => ({ add: { ...file, dataChange: true } })),
    ],
    definition: restoredDefinition(snapshot.definition, old.definition, restored),
    read: { files: [...now.values()], covers: READS_EVERYTHING },
    adoptsFiles: true,
    force: true,
  };
}

/** § Row Tracking: a file that is added again keeps the ids that it last had, which may have come after the old version. */
async function withLatestRowIds(snapshot: Snapshot, files: readonly AddFile[]): Promise<readonly AddFile[]> {
  if (!snapshot.definition.supports("rowTracking")) return files;
  const known = [...(await snapshot.tombstones()), ...(await snapshot.files())].filter(
    ({ baseRowId }) => baseRowId !== undefined,
  );
  const byPath = new Map(known.map((file) => [physicalIdentity(file.path), file]));
  return files.map((file) => {
    const { baseRowId, defaultRowCommitVersion } = byPath.get(physicalIdentity(file.path)) ?? file;
    return { ...file, baseRowId, defaultRowCommitVersion };
  });
}

/** The old schema and properties, under today's protocol and watermarks. */
function restoredDefinition(now: TableDefinition, then: TableDefinition, files: readonly AddFile[]): TableDefinition {
  const fields = then.schema.fields.map((field) => {
    const mark = now.schema.fields.find((each) => now.physicalName(each) === then.physicalName(field))?.metadata[
      IDENTITY.highWaterMark
    ];
    return mark === undefined || !(IDENTITY.start in field.metadata)
      ? field
      : withMetadata(field, { [IDENTITY.highWaterMark]: mark });
  });
  const configuration = Object.fromEntries([
    ...Object.entries(then.configuration).filter(([key]) => !isNeverRewound(key)),
    ...Object.entries(now.configuration).filter(([key]) => isNeverRewound(key)),
  ]);
  const schemaString = isDeepStrictEqual(fields, then.schema.fields)
    ? then.metadata.schemaString
    : serializeSchema(struct(fields));
  const metadata = { ...then.metadata, id: now.metadata.id, schemaString, configuration };
  const domains = new Map(now.domains);
  const clustering = now.domains.get(CLUSTERING_DOMAIN);
  const wanted = then.domains.get(CLUSTERING_DOMAIN)?.configuration ?? JSON.stringify({ clusteringColumns: [] });
  if (clustering && clustering.configuration !== wanted)
    domains.set(CLUSTERING_DOMAIN, { ...clustering, configuration: wanted });
  // The feature may have been dropped since.
  const needed = files.some((file) => file.deletionVector) ? ["deletionVectors"] : [];
  return new TableDefinition(
    protocolFor(now.protocol, configuration, then.schema, needed),
    isDeepStrictEqual(metadata, now.metadata) ? now.metadata : metadata,
    domains,
  );
}
