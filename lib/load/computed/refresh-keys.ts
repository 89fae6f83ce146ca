/** The refresh of a table that has keys. A follower merges its source's changes, in the order in which they came. */

import { allFinished } from "../../concurrently.ts";
import { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { constraintKey } from "../../delta/operations/alter/alter.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { hasCode } from "../../errors.ts";
import { nameKey } from "../schema/names.ts";
import { hasQuarantiningCheck } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { countQuarantined } from "../side-tables/quarantine.ts";
import type { Plan } from "../steps/commit-load.ts";
import { RECIPE } from "../steps/former-settings.ts";
import { commitKindOf, type OwnKind, takesBack } from "../table/commit-kind.ts";
import { needsRetype } from "../table/retype.ts";
import { type Refreshed, type Refreshing, storeAllRows } from "./all-rows.ts";
import { hasChangedColumns, UNTOLD, UNTOLD_CODES } from "./changed-rows.ts";
import { repartition, retractedStates, rewindHistory, withoutStates } from "./kept-history.ts";
import { HAS_KEYS, newCommitsOf, type Source } from "./progress.ts";
import { allRows, newRows } from "./source-rows.ts";
import { storeRows, typesFor } from "./store-rows.ts";

const MAY_REFUSE_ANY_ROW = "a check sets its rows aside, and must see them all";

/** Partitions are no part of the recipe's digest, since adding them there would compute every stored table afresh. */
export function hasPartitions(
  { metadata }: Snapshot,
  { partitionBy = metadata.partitionColumns }: LoadSettings,
): boolean {
  return partitionBy.map(nameKey).join() === metadata.partitionColumns.map(nameKey).join();
}

export async function refreshKeys(refreshing: Refreshing): Promise<Refreshed> {
  const { target, table } = refreshing;
  const { settings, sideTables } = target;
  // Which of a key's rows a check sets aside may depend on any other row, so only a merge of them all can tell.
  const mayRefuseAnyRow = hasQuarantiningCheck(settings);
  const known =
    refreshing.reason ?? (mayRefuseAnyRow && (await countQuarantined(sideTables)) > 0 ? MAY_REFUSE_ANY_ROW : undefined);
  const news = known ?? (await newsOf(refreshing));
  if (typeof news === "string") return storeAllRows(refreshing, news);
  if (!news || !table) return { method: "none" };
  const inFull = async (reason: string): Promise<Refreshed> => ({
    ...(await storeAllRows(refreshing, reason)),
    isFollowing: true,
  });
  if (needsRetype(table, typesFor(table, news, settings))) return inFull("a column has another type");
  if (mirrorsUnderNewRule(table, settings)) return inFull("it has a new constraint");
  const stored = await storeRows(target, table, news, {});
  return mayRefuseAnyRow && stored.hasRefused ? inFull(MAY_REFUSE_ANY_ROW) : { method: "rows", stored };
}

/** A step that reshapes or corrects a history changes only what it has already, and the new rows follow in another. */
export async function refreshHistory(
  refreshing: Refreshing,
  history: Snapshot,
  mayFreeRows: boolean,
): Promise<Refreshed | Plan> {
  const { target, sources, reason } = refreshing;
  const { settings, log } = target;
  const source = sources[0] as Source;
  const commit = (kind: OwnKind, change: Change | undefined): Plan => ({ next: "commit", kind, outcomes: [], change });
  const rewound = await rewindHistory(log, history, source, RECIPE);
  if (rewound) return commit("reshape", rewound);
  const retracted = await retractedStates(target, history, source);
  const retraction = retracted && (await withoutStates(target, history, retracted));
  if (retraction) return commit("correction", retraction);
  const news = mayFreeRows ? reason : await newsOf(refreshing);
  let rows = typeof news === "string" ? undefined : news;
  if (retracted) rows = rows?.joinUsing(retracted, retracted.names, "anti");
  const whyAll = reason ?? (typeof news === "string" ? news : retracted && "its source has taken rows back");
  if (whyAll) rows = Relation.union([...(rows ? [rows] : []), await allRows(target, history, sources)]);
  const wanted = rows && typesFor(history, rows, settings);
  if (wanted && needsRetype(history, wanted)) return { next: "retype", wanted };
  if (!hasPartitions(history, settings)) return commit("reshape", await repartition(target, history));
  if (!rows) return { method: "none" };
  const stored = await storeRows(target, history, rows, { retracted });
  return { method: whyAll ? "full" : "rows", reason: whyAll, stored, isFollowing: true };
}

/** The new rows of a table that mirrors by key may replace the very ones that break the rule, so only the result can tell. */
function mirrorsUnderNewRule(table: Snapshot, { sequenceBy, deleteWhen, constraints = {} }: LoadSettings): boolean {
  const isNew = ([name, rule]: [string, string]): boolean => table.metadata.configuration[constraintKey(name)] !== rule;
  return !sequenceBy && !deleteWhen && Object.entries(constraints).some(isNew);
}

/** The rows that the sources' new commits bring, if any. Or else why only all of their rows will do, as a clause. */
async function newsOf({ target, table, sources }: Refreshing): Promise<Relation | string | undefined> {
  const source = sources[0] as Source;
  try {
    const commits = (await allFinished(sources.map(newCommitsOf))).flat();
    const actions = commits.flatMap((commit) => commit.actions());
    if (!actions.some(({ add, remove, metaData }) => metaData ?? (add ?? remove)?.dataChange)) return undefined;
    const { query, sequenceBy, deleteWhen, history } = target.settings;
    if (query) return HAS_KEYS;
    // A follower of events ignores deletes, so it would keep what its source has taken back.
    const isTakenBack = commits.map(commitKindOf).some((kind) => kind === "restore" || takesBack(kind));
    if (isTakenBack && (sequenceBy || deleteWhen) && !history) return `${source.name} has taken rows back`;
    if (!history && actions.some(({ metaData }) => metaData) && (await hasChangedColumns(source)))
      return `the columns of ${source.name} have changed`;
    return (await newRows(target, table, source)) ?? "rows in its quarantine may have changed";
  } catch (error) {
    if (hasCode(error, ...UNTOLD_CODES)) return UNTOLD;
    throw error;
  }
}
