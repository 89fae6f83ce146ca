import type { Commit } from "./api.ts";
import { counted } from "./format.ts";

type Phrase = readonly [metric: string, noun: string, verb: string];

const ROW_CHANGES: readonly Phrase[] = [
  ["numTargetRowsInserted", "row", "added"],
  ["numTargetRowsUpdated", "row", "updated"],
  ["numTargetRowsDeleted", "row", "deleted"],
  ["numUpdatedRows", "row", "updated"],
  ["numDeletedRows", "row", "deleted"],
];

/** For a commit that counts no changed rows. */
const OTHER_CHANGES: readonly Phrase[] = [
  ["numOutputRows", "row", "written"],
  ["numRestoredFiles", "data file", "restored"],
  ["numRemovedFiles", "data file", "removed"],
  ["numAddedFiles", "data file", "added"],
  ["numDeletedFiles", "unused file", "deleted"],
];

/** What a commit changed, from its metrics, or else from its parameters. */
export function summaryOf(commit: Commit): string {
  const metrics = (commit.operationMetrics ?? {}) as Record<string, string>;
  const phrases = (list: readonly Phrase[]): string =>
    list
      .filter(([metric]) => Number(metrics[metric]) > 0)
      .map(([metric, noun, verb]) => `${counted(Number(metrics[metric]), noun)} ${verb}`)
      .join(", ");
  const parameters = Object.entries(commit.operationParameters ?? {}).map(([name, value]) => `${name}: ${value}`);
  return String(
    commit.erased ?? (phrases(ROW_CHANGES) || phrases(OTHER_CHANGES) || parameters.join(", ").slice(0, 300)),
  );
}
