/** The actions that take loads back. Each that is a job returns whether the job should have succeeded. */

import { checked, failsWith, hasPassed, keepsVerdicts } from "./checks.ts";
import { difference } from "./difference.ts";
import { fold, identityOf, replacesTable } from "./fold.ts";
import { hasOtherPartitions, isHeld, load, readsWhole } from "./load.ts";
import { clashes, isIgnored, readLines } from "./read.ts";
import { areSame, textOf } from "./rows.ts";
import {
  correct,
  filesIn,
  inOrder,
  loadedStates,
  newTable,
  restorable,
  settle,
  takeRows,
  Unspecified,
  withoutFiles,
} from "./table.ts";

const areEqual = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The files and deliveries in which a key's last version was rejected. `files` are all that the table knows. */
function rejectedUnits(table, files) {
  const isLast = (file) => files.findLast(({ name }) => name === file.name) === file;
  const last = files.filter(
    (file) => table.states[file.at] === "rejected" && isLast(file) && !table.dismissed.includes(file),
  );
  const units = [...new Map(last.map(({ at }) => [table.rejectedIn[at].at, table.rejectedIn[at]])).values()];
  const isWhole = ({ at, files }) =>
    files.every((file) => last.includes(file) && table.rejectedIn[file.at].at === at && !file.isDeleted);
  if (table.settings.delivery && !units.every(isWhole)) throw new Unspecified("a rejected delivery that has changed");
  return units;
}

export function retryAwaiting(table, files) {
  if (table.awaiting.length === 0) return;
  if (table.settings.check !== "known") throw new Unspecified("a file that awaits the table of a check that has gone");
  retry(table, files, undefined, (unit) => unit.files.some((file) => table.awaiting.includes(file)));
}

export function retry(table, files, waived, isDue = () => true) {
  for (const unit of rejectedUnits(table, files).filter(isDue)) {
    table.waived = [...table.waived, ...unit.files.map(({ at }) => `${at} ${waived}`)];
    table.awaiting = table.awaiting.filter((file) => !unit.files.includes(file));
    table.queue.push({ ...unit, isRetry: true });
    for (const { at } of unit.files) table.states[at] = "pending";
  }
}

/** `refused` is whether the product refused, which it may in a few cases. */
export function unload(table, versions, refused, seen) {
  const counting = filesIn(table.ledger);
  const leaving = versions.filter((file) => counting.includes(file));
  const isLastToCount =
    leaving.length > 0 && counting.every((file) => file.name !== leaving[0].name || leaving.includes(file));
  const returning = Object.values(table.shelved).findLast(
    ({ at, parts: [{ file }] }) =>
      isLastToCount &&
      file.name === leaving[0].name &&
      ["replaced", "empty"].includes(table.states[at]) &&
      !leaving.includes(file) &&
      !versions.includes(file),
  );
  if (returning?.isStale) throw new Unspecified("a replaced version that returns after a rebuild under other settings");
  if (leaving.length > 0) {
    const ledger = inOrder([...withoutFiles(table.ledger, leaving), ...(returning ? [returning] : [])]);
    const change = difference(table, ledger);
    const failures = change.outcomes.map((rows) => failsWith(table, rows));
    if (failures.every(Boolean) || ((change.mayRefuse || failures.some(Boolean)) && refused)) return false;
    correct(table, ledger, change, seen);
  }
  if (returning) settle(table, returning.parts[0].file, loadedStates(returning.parts[0].file), seen);
  for (const file of versions) {
    const state = table.states[file.at];
    const mayStay = ["duplicate", "undone", "waiting", "pending"].includes(state);
    if (settle(table, file, mayStay ? [state, "unloaded"] : ["unloaded"], seen) !== "unloaded") continue;
    table.queue = table.queue
      .map((unit) => ({ ...unit, files: unit.files.filter((other) => other !== file) }))
      .filter(({ files }) => files.length > 0);
  }
  return true;
}

