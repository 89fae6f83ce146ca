/**
 * The model of one table that takes files: plain data, which load.ts and undo.ts change.
 *
 * Where several outcomes are right, the model takes the one that was `seen` in the product. If the product chose none of
 * them, the model takes the first, and the judge finds the mismatch.
 */

import { areSame, minus, textOf } from "./rows.ts";

/** Ends a story that has come to a place where nothing says what is right. */
export class Unspecified extends Error {}

/** `lake` has what all tables share: the highest number that is known. */
export function newTable(name, settings, lake) {
  return {
    name,
    settings,
    /** The settings of its last load or rebuild. Undefined until the table exists. */
    stored: undefined,
    /** Whether a commit of another kind may have stored other settings since. */
    mayHaveStoredOthers: false,
    partitionBy: undefined,
    codeType: undefined,
    ledger: [],
    rows: [],
    deletes: [],
    /** Each file's state, by the time at which it landed. */
    states: {},
    /** The ledger's entry of each replaced file. */
    shelved: {},
    /** Whether every row that was loaded has its `_source_key`. */
    isTraced: false,
    /** Whether no load has replaced rows. Only then does lineage alone say what an unload takes. */
    hasOnlyAppended: false,
    byHand: false,
    /** The rows that it has had and not taken back, which a computed table with a sequence may keep. */
    had: [],

    // A restore leaves the rest as it is.
    erased: [],
    lake,
    /** Each as the time at which a file landed, and a check. */
    waived: [],
    /** The files that were last rejected for numbers that are not known. */
    awaiting: [],
    dismissed: [],
    /** Files and deliveries that are pending: { at, files, isRetry }. */
    queue: [],
    /** The file or delivery in which each file was last rejected. */
    rejectedIn: {},
    /** What the last step must have put in each file's reason. */
    mentions: {},
    /** The guards that have rejected a file. */
    guards: [],
    /** What it was at each version that a step ended on. */
    marks: [],
    /** Whether its side tables have yet to follow a restore. */
    lags: false,
  };
}

const RESTORED =
  "stored mayHaveStoredOthers partitionBy codeType ledger rows deletes shelved isTraced hasOnlyAppended byHand had";

export const restorable = (table) => Object.fromEntries(RESTORED.split(" ").map((name) => [name, table[name]]));

export const filesIn = (ledger) => ledger.flatMap(({ parts }) => parts.map(({ file }) => file));

export const inOrder = (entries) => entries.toSorted((a, b) => a.at - b.at);

export const hasRows = ({ parts }) => parts.some(({ lines }) => lines.length > 0);

/** Gives a file the first of these states, or another of them if that was reported. */
export function settle(table, file, states, seen) {
  const reported = seen.reports[file.at]?.state;
  table.states[file.at] = states.includes(reported) ? reported : states[0];
  return table.states[file.at];
}

export const loadedStates = (file) =>
  file.rows.length === 0 ? ["empty", "loaded"] : file.isRedacted ? ["loaded", "empty"] : ["loaded"];

export function withoutFiles(ledger, files) {
  return ledger
    .map((entry) => ({ ...entry, parts: entry.parts.filter(({ file }) => !files.includes(file)) }))
    .filter(({ parts }) => parts.length > 0);
}

/** Takes a new ledger, with the outcome that was seen. */
export function correct(table, ledger, { outcomes, deletes, misfits, takesBack = true }, seen) {
  if (misfits) throw new Unspecified("a correction across a change of identity that the rows do not fit");
  const isSeen = (rows) => areSame(rows, seen.rows, ({ _source_key, ...row }) => textOf(row));
  const { had } = table;
  takeRows(table, outcomes.find(isSeen) ?? outcomes[0]);
  // A retry or a replay takes no file out, so the rows that it supersedes were rightly there.
  if (!takesBack || filesIn(table.ledger).every((file) => filesIn(ledger).includes(file)))
    table.had = [...had, ...table.rows];
  Object.assign(table, { ledger, deletes });
}

/** Rows that a correction takes out should never have been there. */
export function takeRows(table, rows) {
  const lost = new Set(minus(table.rows, rows).map(textOf));
  table.had = [...table.had.filter((row) => !lost.has(textOf(row))), ...rows];
  table.rows = rows;
}
