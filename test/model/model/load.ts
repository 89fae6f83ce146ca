/** What becomes of a landed file or a delivery. The model takes them one at a time, and so holds the product to law 4. */

import { checked, withSetAside } from "./checks.ts";
import { difference } from "./difference.ts";
import { apply, fits, identityOf, isBlank, replacesTable } from "./fold.ts";
import { clashes, codeTypeOf, isIgnored, readLines, rejections } from "./read.ts";
import { areSame, minus, pick, textOf } from "./rows.ts";
import { correct, filesIn, hasRows, inOrder, loadedStates, settle, Unspecified, withoutFiles } from "./table.ts";

export const readsWhole = (settings) => replacesTable(settings) || settings.mode === "overwrite-partitions";

export const isHeld = (table) => !fits(table, table.stored, table.settings);

export const hasOtherPartitions = ({ stored, settings, partitionBy }) =>
  Boolean(stored && settings.partitionBy) && settings.partitionBy !== partitionBy;

export function land(table, file) {
  if (isIgnored(file, table.settings)) return;
  table.states[file.at] = table.settings.delivery ? "waiting" : "pending";
  if (!table.settings.delivery) table.queue.push({ at: file.at, files: [file] });
}

/** `standing` are the files that the marker's folder has now. */
export function landMarker(table, at, standing, seen) {
  if (table.queue.length > 0) throw new Unspecified("a marker behind a delivery that is held");
  const whole = readsWhole(table.settings);
  const files = standing.filter((file) => {
    const state = table.states[file.at] ?? "waiting";
    if (isIgnored(file, table.settings) || state === "unloaded") return false;
    if (state === "undone") return whole || seen.reports[file.at]?.state !== "undone";
    return whole || state === "waiting" || state === "rejected";
  });
  if (files.length > 0) table.queue.push({ at, files });
}

/** Loads what is pending, for as long as the stored rows fit the settings. */
export function drain(table, seen) {
  table.queue = inOrder(table.queue);
  while (table.queue.length > 0 && !isHeld(table)) load(table, table.queue.shift(), seen);
  const counting = filesIn(table.ledger);
  table.queue = table.queue.filter((unit) => {
    if (table.settings.delivery) checkNotIgnored(table, unit);
    const fresh = unit.files.filter((file) => !counting.includes(file));
    const isRejected = fresh.some((file) => seen.reports[file.at]?.state === "rejected");
    // Refusing an upload of no bytes takes no look at the table, so it need not wait.
    const isRefusedUnread = unit.files.every((file) => file.isBlank && replacedBy(table, file).length > 0);
    if (
      isRejected &&
      (isRefusedUnread || hasOtherPartitions(table) || (unit.isRetry && isTooLate(table, unit).includes(true)))
    ) {
      reject(table, unit);
      return false;
    }
    for (const file of fresh)
      if (settle(table, file, table.settings.delivery ? ["pending", "waiting"] : ["pending"], seen) === "pending")
        table.mentions[file.at] = "rebuild";
    return true;
  });
}

function checkNotIgnored({ settings }, { files }) {
  if (files.some((file) => isIgnored(file, settings))) throw new Unspecified("a pending file that is now ignored");
}