export function replay(table, seen) {
  const { settings } = table;
  const hasBadLines = table.ledger.some(({ parts }) => parts.some(({ lines }) => lines.some(({ is }) => is === "bad")));
  if (!hasBadLines) return isHeld(table) || !table.stored ? seen.succeeded : true;
  if (isHeld(table)) return false;
  if (hasOtherPartitions(table)) throw new Unspecified("a replay under new partitions");
  const fresh = [];
  const mendedLedger = table.ledger.map((entry) => ({
    ...entry,
    parts: entry.parts.map((part) => {
      const { file, lines } = part;
      if (!lines.some(({ is }) => is === "bad")) return part;
      if (identityOf(entry.settings) !== identityOf(settings)) throw new Unspecified("a replay under another identity");
      if (
        settings.mode === "merge" &&
        !settings.history &&
        entry.settings.select?.endsWith("ten") &&
        entry.settings.select !== settings.select
      )
        throw new Unspecified("a replayed row that lacks a column which its file's other rows have");
      const afresh = readLines(file, settings, table.codeType);
      const mended = lines.map((line, at) => (line.is === "bad" ? afresh[at] : line));
      if (!areEqual(clashes(mended, settings), clashes(lines, settings)))
        throw new Unspecified("a replayed row that ties with another of its file");
      fresh.push(...afresh.filter((_, at) => lines[at].is === "bad"));
      return { ...part, lines: mended };
    }),
  }));
  const ledger = withReplayChecked(table, mendedLedger, fresh);
  const change = difference(table, ledger);
  if (change.mayRefuse && !seen.succeeded) return false;
  correct(table, ledger, change, seen);
  return true;
}

/** The lines that are read afresh are judged file by file. A part notes the settings under which some of them left the quarantine. */
function withReplayChecked(table, mended, fresh) {
  const { check, keys, onFail } = table.settings;
  if (
    onFail !== "warn" &&
    fresh.some(({ is }) => is === "row") &&
    (check === "small" || (check === "once" && (keys || !table.hasOnlyAppended)))
  )
    throw new Unspecified("a replay that a check of the whole table may stop");
  let ledger = table.ledger;
  const replacing = (at, entry) => ledger.map((each, place) => (place === at ? entry : each));
  for (const [at, whole] of mended.entries()) {
    const planOf = (entry) => ({ rows: difference(table, replacing(at, entry)).outcomes[0] });
    const { parts } = checked(table, whole, planOf, fresh);
    const isBad = ({ is }) => is === "bad";
    const noted = parts.map((part, place) => {
      const before = table.ledger[at].parts[place];
      const hasLists = before.hasLists || before.lines.some(({ isSetAside }) => isSetAside);
      if (part.lines.filter(isBad).length === before.lines.filter(isBad).length) return before;
      return { ...part, hasLists, replayedUnder: [...(part.replayedUnder ?? []), table.settings] };
    });
    ledger = replacing(at, { ...whole, parts: noted });
  }
  return ledger;
}

