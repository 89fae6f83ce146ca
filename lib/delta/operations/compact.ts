import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { clusterFiles } from "../data/cluster.ts";
import { targetFileBytes } from "../data/new-files.ts";
import { splitBySize } from "../data/read-files.ts";
import { copyFiles } from "../data/rewrite.ts";
import { isOnPartitions, selectPartitions } from "../data/select-files.ts";
import { unfitFiles } from "../data/unfit-files.ts";
import { type Workspace, workspace } from "../data/workspace.ts";
import { resolveColumn } from "../engine/spark/translate.ts";
import { MAX_Z_ORDER_COLUMNS, zOrder } from "../engine/z-order.ts";
import type { Sql } from "../expression/statement.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type AddFile, removeOf, totalSize } from "../protocol/actions.ts";
import { partitionValues } from "../protocol/partition-values.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { Change } from "../transaction/change.ts";
import { fullTier, isWorthPurging, SMALL_SHARE } from "./size-tiers.ts";

/** Small files that are already sorted wait until there are this many, or each run would sort them all again. */
const SORTED_SMALL_FILES = 10;
/** Files of zstd take many times their size once they are in memory, and a sort that spills is slow. */
const SORTED_SHARE = 0.125;
const BINS_AT_ONCE = 4;
const PROVIDER = "liquid";
const SORTED_BY = "ZCUBE_ZORDER_BY";

export interface CompactRequest {
  readonly zOrderBy?: readonly (readonly string[])[];
  readonly where?: Sql;
  /** Sort every file, even those already sorted by these columns. */
  readonly full?: boolean;
  /** Rewrite only the files that have deletion vectors, or that another reader would refuse or misread. */
  readonly purge?: boolean;
  /** Leave a file until there is enough to join it with, or enough of it is deleted. */
  readonly byTiers?: boolean;
  /** The most bytes that are sorted together. @default a third of the disk budget */
  readonly maxBinBytes?: number;
}

export type CompactMetrics = Readonly<
  Record<
    | "numAddedFiles"
    | "numRemovedFiles"
    | "numAddedBytes"
    | "numRemovedBytes"
    | "numDeletionVectorsRemoved"
    | "numBatches",
    number
  >
>;

/** Files of one partition that are rewritten together. Plain data, so that another process can do the work. */
export interface Bin {
  readonly files: readonly AddFile[];
  readonly sortBy: readonly (readonly string[])[];
  readonly targetBytes: number;
}

export async function planCompact(
  work: Workspace,
  snapshot: Snapshot,
  request: CompactRequest,
): Promise<Change<CompactMetrics>> {
  const bins = await planBins(work, snapshot, request);
  return compaction(bins, (await rewriteBins(work, snapshot.definition, bins)).flat(), request);
}

export async function planBins(work: Workspace, snapshot: Snapshot, request: CompactRequest): Promise<Bin[]> {
  const { definition } = snapshot;
  if (request.where && !isOnPartitions(definition, request.where.expression)) {
    const names = definition.metadata.partitionColumns.join(", ") || "none";
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `Compaction can be limited only by partition columns, which are: ${names}.`,
    );
  }
  const sortBy = request.purge ? [] : sortColumns(definition, request.zOrderBy ?? []);
  const targetBytes = targetFileBytes(work, definition);
  const partitions = new Map<string, AddFile[]>();
  const { files: selected } = await selectPartitions(work.engine, snapshot, request.where?.expression);
  for (const file of request.purge ? await unfitFiles(work, definition, selected) : selected) {
    // § Clustered Table: what another implementation has clustered is left to it.
    if (!request.purge && (file.clusteringProvider ?? PROVIDER) !== PROVIDER) continue;
    const key = JSON.stringify(partitionValues(definition, file));
    if (!partitions.get(key)?.push(file)) partitions.set(key, [file]);
  }
  const isSmall = (file: AddFile): boolean => file.size < targetBytes * SMALL_SHARE;
  const needsPurge = (file: AddFile): boolean =>
    Boolean(request.purge || (request.byTiers ? isWorthPurging(file, targetBytes) : file.deletionVector));
  /** Those that are `due`, and of the others, which are small, those to join. */
  const chosenOf = (files: AddFile[], due: (file: AddFile) => boolean): AddFile[] => {
    if (!request.byTiers) return files;
    const tier = new Set(fullTier(files.filter(isSmall), targetBytes));
    return files.filter((file) => due(file) || tier.has(file));
  };
  const runsOf = (files: AddFile[]): AddFile[][] => {
    if (sortBy.length === 0) {
      const wanted = files.filter((file) => needsPurge(file) || isSmall(file));
      // Files written together hold neighbouring rows, and keeping them together keeps their statistics narrow.
      const runs = splitBySize(
        wanted.sort((a, b) => a.modificationTime - b.modificationTime),
        ({ size }) => size,
        targetBytes,
      );
      return runs.map((run) => chosenOf(run, needsPurge)).filter((run) => run.length > 1 || run.some(needsPurge));
    }
    const due = (file: AddFile): boolean =>
      Boolean(request.full) || needsPurge(file) || file.tags?.[SORTED_BY] !== sortTag(sortBy);
    const crowded = files.filter((file) => !due(file) && isSmall(file)).length >= SORTED_SMALL_FILES;
    const wanted = crowded
      ? chosenOf(
          files.filter((file) => due(file) || isSmall(file)),
          due,
        )
      : files.filter(due);
    return splitBySize(wanted, ({ size }) => size, request.maxBinBytes ?? work.engine.diskBudget / 3);
  };
  return [...partitions.values()].flatMap(runsOf).map((files) => ({ files, sortBy, targetBytes }));
}