export function load(table, unit, seen) {
  const { settings } = table;
  const reported = (file) => seen.reports[file.at]?.state;
  const counting = filesIn(table.ledger);
  const wasRejected = unit.files.some((file) => reported(file) === "rejected");
  const follow = (answers) => (answers.includes(wasRejected) ? wasRejected : answers[0]);
  checkNotIgnored(table, unit);
  if (
    table.stored &&
    table.deletes.length > 0 &&
    settings.sequence &&
    identityOf(table.stored) !== identityOf(settings)
  )
    throw new Unspecified("deletes that were remembered under another identity");

  const repeats = unit.files.filter((file) => {
    // An empty version has put no rows between two appends of the same ones.
    const isBetween = (each) => settings.mode !== "append" || each.rows.length > 0 || file.rows.length === 0;
    const last = counting.findLast((each) => each.name === file.name && isBetween(each));
    return !counting.includes(file) && last?.text === file.text;
  });
  const isDuplicate = (file) =>
    (settings.mode === "append" && !unit.hasCounted && file.rows.length > 0) || reported(file) === "duplicate";
  const claimed = repeats.filter(isDuplicate);
  const others = { ...unit, files: unit.files.filter((file) => !claimed.includes(file)) };
  const duplicates = claimed.length > 0 && mayBeDuplicates(table, unit, others) ? claimed : [];
  for (const file of duplicates) table.states[file.at] = "duplicate";
  const own = duplicates.length > 0 ? others : unit;
  if (own.files.length === 0) return;

  const { entry: whole, codeType, verdicts } = read(table, own);
  let entry = whole;
  if (unit.isRetry && follow(isTooLate(table, own))) {
    if (!verdicts.includes(true) && !isBlank(entry)) for (const file of own.files) table.mentions[file.at] = "rebuild";
    return reject(table, own);
  }
  if (verdicts.length > 1) table.hasDoubts = true;
  if (follow(verdicts)) return reject(table, own);
  const guard = guardAgainst(table, entry, unit, wasRejected);
  if (guard) {
    table.guards = [...table.guards, guard];
    return reject(table, own);
  }

  entry = unit.standing ? withVerdictOf(unit.standing, whole) : checked(table, whole, (each) => effectOf(table, each));
  if (!entry) {
    reject(table, own);
    if (settings.check === "known") table.awaiting = [...table.awaiting, ...own.files];
    return;
  }

  const { replaced, ledger, change } = plan(table, entry);
  if (change.mayRefuse && wasRejected) return reject(table, own);
  if (ledger.some(({ at, settings: theirs }) => at > entry.at && identityOf(theirs) !== identityOf(settings)))
    throw new Unspecified("a retry behind files of another identity");
  for (const old of table.ledger.filter(({ parts }) => replaced.includes(parts[0].file))) {
    table.shelved = { ...table.shelved, [old.at]: old };
    settle(table, old.parts[0].file, hasRows(old) ? ["replaced"] : ["replaced", "empty"], seen);
  }
  if (change.isPlain) Object.assign(table, change.state, { ledger, had: [...table.had, ...change.state.rows] });
  else correct(table, ledger, change, seen);
  for (const file of own.files) settle(table, file, loadedStates(file), seen);
  if (!hasRows(entry) && replaced.length === 0 && (!replacesTable(settings) || isBlank(entry) || !table.stored)) {
    if (!table.stored || identityOf(table.stored) !== identityOf(settings))
      throw new Unspecified("an empty file as the first of its identity");
    return;
  }
  table.isTraced = (table.isTraced || !table.stored) && settings.hasLineage && !settings.keys;
  table.hasOnlyAppended = (table.hasOnlyAppended || !table.stored) && settings.mode === "append";
  Object.assign(table, { stored: settings, partitionBy: entry.partitionBy, codeType, hasLoaded: true });
}

/** What a check sees of the table afterwards. An entry that takes no commit leaves it nothing to see. */
function effectOf(table, entry) {
  const { replaced, change } = plan(table, entry);
  if (!hasRows(entry) && replaced.length === 0 && (!replacesTable(table.settings) || isBlank(entry) || !table.stored))
    return {};
  if (change.outcomes.some((rows) => !areSame(rows, change.outcomes[0])))
    throw new Unspecified("a check of one of several right tables");
  return { rows: change.outcomes[0], takesBack: !change.isPlain };
}

function withVerdictOf({ parts }, entry) {
  const wasSetAside = (file, at) => parts.find((part) => part.file === file)?.lines[at].isSetAside;
  return withSetAside(
    entry,
    entry.parts.flatMap(({ file, lines }) => lines.filter((line, at) => line.is === "row" && wasSetAside(file, at))),
  );
}

/** Which of the defaults that guard a table's rows rejects a sound entry, if any does. */
function guardAgainst(table, entry, { hasCounted }, wasRejected) {
  const { settings, stored, rows } = table;
  if (isBlank(entry)) {
    const replaced = replacedBy(table, entry.parts[0].file);
    // Whether a version with no rows counts is left open.
    const takesOut = replaced.some((file) => file.rows.length > 0) || (replaced.length > 0 && wasRejected);
    return (takesOut || (stored && settings.mode === "snapshot")) && "no bytes";
  }
  if (settings.mode === "overwrite") return !hasRows(entry) && rows.length > 0 && !settings.mayEmpty && "no rows";
  const isChecked = settings.mode === "append" && !settings.onReplace && !settings.keepsBoth && !hasCounted;
  return isChecked && entry.parts.some((part) => repeatsLastVersion(table, part)) && "repeated rows";
}

/** Whether it has half or more of the rows that the last version of its key gave, in the columns that both have. */
function repeatsLastVersion({ ledger, erased }, part) {
  const last = ledger
    .flatMap(({ parts }) => parts)
    .findLast(({ file }) => file.name === part.file.name && file.rows.length > 0);
  const [before, after] = [last?.lines ?? [], part.lines].map((lines) =>
    lines.filter(({ is, id }) => is === "row" && !erased.includes(id)).map(({ values }) => values),
  );
  const shared = before.flatMap(Object.keys).filter((name) => after.some((row) => name in row));
  const left = minus(before, after, (row) => textOf(pick(row, shared)));
  return before.length > 0 && 2 * left.length <= before.length;
}

