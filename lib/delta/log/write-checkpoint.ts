import type { RecordBatch } from "apache-arrow";
import { parse } from "lossless-json";
import type { ObjectStore } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { buildBatch } from "../arrow/build-batch.ts";
import { encodeParquetLazily } from "../arrow/parquet.ts";
import type { Action, AddFile } from "../protocol/actions.ts";
import { erasedAt } from "../protocol/erasure.ts";
import { checkWritable } from "../protocol/features.ts";
import { parseStatistics } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { checkpointSchema } from "./checkpoint-schema.ts";
import { checksumKey, encodeChecksum } from "./checksum.ts";
import { FileTotals } from "./file-totals.ts";
import { hintedCheckpoint, LAST_CHECKPOINT, LOG_FOLDER, versionName } from "./listing.ts";
import type { Snapshot } from "./snapshot.ts";

const BATCH_ACTIONS = 20_000;

export interface CheckpointMetrics {
  readonly numActions: number;
  readonly numOfAddFiles: number;
  readonly sizeInBytes: number;
}

/**
 * Writes one file under the classic name, which every reader and both checkpoint policies accept. One that is
 * `purged` has no tombstones, and replaces any that is there.
 */
export async function writeCheckpoint(
  store: ObjectStore,
  snapshot: Snapshot,
  purged = false,
): Promise<CheckpointMetrics> {
  checkWritable(snapshot.protocol);
  const schema = checkpointSchema(snapshot.definition);
  const head = headOf(snapshot);
  const state = await stateOf(snapshot, head, purged);
  const totals = new FileTotals();
  let numActions = 0;
  function* batches(): Generator<RecordBatch> {
    let pending: object[] = [];
    for (const action of state) {
      if (pending.length === BATCH_ACTIONS) {
        yield buildBatch(schema, pending);
        pending = [];
      }
      pending.push(action);
      numActions++;
      if (action.add) totals.count(action.add);
    }
    yield buildBatch(schema, pending);
  }
  const bytes = await encodeParquetLazily(batches(), { compress: true });
  const numOfAddFiles = totals.files;
  const metrics = { numActions, numOfAddFiles, sizeInBytes: bytes.length };
  const key = `${LOG_FOLDER}${versionName(snapshot.version)}.checkpoint.parquet`;
  if (purged) await store.put(key, bytes);
  else if (!(await putIfAbsent(store, key, bytes))) return metrics;
  const { hasInCommitTimestamps } = snapshot.definition;
  const inCommitTimestampOpt = hasInCommitTimestamps ? snapshot.lastCommit?.info?.inCommitTimestamp : undefined;
  if (!hasInCommitTimestamps || inCommitTimestampOpt !== undefined) {
    const checksum = encodeChecksum(head, { ...totals.toChecksum(), inCommitTimestampOpt });
    await putIfAbsent(store, checksumKey(snapshot.version), checksum);
  }
  if (((await hintedCheckpoint(store)) ?? -1) < snapshot.version) {
    const hint = { version: snapshot.version, size: numActions, sizeInBytes: bytes.length, numOfAddFiles };
    await store.put(LAST_CHECKPOINT, Buffer.from(JSON.stringify(hint)));
  }
  return metrics;
}

function headOf({ definition, transactions, version }: Snapshot): Action[] {
  const kept = definition.property("setTransactionRetentionDuration");
  const live = [...transactions.values()].filter(
    (txn) => kept === undefined || (txn.lastUpdated ?? 0) > Date.now() - kept,
  );
  return [
    ...(definition.property("checkpointPolicy") === "v2" ? [{ checkpointMetadata: { version } }] : []),
    { protocol: definition.protocol },
    { metaData: { ...definition.metadata, format: { options: {}, ...definition.metadata.format } } },
    ...[...definition.domains.values()].map((domainMetadata) => ({ domainMetadata })),
    ...live.map((txn) => ({ txn })),
  ];
}

async function stateOf(snapshot: Snapshot, head: readonly Action[], purged: boolean): Promise<Iterable<Action>> {
  const { definition } = snapshot;
  const [files, tombstones] = [await snapshot.files(), purged ? [] : await snapshot.tombstones()];
  // A tombstone has its file's partition values, which an erase must not leave.
  const tombstonesFrom = Math.max(
    Date.now() - definition.property("deletedFileRetentionDuration"),
    erasedAt(definition) ?? 0,
  );
  const stored = storedForm(definition);
  return (function* () {
    yield* head;
    for (const add of files) yield { add: stored(add) };
    for (const remove of tombstones) {
      if ((remove.deletionTimestamp ?? 0) > tombstonesFrom) yield { remove: { ...remove, dataChange: false } };
    }
  })();
}

function storedForm(definition: TableDefinition): (add: AddFile) => AddFile {
  if (!definition.property("checkpoint.writeStatsAsStruct")) return (add) => ({ ...add, dataChange: false });
  return (add) => ({
    ...add,
    dataChange: false,
    stats_parsed: add.stats ? parseStatistics(add.stats, parse) : undefined,
    partitionValues_parsed: Object.fromEntries(Object.entries(add.partitionValues).filter(([, value]) => value)),
  });
}
