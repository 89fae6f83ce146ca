import type { RecordBatch } from "apache-arrow";
import { parse } from "lossless-json";
import { hasCode } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { buildBatch } from "../arrow/build-batch.ts";
import { encodeParquetLazily } from "../arrow/parquet.ts";
import type { AddFile } from "../protocol/actions.ts";
import { checkWritable } from "../protocol/features.ts";
import { parseStatistics } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { checkpointSchema } from "./checkpoint-schema.ts";
import { hintedCheckpoint, LAST_CHECKPOINT, LOG_FOLDER, versionName } from "./listing.ts";
import type { Snapshot } from "./snapshot.ts";

const BATCH_ACTIONS = 20_000;

export interface CheckpointMetrics {
  readonly numActions: number;
  readonly numOfAddFiles: number;
  readonly sizeInBytes: number;
}

/** Writes one file under the classic name, which every reader and both checkpoint policies accept. */
export async function writeCheckpoint(store: ObjectStore, snapshot: Snapshot): Promise<CheckpointMetrics> {
  checkWritable(snapshot.protocol);
  const schema = checkpointSchema(snapshot.definition);
  const state = await stateOf(snapshot);
  let [numActions, numOfAddFiles] = [0, 0];
  function* batches(): Generator<RecordBatch> {
    let pending: object[] = [];
    for (const action of state) {
      if (pending.length === BATCH_ACTIONS) {
        yield buildBatch(schema, pending);
        pending = [];
      }
      pending.push(action);
      numActions++;
      if ("add" in action) numOfAddFiles++;
    }
    yield buildBatch(schema, pending);
  }
  const bytes = await encodeParquetLazily(batches(), { compress: true });
  const metrics = { numActions, numOfAddFiles, sizeInBytes: bytes.length };
  try {
    await store.put(`${LOG_FOLDER}${versionName(snapshot.version)}.checkpoint.parquet`, bytes, { ifAbsent: true });
  } catch (error) {
    if (!hasCode(error, "OBJECT_EXISTS")) throw error;
    return metrics;
  }
  if (((await hintedCheckpoint(store)) ?? -1) < snapshot.version) {
    const hint = { version: snapshot.version, size: numActions, sizeInBytes: bytes.length, numOfAddFiles };
    await store.put(LAST_CHECKPOINT, Buffer.from(JSON.stringify(hint)));
  }
  return metrics;
}

async function stateOf(snapshot: Snapshot): Promise<Iterable<object>> {
  const { definition } = snapshot;
  const [files, tombstones] = [await snapshot.files(), await snapshot.tombstones()];
  const tombstonesFrom = Date.now() - definition.property("deletedFileRetentionDuration");
  const keepTransactions = definition.property("setTransactionRetentionDuration");
  const stored = storedForm(definition);
  return (function* () {
    if (definition.property("checkpointPolicy") === "v2") yield { checkpointMetadata: { version: snapshot.version } };
    yield { protocol: definition.protocol };
    yield { metaData: { ...definition.metadata, format: { options: {}, ...definition.metadata.format } } };
    for (const domainMetadata of definition.domains.values()) yield { domainMetadata };
    for (const txn of snapshot.transactions.values()) {
      if (keepTransactions === undefined || (txn.lastUpdated ?? 0) > Date.now() - keepTransactions) yield { txn };
    }
    for (const add of files) yield { add: stored(add) };
    for (const remove of tombstones) {
      if ((remove.deletionTimestamp ?? 0) > tombstonesFrom) yield { remove: { ...remove, dataChange: false } };
    }
  })();
}

function storedForm(definition: TableDefinition): (add: AddFile) => object {
  if (!definition.property("checkpoint.writeStatsAsStruct")) return (add) => ({ ...add, dataChange: false });
  return (add) => ({
    ...add,
    dataChange: false,
    stats_parsed: add.stats ? parseStatistics(add.stats, parse) : undefined,
    partitionValues_parsed: Object.fromEntries(Object.entries(add.partitionValues).filter(([, value]) => value)),
  });
}