/** In a mode that replaces rows, the same bytes are a duplicate only if loading them would change nothing. */
function mayBeDuplicates(table, unit, others) {
  if (table.settings.mode === "append") return !unit.hasCounted || unit.hasOtherMode;
  const rowsWith = (some) => {
    const { entry, verdicts } = read(table, some);
    return some.files.length === 0 || !verdicts.includes(false) ? [table.rows] : plan(table, entry).change.outcomes;
  };
  return rowsWith(unit).some((rows) => areSame(rows, rowsWith(others)[0]));
}

/** The unit's entry for the ledger, and the acceptable answers to whether it is rejected. */
function read(table, { at, files }) {
  const { settings, erased } = table;
  const known = settings.codeIsText ? "string" : table.codeType;
  const codeType = known ?? files.map(codeTypeOf).find(Boolean);
  if (!known && new Set(files.map(codeTypeOf).filter(Boolean)).size > 1)
    throw new Unspecified("parts of a delivery that infer different types");
  const parts = files.map((file) => ({ file, lines: readLines(file, settings, codeType) }));
  const entry = { at, settings, parts, partitionBy: table.stored ? table.partitionBy : settings.partitionBy };

  // An erased row may be dropped before the checks or after them.
  const orErased = (lines, judge) => [
    ...judge(lines, settings),
    ...judge(
      lines.map((line) => (erased.includes(line.id) ? { is: "filtered" } : line)),
      settings,
    ),
    ...judge(
      lines.map((line) => (erased.includes(line.id) && line.is === "row" ? { is: "filtered" } : line)),
      settings,
    ),
  ];
  const checks = parts.map(({ lines }) => orErased(lines, rejections));
  const all = parts.flatMap(({ lines }) => lines);
  if (settings.mode === "snapshot") checks.push(orErased(all, clashes));
  if (settings.keys && new Set(files.map(({ columns }) => columns)).size > 1) checks.push([false, true]);
  if (hasOtherPartitions(table)) checks.push(hasRows(entry) ? [true] : [true, false]);
  const mayLoad = checks.every((answers) => answers.includes(false));
  const verdicts = [...(mayLoad ? [false] : []), ...(checks.flat().includes(true) ? [true] : [])];
  return { entry, codeType, verdicts };
}

/** A file at the ledger's end is applied to the table as it stands. Any other change of the ledger is a difference. */
function plan(table, entry) {
  const replaced = replacedBy(table, entry.parts[0].file);
  const ledger = inOrder([...withoutFiles(table.ledger, replaced), entry]);
  const state = apply(table, entry, table.erased);
  if (replaced.length === 0 && ledger.at(-1) === entry)
    return { replaced, ledger, change: { isPlain: true, state, outcomes: [state.rows] } };
  const change = difference(table, ledger);
  // The same bytes again take nothing back, so they may also load as a newer file does.
  const takesBack = replaced.some(({ text }) => text !== entry.parts[0].file.text);
  if (!takesBack && table.byHand && (replaced.length === 0 || table.settings.mode !== "append"))
    change.outcomes.push(state.rows);
  return { replaced, ledger, change: { ...change, takesBack } };
}

function replacedBy({ settings, ledger }, file) {
  const replaces = settings.onReplace && !replacesTable(settings);
  return replaces ? filesIn(ledger).filter(({ name }) => name === file.name) : [];
}

/** The acceptable answers to whether a retry is refused, because it would put old rows over new. */
function isTooLate(table, { at, files }) {
  const { settings } = table;
  const newer = table.ledger.filter((entry) => entry.at > at);
  if (newer.length === 0) return [false];
  if (settings.check && newer.every((entry) => identityOf(entry.settings) === identityOf(settings))) return [false];
  if (settings.mode === "append" || settings.sequence || settings.check)
    return newer.every((entry) => identityOf(entry.settings) === identityOf(settings)) ? [false] : [false, true];
  const mayLoad = settings.onReplace && filesIn(table.ledger).some(({ name }) => name === files[0].name);
  return mayLoad || (!newer.some(hasRows) && settings.mode !== "snapshot") ? [true, false] : [true];
}

function reject(table, { at, files }) {
  table.awaiting = table.awaiting.filter((file) => !files.includes(file));
  const counting = filesIn(table.ledger);
  for (const file of files.filter((file) => !counting.includes(file))) {
    table.states[file.at] = "rejected";
    table.rejectedIn[file.at] = { at, files };
  }
}
