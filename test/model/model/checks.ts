/** What a table's check makes of a file or a delivery. settings.ts spells each check for the product. */

import { entryOf } from "../settings.ts";
import { groupBy, minus } from "./rows.ts";

export const [MAX_FILE_ROWS, MAX_TABLE_ROWS] = [3, 5];

const pairOf = ({ v, seq }) => (seq === null || seq === undefined ? undefined : `${v} ${seq}`);
const present = (rows, { history }) => rows.filter((row) => !history || (row._valid_to ?? null) === null);
const isIncoming = ({ erased }, line) => line.is === "row" && !line.deletes && !erased.includes(line.id);
const incomingOf = (table, { parts }) => parts.flatMap(({ lines }) => lines).filter((line) => isIncoming(table, line));

export const withSetAside = (entry, failing) => ({
  ...entry,
  parts: entry.parts.map((part) => ({
    ...part,
    lines: part.lines.map((line) => (failing.includes(line) ? { ...line, is: "bad", isSetAside: true } : line)),
  })),
});

/** The pairs that several rows would have, of those that `brought` has, or that more rows have than before. */
function repeatedPairs(table, after, brought, takesBack) {
  const [was, willBe] = [table.rows, after].map((rows) => present(rows, table.settings).filter(pairOf));
  const pairs = [...brought, ...(takesBack ? minus(willBe, was, pairOf) : [])].map(pairOf);
  return [...groupBy(willBe, pairOf)].filter(([pair, rows]) => rows.length > 1 && pairs.includes(pair));
}

/** For a change that no file enters. */
export function failsWith(table, after) {
  const { check, onFail } = table.settings;
  if (onFail === "warn") return false;
  return check === "small"
    ? after.length > MAX_TABLE_ROWS
    : check === "once" && repeatedPairs(table, after, [], true).length > 0;
}

/** The lines that fail, or `true` if the entry fails as a whole. `planOf` gives what an entry does to the table. */
function failing(table, entry, planOf, among) {
  const { check, keys } = table.settings;
  const incoming = incomingOf(table, entry).filter((line) => among?.includes(line) ?? true);
  if (check === "known") return incoming.filter(({ values: { seq } }) => seq > table.lake.known);
  const files = entry.parts.map(({ file }) => file);
  if (check === "few") return !among && files.flatMap(({ rows }) => rows).length > MAX_FILE_ROWS ? true : [];
  if (check === "shape")
    return !among && files.some(({ columns, rows }) => rows.length > 0 && !columns.includes("qty")) ? true : [];
  const { rows, takesBack } = planOf(entry);
  if (!rows) return [];
  if (check === "small") return rows.length > MAX_TABLE_ROWS ? true : [];

  const repeated = repeatedPairs(
    table,
    rows,
    incoming.map(({ values }) => values),
    takesBack,
  );
  if (keys) return repeated.length > 0 ? true : [];
  const later = repeated.flatMap(([pair, all]) => {
    const own = incoming.filter(({ values }) => pairOf(values) === pair);
    return own.slice(all.length > own.length ? 0 : 1);
  });
  return later.length === 0 && repeated.length > 0 ? true : later;
}

/** The entry as it loads, or undefined if the check rejects it. A replay judges only the lines `among`. */
export function checked(table, entry, planOf, among) {
  const { check, onFail, mode, quarantine } = table.settings;
  const isWaived = entry.parts.some(({ file }) => table.waived.includes(`${file.at} ${check}`));
  const found = !check || onFail === "warn" || isWaived ? [] : failing(table, entry, planOf, among);
  if (found.length === 0) return entry;
  table.guards = [...table.guards, `a failure of ${check}`];
  if (found === true || (onFail !== "quarantine" && !among)) return undefined;
  const rest = withSetAside(entry, found);
  const share = among ? undefined : (quarantine ?? (mode.startsWith("overwrite") ? 0.5 : undefined));
  const isPastShare = ({ lines }, at) =>
    lines.some((line, number) => line !== entry.parts[at].lines[number]) &&
    lines.filter(({ is }) => is === "bad").length > lines.length * share;
  if (rest.parts.some(isPastShare)) return undefined;
  table.guards = [...table.guards, "rows that fail a check"];
  return checked(table, rest, planOf, among);
}

const rowSettings = (settings) => {
  const { checks, properties, lineage, onDelete, readers, ...rest } = entryOf(settings);
  return JSON.stringify(rest);
};
const checkOf = (settings) => JSON.stringify(entryOf(settings).checks);

/** Whether a rebuild keeps the verdicts that the files have had. */
export function keepsVerdicts({ ledger, settings }) {
  return ledger.every(({ settings: first, parts }) =>
    parts.every(({ replayedUnder = [], lines, hasLists }) =>
      [first, ...replayedUnder].every(
        (each) =>
          rowSettings(each) === rowSettings(settings) &&
          (checkOf(each) === checkOf(settings) || !(hasLists || lines.some(({ isSetAside }) => isSetAside))),
      ),
    ),
  );
}

export const hasPassed = ({ settings, parts }, today) =>
  [settings, ...parts.flatMap(({ replayedUnder = [] }) => replayedUnder)].every(
    (each) => checkOf(each) === checkOf(today),
  );