function sortTag(sortBy: Bin["sortBy"]): string {
  return JSON.stringify(sortBy.map((path) => path.join(".")));
}

function sortColumns(definition: TableDefinition, asked: Bin["sortBy"]): Bin["sortBy"] {
  if (asked.length === 0) return definition.clusteringColumns;
  const refuse = (message: string): never => {
    throw new AlluviumError("INVALID_ARGUMENT", message);
  };
  if (definition.clusteringColumns.length > 0)
    refuse("A clustered table sorts by its clustering columns. Leave the z-order out.");
  if (asked.length > MAX_Z_ORDER_COLUMNS) refuse(`Z-order by at most ${MAX_Z_ORDER_COLUMNS} columns.`);
  return asked.map((written) => {
    const { path } = resolveColumn(written, [{ schema: definition.schema }]);
    if (definition.partitionFields.some(({ name }) => name === path[0]))
      refuse(`${path[0]} is a partition column. Z-order by another.`);
    return path;
  });
}

/** The files that replace each bin. While the engine works on one, others are fetched and stored, if there is room. */
export function rewriteBins(work: Workspace, definition: TableDefinition, bins: readonly Bin[]): Promise<AddFile[][]> {
  const largest = bins.reduce((most, { files }) => Math.max(most, totalSize(files)), 1);
  const sorts = bins.some(({ sortBy }) => sortBy.length > 0);
  const room = Math.min(work.engine.diskBudget / 3, sorts ? work.engine.memoryLimit * SORTED_SHARE : Infinity);
  return mapConcurrently(bins, Math.max(1, Math.min(BINS_AT_ONCE, Math.floor(room / largest))), async (bin) => {
    const own = workspace(work.engine, work.store, work.writer);
    return rewriteBin(own, definition, bin).finally(() => own.copies.clear());
  });
}

async function rewriteBin(
  work: Workspace,
  definition: TableDefinition,
  { files, sortBy, targetBytes }: Bin,
): Promise<AddFile[]> {
  // The slack keeps a full bin from leaving a sliver behind.
  if (sortBy.length === 0)
    return copyFiles(work, definition, files, { dataChange: false, targetBytes: targetBytes * 1.5 });
  const options = {
    dataChange: false,
    targetBytes: totalSize(files) <= targetBytes ? Infinity : targetBytes,
    ordered: true,
  };
  const added =
    totalSize(files) > work.engine.memoryLimit * SORTED_SHARE
      ? await clusterFiles(work, definition, files, sortBy, targetBytes)
      : await copyFiles(work, definition, files, options, (rows) => zOrder(rows, sortBy));
  const tags = { ZCUBE_ID: randomUUID(), [SORTED_BY]: sortTag(sortBy) };
  const clusteringProvider = definition.clusteringColumns.length > 0 ? PROVIDER : undefined;
  return added.map((file) => ({ ...file, tags, clusteringProvider }));
}

export function compaction(
  bins: readonly Bin[],
  added: readonly AddFile[],
  request: CompactRequest,
): Change<CompactMetrics> {
  const removed = bins.flatMap((bin) => bin.files);
  return {
    operation: request.purge ? "REORG" : "OPTIMIZE",
    parameters: { predicate: request.where ? [request.where.text] : [], zOrderBy: sortTag(request.zOrderBy ?? []) },
    metrics: {
      numAddedFiles: added.length,
      numRemovedFiles: removed.length,
      numAddedBytes: totalSize(added),
      numRemovedBytes: totalSize(removed),
      numDeletionVectorsRemoved: removed.filter((file) => file.deletionVector).length,
      numBatches: bins.length,
    },
    actions: [...removed.map((file) => ({ remove: removeOf(file, false) })), ...added.map((add) => ({ add }))],
    read: { files: removed, covers: () => false },
  };
}
