import type { Snapshot } from "../../delta/log/index.ts";
import type { AddFile } from "../../delta/protocol/index.ts";
import { checkWritable, fileIdentity, sameAction } from "../../delta/protocol/index.ts";
import {
  type Bin,
  type CompactRequest,
  compaction,
  conditionOf,
  parseColumnPath,
  planBins,
  rewriteBins,
  splitBySize,
} from "../../delta/tasks.ts";
import { type Metrics, sumMetrics, transact } from "../../delta/transaction/index.ts";
import { AlluviumError } from "../../errors.ts";
import { withoutReading } from "../../load/terms.ts";
import { checkFilesExist } from "./check-files-exist.ts";
import { pinnedSnapshot, withWorkspace } from "./pinned-snapshot.ts";
import { type JobContext, type OneRoundJob, taskBytesOf, weightOf } from "./split-job.ts";

/** Keeps a commit's text, which every reader of the table must parse, to some tens of megabytes. */
const FILES_PER_COMMIT = 100_000;

export interface CompactionOptions {
  readonly where?: string;
  readonly zOrderBy?: readonly string[];
  readonly targetSize?: number | string;
  readonly byTiers?: boolean;
}

interface Rewritten {
  readonly bin: Bin;
  readonly added: readonly AddFile[];
}

/** Compaction and z-order. A task is some bins, and its result is the files that replace each. */
export function compactionJob(
  context: JobContext,
  options: CompactionOptions,
): OneRoundJob<{ bins: readonly Bin[] }, { added: readonly AddFile[][] }> {
  const { service, table } = context;
  const log = service.lake.log(table);
  const taskBytes = taskBytesOf(service);
  const request = (): CompactRequest => ({
    where: conditionOf(options),
    zOrderBy: options.zOrderBy?.map(parseColumnPath),
    byTiers: options.byTiers,
    // Sorting pays only across several files of the target size.
    maxBinBytes: 2 * taskBytes,
  });
  const writer = { targetFileSize: options.targetSize };

  return {
    async plan() {
      const snapshot = (await log.latestForWriting()) ?? log.notFound();
      checkWritable(snapshot.protocol);
      const bins = await withWorkspace(context, writer, (work) => planBins(work, snapshot, request()));
      const weight = ({ files }: Bin): number => files.reduce((sum, file) => sum + weightOf(file, taskBytes), 0);
      const tasks = splitBySize(bins, weight, taskBytes).map((each) => ({ bins: each }));
      return { version: snapshot.version, tableId: snapshot.metadata.id, tasks };
    },

    async run(pin, { bins }) {
      const { definition } = await pinnedSnapshot(context, pin);
      return withWorkspace(context, writer, async (work) => ({ added: await rewriteBins(work, definition, bins) }));
    },

    async commit(pin, done) {
      const planned = await pinnedSnapshot(context, pin);
      let totals: Metrics = {};
      let version = pin.version;
      let group: Rewritten[] = [];
      let files = 0;
      const flush = async (): Promise<void> => {
        const result = await commitGroup(context, planned, group, request());
        totals = sumMetrics([totals, result.metrics]);
        [version, group, files] = [result.version, [], 0];
      };
      for await (const { task, result } of done) {
        if (files >= FILES_PER_COMMIT) await flush();
        for (const [at, bin] of task.bins.entries()) {
          group.push({ bin, added: result.added[at] as AddFile[] });
          files += bin.files.length;
        }
      }
      await flush();
      return { version, metrics: totals };
    },
  };
}

/** Commits the bins whose files nobody has changed since the plan. Vacuum takes what was made of the others. */
async function commitGroup(
  { service, table, signal }: JobContext,
  planned: Snapshot,
  group: readonly Rewritten[],
  request: CompactRequest,
): Promise<{ version: number; metrics: Record<string, number> }> {
  const log = service.lake.log(table);
  const changeOf = (some: readonly Rewritten[]): ReturnType<typeof compaction> =>
    compaction(
      some.map(({ bin }) => bin),
      some.flatMap(({ added }) => added),
      request,
    );
  let kept: Rewritten[] = [];
  const { version } = await transact(log, { signal }, async (latest) => {
    // This commits nothing, unless the schema is to be mended for other readers.
    if (group.length === 0) return changeOf([]);
    const snapshot = latest ?? log.notFound();
    // Which settings last loaded has no bearing on a data file.
    const [now, then] = [snapshot, planned].map(({ definition }) => withoutReading(definition.metadata)) as [
      object,
      object,
    ];
    if (!sameAction(now, then) || !sameAction(snapshot.protocol, planned.protocol)) {
      const message = `The schema or properties of ${table} changed while it was being compacted. Compact it again.`;
      throw new AlluviumError("METADATA_CHANGED", message);
    }
    const isLive = await liveAmong(
      snapshot,
      group.flatMap(({ bin, added }) => [...bin.files, ...added]),
    );
    const fresh = group.filter(({ bin }) => bin.files.every(isLive));
    // An earlier attempt committed these, and died before it could say so.
    kept = [...fresh, ...group.filter(({ added }) => added.some(isLive))];
    await checkFilesExist(
      log,
      fresh.flatMap(({ added }) => added),
    );
    return changeOf(fresh);
  });
  return { version, metrics: { ...changeOf(kept).metrics, numDroppedBatches: group.length - kept.length } };
}

async function liveAmong(snapshot: Snapshot, files: readonly AddFile[]): Promise<(file: AddFile) => boolean> {
  const asked = new Set(files.map(fileIdentity));
  const live = new Set<string>();
  for (const file of await snapshot.files()) {
    const identity = fileIdentity(file);
    if (asked.has(identity)) live.add(identity);
  }
  return (file) => live.has(fileIdentity(file));
}
