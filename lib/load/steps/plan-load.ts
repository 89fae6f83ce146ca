import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { holdForOldRows } from "../../delta/operations/alter/alter.ts";
import { totalSize } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type Change, READS_EVERYTHING } from "../../delta/transaction/change.ts";
import { checkAppendOnly } from "../../delta/transaction/transact.ts";
import type { AlluviumError } from "../../errors.ts";
import { landedColumns } from "../engine/source-columns.ts";
import { eventColumns } from "../modes/change-events.ts";
import { apply } from "../modes/index.ts";
import type { Policy } from "../settings/settings.ts";
import { type Companion, quarantine } from "../side-tables/side-table.ts";
import { replacing } from "../table/definition.ts";
import { keyBounds } from "../table/lookup.ts";
import { isRejection, isSuspect, type LandedFile, type Staged, Stager } from "./read-batch.ts";

export interface RowCounts {
  readonly read: number;
  readonly applied: number;
  readonly superseded: number;
  readonly rejected: number;
}

export interface FileOutcome {
  readonly id: string;
  /** A deferred file stays pending, for the next batch. */
  readonly state: "loaded" | "rejected" | "empty" | "deferred";
  readonly rows: RowCounts;
  readonly reason?: string;
}

export interface PlannedLoad {
  readonly outcomes: readonly FileOutcome[];
  /** Absent when no file has rows to load. */
  readonly change?: Change;
  /** Writes the hidden tables. It must succeed before the change is committed. */
  beforeCommit(): Promise<void>;
}

const NO_ROWS: RowCounts = { read: 0, applied: 0, superseded: 0, rejected: 0 };

export function rejection({ id }: LandedFile, error: AlluviumError, read = 0): FileOutcome {
  return { id, state: "rejected", reason: error.message, rows: { ...NO_ROWS, read, rejected: read } };
}

export class MergeTooLarge extends Error {}

/** Plans one batch, as often as conflicts ask for it. */
export function batchPlanner(
  work: Workspace,
  files: readonly LandedFile[],
  policy: Policy,
  companion: Companion,
  maxMergeBytes = Infinity,
): (snapshot: Snapshot | undefined) => Promise<PlannedLoad> {
  const stager = new Stager(work.engine, files, policy);
  let careful = false;
  let limit = files.length;

  const attempt = async (snapshot: Snapshot | undefined, staged: Staged): Promise<PlannedLoad> => {
    const spoilt =
      policy.together && files.some((_, at) => (staged.verdicts.get(at)?.state ?? "rejected") === "rejected");
    if (!staged.definition || spoilt)
      return { outcomes: await outcomesOf(files, staged), beforeCommit: async () => {} };
    const definition =
      policy.schemaMode === "overwrite" && snapshot
        ? replacing(snapshot.definition, staged.definition)
        : staged.definition;
    if (policy.mode === "merge" && snapshot && maxMergeBytes < Infinity) {
      const [rows] = staged.groups as [Relation];
      const bounds = await keyBounds(snapshot.definition, rows, eventColumns(rows, policy).keys);
      if (totalSize((await selectFiles(snapshot, bounds)).files) > maxMergeBytes) throw new MergeTooLarge();
    }
    const withOldRows = await holdForLoad(work, snapshot, definition, policy);
    const applied = await apply({
      work,
      snapshot,
      definition,
      policy,
      companion,
      groups: staged.groups,
      file: staged.parquet,
    });
    const { effective, change } = applied;
    checkAppendOnly(snapshot, change.actions);
    return {
      outcomes: await outcomesOf(files, staged, effective ? { effective } : { written: change.metrics.numOutputRows }),
      change: withOldRows(change),
      beforeCommit: async () => {
        await applied.beforeCommit?.();
        await quarantine(work, companion, staged.bad, files);
      },
    };
  };

  return async (snapshot) => {
    for (;;) {
      let staged: Staged | undefined;
      try {
        staged = await stager.stage(
          policy.schemaMode === "overwrite" ? undefined : snapshot?.definition,
          careful,
          limit,
        );
        return await attempt(snapshot, staged);
      } catch (error) {
        if (!careful && isSuspect(error)) careful = true;
        else if (!staged || !isRejection(error)) throw error;
        else {
          // Every file is sound by itself, so the fault lies between one of them and the table's rows.
          const accepted = [...staged.verdicts].filter(([, { state }]) => state === "accepted").map(([index]) => index);
          limit = Math.ceil(accepted.length / 2);
          if (accepted.length > 1) continue;
          const verdicts = new Map(staged.verdicts).set(accepted[0] as number, { state: "rejected", error, read: 0 });
          return attempt(snapshot, { verdicts, groups: [], bad: [] });
        }
      }
    }
  };
}

/** Checks the rows that stay against what the load adds to the table's definition. The result amends the load's change. */
export async function holdForLoad(
  work: Workspace,
  snapshot: Snapshot | undefined,
  definition: TableDefinition,
  policy: Policy,
): Promise<(change: Change) => Change> {
  const keepsRows =
    snapshot && definition !== snapshot.definition && (policy.mode !== "overwrite" || policy.replaceWhere);
  const held = keepsRows ? await holdForOldRows(work, snapshot, definition) : undefined;
  return (change) => {
    if (!held?.read) return change;
    const removed = new Set(change.actions.flatMap(({ remove }) => remove?.path ?? []));
    const actions = [...held.actions.filter(({ add }) => !removed.has(add?.path as string)), ...change.actions];
    return { ...change, actions, read: { files: held.read.files, covers: READS_EVERYTHING } };
  };
}

/** `effective` are the rows that took effect, if some may not have. Otherwise all did, and `written` may count them. */
export async function outcomesOf(
  files: readonly LandedFile[],
  { verdicts, groups }: Staged,
  applied: { readonly effective?: readonly Relation[]; readonly written?: number } = {},
): Promise<FileOutcome[]> {
  const accepted = [...verdicts].filter(([, { state }]) => state === "accepted").map(([index]) => index);
  // A lone file went straight from its text to the table, and counting it would read it again.
  const streamed = accepted.length === 1 && applied.written !== undefined;
  const sound = streamed ? new Map([[accepted[0], applied.written]]) : await countByFile(groups);
  const effective = applied.effective ? await countByFile(applied.effective) : sound;
  return files.map((file, index): FileOutcome => {
    const verdict = verdicts.get(index);
    if (verdict?.state === "rejected") return rejection(file, verdict.error, verdict.read);
    if (verdict?.state !== "accepted") return { id: file.id, state: verdict?.state ?? "deferred", rows: NO_ROWS };
    const [good, used, bad] = [sound.get(index) ?? 0, effective.get(index) ?? 0, verdict.badRows?.count ?? 0];
    return {
      id: file.id,
      state: "loaded",
      rows: { read: good + bad, applied: used, superseded: good - used, rejected: bad },
    };
  });
}

async function countByFile(groups: readonly Relation[]): Promise<Map<number, number>> {
  const counts = new Map<number, number>();
  for (const rows of groups)
    for (const [file, count] of await rows.countBy(landedColumns(rows.engine).file)) counts.set(file, count);
  return counts;
}
