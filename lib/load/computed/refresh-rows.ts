/** The refresh of a table that has no keys of its own: by its sources' changes where that is sure to be right, or else in full. */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import { totalSize } from "../../delta/protocol/actions.ts";
import { CHANGE_COLUMNS } from "../../delta/protocol/redefine.ts";
import { findField } from "../../delta/protocol/types.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { Target } from "../modes/mode.ts";
import { isLastingFailure } from "../report/rejection.ts";
import { hasQuarantiningCheck } from "../settings/checks.ts";
import { hasQuarantine } from "../settings/settings.ts";
import { countQuarantined } from "../side-tables/quarantine.ts";
import { needsRetype } from "../table/retype.ts";
import { type Refreshed, type Refreshing, readersOf, storeAllRows } from "./all-rows.ts";
import {
  changedRows,
  costsMoreThanAllRows,
  filesChangedIn,
  hasChangedColumns,
  UNTOLD,
  UNTOLD_CODES,
} from "./changed-rows.ts";
import { computationOf, tableOf } from "./computation.ts";
import { obstacleOf, readsRowsOf, whyNotFollowed } from "./explain.ts";
import { type Changed, type Following, type Increment, incrementsOf } from "./increments.ts";
import { changesRows, newCommitsOf, type Source, whyNotAsRefreshed } from "./progress.ts";
import { asLanded } from "./source-rows.ts";
import { RowsNotFound, storeRows, typesFor } from "./store-rows.ts";
import { TableReader } from "./table-reader.ts";

/** Why the table is computed in full, as a clause. */
type Reason = string;

export async function refreshRows(refreshing: Refreshing): Promise<Refreshed> {
  const { table, reason } = refreshing;
  const followed = reason ?? (await follow(refreshing, table as Snapshot));
  return typeof followed === "string" ? storeAllRows(refreshing, followed) : followed;
}

async function follow(refreshing: Refreshing, table: Snapshot): Promise<Refreshed | Reason> {
  const { target } = refreshing;
  const doubt = await whyNotAsRefreshed(target.log, table);
  if (doubt) return doubt;
  let isStoring = false;
  try {
    const following = await followingOf(refreshing, table);
    if (typeof following === "string") return following;
    if (!following) return { method: "none" };
    const hasSetAside = hasQuarantine(target.settings) && (await countQuarantined(target.sideTables)) > 0;
    let reason: Reason | undefined;
    for await (const increment of incrementsOf(following)) {
      // Only a row that is taken out by its values is sure not to be one of those.
      if (hasSetAside && increment.replaced && (increment.method !== "rows" || hasQuarantiningCheck(target.settings)))
        return "rows in its quarantine may have changed";
      isStoring = true;
      const stored = await store(target, table, increment);
      isStoring = false;
      if (typeof stored !== "string") return stored;
      reason = stored;
    }
    return reason ?? whyNotFollowed(following.computation, table.definition, [...following.changes.keys()]);
  } catch (error) {
    if (isStoring || !(error instanceof AlluviumError) || !isLastingFailure(error)) throw error;
    const { code } = error;
    return hasCode(error, ...UNTOLD_CODES) ? UNTOLD : `following the changes failed with ${code}`;
  }
}

async function store(
  target: Target,
  table: Snapshot,
  { rows, replaced, ...method }: Increment,
): Promise<Refreshed | Reason> {
  const { settings } = target;
  const landed = asLanded(rows, settings);
  if (needsRetype(table, typesFor(table, landed, settings))) return "a column has another type";
  try {
    const stored = await storeRows(target, table, landed, { replaced });
    // Its rows are right only if nobody else has changed the table meanwhile.
    return { ...method, stored: { ...stored, change: { ...stored.change, isChecked: true } } };
  } catch (error) {
    if (error instanceof RowsNotFound) return "a row that was to go is not in the table";
    throw error;
  }
}

/** Undefined if no row has changed in the columns that are used. */
async function followingOf(
  { target, sources, taskBytes }: Refreshing,
  table: Snapshot,
): Promise<Following | Reason | undefined> {
  const { settings, work } = target;
  const moved: Source[] = [];
  let hasNewColumns = false;
  for (const source of sources) {
    const commits = await newCommitsOf(source);
    const redefines = commits.some((commit) => commit.actions({ skipFiles: true }).some(({ metaData }) => metaData));
    if (redefines && (await hasChangedColumns(source, settings.query !== undefined)))
      return `the columns of ${source.name} have changed`;
    hasNewColumns ||= redefines && !settings.query && (await hasChangedColumns(source, true));
    if (redefines || commits.some(changesRows)) moved.push(source);
  }
  if (moved.length === 0) return undefined;
  const computation = await computationOf(work.engine, settings, sources);
  const read = moved.filter((source) => readsRowsOf(computation, source.name));
  if (read.length === 0) return undefined;
  const obstacle = obstacleOf(computation);
  if (obstacle) return obstacle;

  const readers = await readersOf(target, computation, sources);
  const changes = new Map<string, Changed>();
  for (const source of read) {
    const { work: own, bytes, columns, schema } = readers.get(tableOf(source)) as TableReader;
    if (Object.values(CHANGE_COLUMNS).some((name) => findField(schema, name)))
      return `${source.name} has a column that is named like those of a change feed`;
    const files = await filesChangedIn(source);
    const isLarge = totalSize(files.dataFiles.filter(({ within }) => !within)) > 2 * (taskBytes ?? Infinity);
    if (isLarge || costsMoreThanAllRows(files, bytes))
      return `finding the changes of ${source.name} would cost more than reading it`;
    const rows = await changedRows(work.engine, source, files, columns);
    const hasRemoved = (await rows.removed.count()) > 0;
    const before = async (): Promise<TableReader> =>
      TableReader.of(own, await source.log.snapshot(source.reflected), new Set(columns));
    if (hasRemoved || hasNewColumns || (await rows.added.count()) > 0)
      changes.set(tableOf(source), { ...rows, hasRemoved, before });
  }
  if (changes.size === 0) return undefined;
  return { computation, readers, changes, timeZone: settings.timeZone, stored: await TableReader.of(work, table) };
}
