import { type AddFile, membersOf } from "../../delta/protocol/index.ts";
import {
  changeFiles,
  filesToChange,
  joinChanges,
  operate,
  type PartialChange,
  type RowChange,
  splitBySize,
} from "../../delta/tasks.ts";
import { isConflict, sumMetrics, transact } from "../../delta/transaction/index.ts";
import { AlluviumError } from "../../errors.ts";
import { withScratch } from "../scratch.ts";
import { checkFilesExist } from "./check-files-exist.ts";
import { type JobResult, transactionOf } from "./job.ts";
import { pinnedSnapshot, withWorkspace } from "./pinned-snapshot.ts";
import { type JobContext, type Pin, type Plan, type SplitJob, taskBytesOf, weightOf } from "./split-job.ts";

/** How often the tasks run again because another writer changed their files. */
const MAX_REPLANS = 3;

interface Task {
  readonly files: readonly AddFile[];
}

interface Notes {
  readonly time: number;
  readonly replans: number;
}

/** An update or a delete. A task is some of the table's files. One that needs a single task is done where it is planned. */
export function rowChangeJob(
  context: JobContext,
  id: string,
  request: Omit<RowChange, "time">,
): SplitJob<Task, PartialChange> {
  const { service, table, signal } = context;
  const [log, transaction] = [service.lake.log(table), transactionOf(id)];
  const changeOf = ({ notes }: Pin): RowChange => ({ ...request, time: (notes as Notes).time });

  const plan = async (replans = 0): Promise<Plan<Task> | JobResult> => {
    const change = { ...request, time: service.now() };
    const snapshot = (await log.latestForWriting()) ?? log.notFound();
    const taskBytes = taskBytesOf(service);
    const files = service.workflow ? await filesToChange(snapshot, change) : [];
    const tasks = splitBySize(files, (file) => weightOf(file, taskBytes), taskBytes).map((each) => ({ files: each }));
    if (tasks.length > 1)
      return { version: snapshot.version, tableId: snapshot.metadata.id, tasks, notes: { time: change.time, replans } };
    const { version, metrics } = await withScratch(service.resources, (engine) =>
      operate(log, { transaction, engine, signal }, (work, latest) =>
        changeFiles(work, latest ?? log.notFound(), change),
      ),
    );
    return { version, metrics };
  };

  return {
    plan,

    async run(pin, { files }) {
      const snapshot = await pinnedSnapshot(context, pin);
      const { read: _, ...part } = await withWorkspace(context, {}, (work) =>
        changeFiles(work, snapshot, changeOf(pin), files),
      );
      return part;
    },

    async commit(pin, done) {
      const parts: PartialChange[] = [];
      for await (const { result } of done) parts.push(result);
      const planned = await pinnedSnapshot(context, pin);
      try {
        const { version } = await transact(log, { transaction, signal }, async (latest) => {
          const change = await joinChanges(log, changeOf(pin), parts, [planned, latest]);
          await checkFilesExist(log, [...membersOf(change.actions, "add"), ...membersOf(change.actions, "cdc")]);
          return change;
        });
        return { version, metrics: sumMetrics(parts.map(({ metrics }) => metrics)) };
      } catch (error) {
        const { replans } = pin.notes as Notes;
        if (!(error instanceof AlluviumError && isConflict(error.code)) || replans >= MAX_REPLANS) throw error;
        service.observe({ kind: "conflict", table, code: error.code });
        return plan(replans + 1);
      }
    },
  };
}
