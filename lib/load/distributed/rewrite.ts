import { applyEdits } from "../../delta/data/rewrite.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import { readStaged, type StagedRows } from "../../delta/data/staged.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { mergeMetrics } from "../../delta/operations/merge/merge.ts";
import type { Action } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type Metrics, sumMetrics } from "../../delta/transaction/change.ts";
import { mergeChange } from "../modes/change-events.ts";
import type { Round } from "./round.ts";

/** Shared out by their files' groups. */
export interface StagedEdits {
  readonly deleted?: StagedRows;
  readonly updated?: StagedRows;
}

export interface Written {
  readonly actions: readonly Action[];
  readonly metrics: Metrics;
}

export interface RewriteTask extends StagedEdits {
  /** The key of a document that lists them. */
  readonly files: string;
}

/** Applies the edits of one group of files. */
export const rewrite: Round<RewriteTask, Written> = {
  async run({ host, work, definition }, task) {
    const files = await host.readFileList(task.files);
    const read = async (rows?: StagedRows): Promise<Relation | undefined> =>
      rows && readStaged(work.engine, host.store, rows);
    const edits = { deleted: await read(task.deleted), updated: await read(task.updated) };
    const done = await applyEdits(work, definition as TableDefinition, files, edits);
    return { actions: done.actions, metrics: mergeMetrics(done, 0, 0) };
  },

  async after({ state, snapshot, definition }, done) {
    const results = [state as Required<typeof state>, ...done.map(({ result }) => result)];
    const change = {
      ...mergeChange(state.predicate as string),
      metrics: sumMetrics(results.map((each) => each.metrics)),
      actions: results.flatMap((each) => each.actions),
      read: snapshot && (await selectFiles(snapshot, state.bounds, definition)),
      definition,
    };
    return { state: { outcomes: state.outcomes ?? [] }, change };
  },
};
