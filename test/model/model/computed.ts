/** Law 3: what each computed table of settings.ts must hold, given the model of its source and the rows that it has. */

import { groupBy, pick, textOf } from "./rows.ts";

const SELECTED = ["id", "v", "seq", "qty", "day"];

const byId = (rows) => [...groupBy(rows, ({ id }) => id).values()];
const byOrder = (a, b) => a.$order.map((place, at) => place - b.$order[at]).find(Boolean) ?? 0;
const highest = (rows) => Math.max(...rows.map(({ seq }) => seq));

/** The one of `choices` that the table has, or else the last. */
const chosen = (choices, actual) =>
  choices.find((row) => actual.some((other) => textOf(other) === textOf(row))) ?? choices.at(-1);

/** A table with a sequence ignores its source's deletes, so it may keep any row that was not taken back. */
function eventsOf({ rows, had }, actual) {
  const [present, past] = [rows, had].map((some) => some.map((row) => pick(row, SELECTED)));
  const kept = actual.map((row) => textOf(pick(row, SELECTED)));
  return [...present, ...past.filter((row) => kept.includes(textOf(row)))];
}

export const DEFINITIONS = {
  copy: ({ rows }) => rows.filter(({ v }) => v !== "b"),

  clean: (source) => DEFINITIONS.copy(source),

  matched: ({ rows, lake }) => rows.filter(({ seq }) => !(seq > lake.known)),

  latest({ rows, ledger }, actual) {
    const isLog = ledger.every(({ settings }) => settings.mode === "append");
    const isOrdered = (own) => isLog && own.every((row) => row.$order && !row.$landed);
    return byId(rows).map((own) => (isOrdered(own) ? own.toSorted(byOrder).at(-1) : chosen(own, actual)));
  },

  newest: (source, actual) =>
    byId(eventsOf(source, actual)).map((own) =>
      chosen(
        own.filter(({ seq }) => seq === highest(own)),
        actual,
      ),
    ),

  states: (source, actual) =>
    byId(eventsOf(source, actual)).flatMap((own) => {
      const sequences = [...new Set(own.map(({ seq }) => seq))].sort((a, b) => a - b);
      return sequences.map((seq, at) => {
        const dated = (row) => ({ ...row, _valid_from: seq, _valid_to: sequences[at + 1] });
        return chosen(own.filter((row) => row.seq === seq).map(dated), actual);
      });
    }),

  totals: ({ rows }) =>
    byId(rows).map((own) => ({
      id: own[0].id,
      n: own.length,
      total: own.reduce((sum, { qty }) => (typeof qty === "number" ? sum + qty : sum), null),
    })),

  busy: ({ rows }) =>
    byId(rows)
      .filter((own) => own.length > 1)
      .map((own) => ({ id: own[0].id, n: new Set(own.map(({ v }) => v)).size, last: highest(own) })),

  paired: ({ rows }) =>
    byId(rows).flatMap((own) =>
      own.flatMap(({ id, v, seq }) =>
        own.filter((other) => seq < other.seq).map((other) => ({ id, v, seq: other.seq })),
      ),
    ),

  doubled: (source) => DEFINITIONS.copy(source).flatMap(({ id, v }) => [1, 2].map(() => ({ id, v }))),

  joined: ({ rows }) => byId(rows).map((own) => ({ id: own[0].id, n: own.length * 2 })),
};