/** One that `isConfined` reads the files again only for the text of a column. */
export function rebuild(table, files, force, seen, isConfined) {
  const { settings, ledger } = table;
  const isAsLoaded = settings.check && !table.byHand && keepsVerdicts(table);
  const counted = ledger.map((entry) => ({
    at: entry.at,
    files: filesIn([entry]),
    hasCounted: true,
    hasOtherMode: entry.settings.mode !== settings.mode,
    standing: (isConfined || (isAsLoaded && hasPassed(entry, settings))) && entry,
  }));
  // Under a check, rejected files are tried afterwards.
  const units = inOrder([...counted, ...(settings.check ? [] : rejectedUnits(table, files))]);
  const folders = units.map(({ files }) => files[0].name.split("/")[0]);
  const isRegrouped = ledger.some((entry) => readsWhole(entry.settings) !== readsWhole(settings));
  if (settings.delivery && isRegrouped && new Set(folders).size < folders.length)
    throw new Unspecified("a folder that was delivered twice, under another mode");

  const { erased, waived, lake } = table;
  const fresh = { ...newTable(table.name, settings, lake), erased, waived, states: { ...table.states } };
  // A refusal leaves the reports as they were, so they cannot say how the doubtful files would have ended.
  for (const unit of units) {
    const routed = unit.files.filter((file) => !isIgnored(file, settings));
    if (routed.length > 0) load(fresh, { ...unit, files: routed }, seen);
  }
  const lost = filesIn(ledger).filter((file) => isIgnored(file, settings) || fresh.states[file.at] === "rejected");
  const needed = filesIn(replacesTable(settings) && !settings.history ? ledger.slice(-1) : ledger);
  const losesRows =
    lost.some((file) => needed.includes(file) && file.rows.length > 0) ||
    (table.byHand && !areSame(table.rows, fold(ledger, table).rows));
  const mayRefuse = lost.length > 0 || table.byHand || fresh.hasDoubts;
  // Iceberg's metadata cannot follow a change of partitions.
  if (settings.iceberg && table.stored && settings.partitionBy !== table.partitionBy && !seen.succeeded) return false;
  if (!force && (losesRows || (mayRefuse && !seen.succeeded))) return false;
  if (settings.check && seen.succeeded)
    retry(table, files, undefined, (unit) => !unit.files.some((file) => isIgnored(file, settings)));
  for (const { at } of table.queue.flatMap((unit) => unit.files)) fresh.states[at] = table.states[at];
  if (!fresh.stored && !table.stored) return seen.succeeded;
  if (!fresh.stored && !areEqual(table.stored, settings))
    throw new Unspecified("a rebuild of no files under new settings");

  const shelved = Object.entries(table.shelved).map(([at, entry]) => [
    at,
    { ...entry, isStale: !areEqual(entry.settings, settings) || entry.parts[0].file.columns.includes("code") },
  ]);
  const { rows, had, ...rest } = restorable(fresh);
  takeRows(table, rows);
  Object.assign(table, rest, {
    stored: settings,
    partitionBy: settings.partitionBy,
    states: fresh.states,
    shelved: { ...Object.fromEntries(shelved), ...fresh.shelved },
    rejectedIn: { ...table.rejectedIn, ...fresh.rejectedIn },
    hasLoaded: true,
  });
  for (const { at, files } of units)
    for (const file of files.filter((file) => isIgnored(file, settings)))
      if (settle(table, file, ["unloaded", "rejected", "undone"], seen) === "rejected")
        table.rejectedIn[file.at] = { at, files };
  return true;
}

export function restore(table, mark, files, seen) {
  const emptied = filesIn(table.ledger.filter(({ settings }) => replacesTable(settings) || settings.onReplace));
  Object.assign(table, restorable(mark), { lags: true });
  const counting = filesIn(table.ledger);
  for (const file of files) {
    const then = mark.states[file.at];
    const now = table.states[file.at];
    const wasRejected = table.rejectedIn[file.at] ? ["rejected"] : [];
    if (counting.includes(file) || then === "replaced" || (then === "empty" && mark.shelved[file.at]))
      table.states[file.at] = then;
    else if (now === "pending" || now === "waiting") continue;
    else if (then === "rejected") settle(table, file, now === "unloaded" ? [then, now] : [then], seen);
    else if (then === "unloaded" || then === "undone" || then === "duplicate")
      settle(table, file, [then, "undone"], seen);
    else if (now === "rejected") settle(table, file, [now, "undone"], seen);
    else if (
      now === "loaded" ||
      now === "replaced" ||
      (now === "empty" && emptied.includes(file) && seen.reports[file.at]?.state !== now)
    )
      settle(table, file, ["undone", ...wasRejected], seen);
    else settle(table, file, [now, "undone", ...wasRejected], seen);
  }
}

export function erase(table, id) {
  const stays = (row) => row.id !== id;
  table.erased = [...table.erased, id];
  for (const name of ["rows", "deletes", "had"]) table[name] = table[name].filter(stays);
  table.marks = [];
}

export function changeByHand(table, verb, id) {
  const updated = (row) => ({ ...row, v: "h", $landed: row.$landed ?? textOf(row) });
  if (verb === "delete") table.rows = table.rows.filter((row) => row.id !== id);
  if (verb === "update") table.rows = table.rows.map((row) => (row.id === id ? updated(row) : row));
  table.hasUpdates ||= verb === "update";
  table.hasInserts ||= verb === "insert";
  if (verb === "insert") table.rows = [...table.rows, { id, v: "h", p: "x", seq: 1 }];
  table.had = [...table.had, ...table.rows];
  table.byHand = true;
}
