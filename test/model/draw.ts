/**
 * Draws a story from a seed. A story is plain data:
 *
 *   { t: knobs, u: knobs of a second table fed by the same files, computed: [names], tasks, steps: [{ do, ... }] }
 *
 * The values are few, so that they collide. steps.ts skips a step that means nothing where it stands.
 */

import { COMPUTED, resolve } from "./settings.ts";

const NAMES = ["a", "b", "c", "d", "e"];
const WHERE = ["v <> 'c'", "id <> 2", "qty > 1"];
const SELECT = ["upper(v) AS v", "id * 10 AS ten"];

export function drawStory(seed) {
  const dice = diceOf(seed);
  const t = drawKnobs(dice);
  const story = { seed, t };
  if (dice.chance(0.1))
    story.u = { ...drawIdentity(dice), ...only(t, ["preset", "delivery", "quarantine", "onDelete"]) };
  if (dice.chance(0.3))
    story.computed = [
      ...new Set(dice.some(1, 2, () => dice.weighted({ ...weigh(COMPUTED, 3), latest: 6, joined: 2 }))),
    ];
  if (dice.chance(0.1)) story.tasks = true;
  if (seed % 4 === 3) story.cached = true;

  const plot = { dice, story, knobs: t, before: t, landed: [], faults: [], folders: 0, steps: [] };
  const length = dice.int(5, 9);
  while (plot.steps.length < length) {
    const step = DRAW[dice.weighted(oddsOfSteps(plot, length))](plot);
    if (story.u && UNDOS.includes(step.do) && dice.chance(0.2)) step.table = "u";
    if (!["change", "hand", "vacuum"].includes(step.do) && dice.chance(0.12))
      step.kill = dice.int(1, dice.pick([15, 40, step.do === "rebuild" || story.tasks ? 200 : 60]));
    if (["retry", "replay", "rebuild"].includes(step.do))
      plot.faults = plot.faults.filter((fault) => faultsUnder(plot.knobs).includes(fault));
    plot.steps.push(step);
  }
  return JSON.parse(JSON.stringify(withCheck({ ...story, steps: plot.steps }, diceOf(~seed))));
}

/** A check may come and go at any step, and the table that it refers to may grow. */
function withCheck(story, { chance, int, maybe, weighted }) {
  if (!chance(story.computed?.includes("matched") ? 0.8 : 0.35)) return story;
  const check = weighted({ once: 6, known: 7, few: 1.5, shape: 1, small: 1.5 });
  const onFail = weighted({ reject: 5, quarantine: 5, warn: 0.5 });
  const steps = [...story.steps];
  const insert = (step, first = 2) =>
    steps.splice(int(first, steps.length), 0, { ...step, kill: step.set ? undefined : maybe(0.12, int(1, 60)) });
  const isLate = chance(0.15);
  if (isLate || chance(0.1)) insert({ do: "change", set: { check: isLate ? check : null } }, 1);
  const refers = check === "known" || story.computed?.includes("matched");
  if (refers) insert({ do: "know", most: 6 });
  if (chance(0.2)) insert({ do: "dismiss" });
  if (chance(0.6)) insert({ do: onFail === "quarantine" ? "replay" : "retry", waive: maybe(0.5) }, 3);
  if (refers && chance(0.9)) steps.unshift({ do: "know", most: int(4, 5) });
  return { ...story, t: { ...story.t, check: isLate ? undefined : check, onFail }, steps };
}

const UNDOS = ["retry", "replay", "unload", "rebuild", "restore", "erase", "apply", "drop"];
const weigh = (object, weight) => Object.fromEntries(Object.keys(object).map((name) => [name, weight]));
const only = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));

function drawIdentity({ weighted, maybe }) {
  const mode = weighted({ append: 8, merge: 8, overwrite: 2, "overwrite-partitions": 2, snapshot: 3 });
  const isKeyed = mode === "merge" || mode === "snapshot";
  return {
    mode,
    keys: isKeyed ? maybe(0.15, ["id", "p"]) : undefined,
    sequence: mode === "merge" ? maybe(0.6) : undefined,
    history: isKeyed ? maybe(0.35) : undefined,
  };
}

function drawKnobs(dice) {
  const { maybe, pick } = dice;
  const preset = maybe(0.15, pick(["dms", "debezium"]));
  return {
    ...(preset ? { preset, sequence: maybe(0.5), history: maybe(0.3) } : drawIdentity(dice)),
    deletes: maybe(0.6),
    delivery: maybe(0.13),
    quarantine: maybe(0.45, pick([0.5, 1, 1])),
    onReplace: maybe(0.3),
    keepsBoth: maybe(0.2),
    mayEmpty: maybe(0.5),
    onDelete: maybe(0.2),
    lineage: maybe(0.15),
    where: maybe(0.12, pick(WHERE)),
    select: maybe(0.12, pick(SELECT)),
    monthFirst: maybe(0.15),
    partitionBy: maybe(0.2, "p"),
    columnMapping: maybe(0.15),
    deletionVectors: maybe(0.25),
    changeFeed: maybe(0.2),
    iceberg: maybe(0.08),
    constraint: maybe(0.15),
    // Only Spark reads every mix of the settings above.
    readers: maybe(0.25, pick([["spark"]])),
  };
}

/** The cells that make a row bad until a setting is changed. */
const faultsUnder = ({ nullValue, wide, monthFirst }) =>
  [nullValue === "none" ? "n/a" : "none", !wide && "3000000000", monthFirst && "25.03.2026"].filter(Boolean);

/** A story opens with loads, and a change of settings calls for an undo. */
function oddsOfSteps({ steps, knobs, landed, faults, story }, length) {
  if (steps.length === 0 || landed.length < 2) return { land: 1 };
  const last = steps.at(-1);
  const changed = steps.some((step) => step.do === "change");
  const isMended = faults.some((fault) => !faultsUnder(knobs).includes(fault));
  const mending = isMended ? 16 : faults.length > 0 ? 0.7 : 0;
  const eager = last.do === "change" || last.do === "hand" ? 2 : 1;
  return {
    land: last.set && ("mode" in last.set || "entry" in last.set || "history" in last.set) ? 30 : 4,
    landAgain: knobs.onReplace || knobs.mode === "overwrite" ? 7 : knobs.mode === "append" ? 5 : 3,
    remove: knobs.onDelete ? 5 : 0.2,
    change: steps.length === length - 1 ? 0 : last.do === "change" ? 2 : changed ? 6 : 16,
    retry: knobs.quarantine === 1 ? 0.2 : knobs.quarantine ? mending / 3 : mending,
    replay: knobs.quarantine ? mending : 0,
    unload: 3.5 * eager,
    rebuild: 2 * eager,
    restore: steps.length > 1 ? 2.5 : 0,
    apply: last.do === "change" ? 9 : changed ? 1.5 : 0.2,
    deploy: last.do === "change" ? 4 : 0.2,
    text: !changed && landed.some(({ rows }) => rows.some((row) => row.endsWith(",7"))) ? 30 : 0,
    refresh: story.computed ? 1.5 : 0,
    drop: 1,
    compact: 1,
    vacuum: 0.7,
    erase: 2,
    hand: 2.5,
  };
}

const DRAW = {
  land(plot) {
    const { dice, knobs, landed } = plot;
    const count = dice.pick([1, 1, 1, 1, 2, 2, 2, 3]);
    if (!knobs.delivery) {
      const unused = NAMES.filter((name) => !landed.some((file) => file.name === name));
      const files = [...unused, ...NAMES].slice(0, count).map((name) => drawFile(plot, name, drawColumns(dice)));
      return landing(plot, files);
    }
    const folder = `d${++plot.folders}`;
    const columns = drawColumns(dice);
    const files = NAMES.slice(0, Math.min(count, 2)).map((name) => drawFile(plot, `${folder}/${name}`, columns));
    return landing(plot, files, dice.maybe(0.9, folder));
  },
  landAgain(plot) {
    const { dice, knobs, landed } = plot;
    const old = dice.pick(landed);
    const folder = knobs.delivery && old.name.split("/")[0];
    if (folder && dice.chance(0.4)) return landing(plot, [], folder);
    const name = folder && dice.chance(0.4) ? `${folder}/c` : old.name;
    const fresh = drawFile(plot, name, old.columns.split(","));
    const versions = {
      same: old,
      fresh,
      grown: { ...fresh, rows: [...old.rows.slice(dice.int(0, 1)), fresh.rows[0]] },
      header: { ...old, name, rows: [], isBlank: undefined },
      blank: { ...old, name, rows: [], isBlank: true },
    };
    const odds = { same: 6, fresh: 6, grown: 5, header: knobs.mode === "overwrite" ? 16 : 2, blank: 2 };
    return landing(plot, [versions[dice.weighted(odds)]], folder);
  },
  remove: ({ dice, landed }) => ({ do: "remove", name: dice.pick(landed).name }),
  change(plot) {
    const set = drawChange(plot);
    plot.before = plot.knobs;
    plot.knobs = { ...plot.knobs, ...set };
    // JSON has no undefined.
    return { do: "change", set: Object.fromEntries(Object.entries(set).map(([name, to]) => [name, to ?? null])) };
  },
  retry: () => ({ do: "retry" }),
  replay: () => ({ do: "replay" }),
  unload({ dice, landed }) {
    const { name } = dice.pick(landed);
    const versions = landed.filter((file) => file.name === name).length;
    return { do: "unload", name, version: dice.maybe(versions > 1 ? 0.6 : 0.1, dice.pick([versions, versions, 1])) };
  },
  rebuild: ({ dice }) => ({ do: "rebuild", force: dice.maybe(0.4) }),
  restore: ({ dice }) => ({ do: "restore", back: dice.pick([1, 1, 2, 3]), by: dice.pick(["library", "api"]) }),
  apply: ({ dice }) => ({ do: "apply", rebuild: dice.maybe(0.6), force: dice.maybe(0.3) }),
  deploy: () => ({ do: "deploy" }),
  text: () => ({ do: "text" }),
  refresh: () => ({ do: "refresh" }),
  drop: () => ({ do: "drop" }),
  compact: () => ({ do: "compact" }),
  vacuum: () => ({ do: "vacuum" }),
  erase: ({ dice }) => ({ do: "erase", id: dice.int(1, 4), by: dice.pick(["id", "who"]), landed: dice.maybe(0.5) }),
  hand: ({ dice }) => ({ do: "hand", verb: dice.pick(["delete", "update", "insert"]), id: dice.int(1, 4) }),
};

function landing(plot, files, marker) {
  plot.landed.push(...files);
  plot.faults.push(...faultsUnder(plot.knobs).filter((cell) => files.some(({ rows }) => rows.join().includes(cell))));
  return { do: "land", files, marker };
}

function drawChange({ dice, knobs, before, faults }) {
  const has = (cell) => faults.includes(cell) && faultsUnder(knobs).includes(cell);
  const { mode } = resolve(knobs);
  const changes = {
    monthFirst: [has("25.03.2026") ? 20 : 4, { monthFirst: !knobs.monthFirst || undefined }],
    nullValue: [has("none") || has("n/a") ? 25 : 1, { nullValue: knobs.nullValue === "none" ? "n/a" : "none" }],
    wide: [knobs.wide ? 0 : has("3000000000") ? 25 : 0.5, { wide: true }],
    where: [2, { where: knobs.where ? undefined : dice.pick(WHERE) }],
    select: [2, { select: knobs.select ? undefined : dice.pick(SELECT) }],
    mode: [knobs.preset ? 0 : 4, drawIdentity(dice)],
    keys: [mode === "merge" || mode === "snapshot" ? 1 : 0, { mode, keys: knobs.keys ? undefined : ["id", "p"] }],
    sequence: [mode === "merge" ? 1 : 0, { mode, sequence: !knobs.sequence || undefined }],
    history: [mode === "merge" || mode === "snapshot" ? 1 : 0, { history: !knobs.history || undefined }],
    back: [before.mode === knobs.mode ? 0 : 4, only(before, ["mode", "keys", "sequence", "history"])],
    partitionBy: [1.5, { partitionBy: resolve(knobs).partitionBy === "p" ? "v" : "p" }],
    ignore: [1.2, { ignore: knobs.ignore ? undefined : dice.pick(["a", "b"]) }],
    constraint: [knobs.constraint ? 5 : 1.5, { constraint: !knobs.constraint || undefined }],
    changeFeed: [1, { changeFeed: !knobs.changeFeed || undefined }],
    keepsBoth: [mode === "append" ? 1.5 : 0, { keepsBoth: !knobs.keepsBoth || undefined }],
    mayEmpty: [mode === "overwrite" ? 3 : 0, { mayEmpty: !knobs.mayEmpty || undefined }],
    entry: [1.5, { entry: "removed" }],
  };
  const odds = Object.fromEntries(Object.entries(changes).map(([name, [weight]]) => [name, weight]));
  return changes[dice.weighted(odds)][1];
}

/** Drift: a file may lack a column, or bring `note` or `code`, whose types are inferred. */
function drawColumns({ chance, pick }) {
  const lacking = chance(0.1) && pick(["qty", "day"]);
  const columns = ["op", "id", "v", "p", "seq", "qty", "day"].filter((name) => name !== lacking);
  return chance(0.15) ? [...columns, pick(["note", "code"])] : columns;
}

function drawFile({ dice, knobs, story }, name, columns) {
  const { chance, int, pick, weighted } = dice;
  const { keys, sequence, preset } = resolve(knobs);
  const ids = [1, 2, 3, 4].map((id) => [dice.int(0, 99), id]).sort(([a], [b]) => a - b);
  const repeatsKeys = chance(!keys || sequence || preset ? 0.5 : 0.08);
  const faultAt = chance(knobs.quarantine ? 0.5 : 0.25) ? int(0, 1) : -1;
  const code = pick(["7", "7", "X1", "+7"]);
  const rows = Array.from({ length: int(faultAt + 1 || 1, 4) }, (_, at) => {
    const cells = {
      op: chance(0.2) ? "D" : "U",
      id: repeatsKeys ? int(1, 4) : ids[at][1],
      v: pick(["a", "a", "b", "c"]),
      p: pick(["x", "x", "y"]),
      seq: int(1, 6),
      qty: weighted({ 1: 6, 2: 6, "": 1, "n/a": 0.5 }),
      day: pick(["01.04.2026", "01.04.2026", "05.06.2026", "2026-02-03"]),
      note: pick(["m", "n"]),
      code,
    };
    const faults = [{ qty: "none" }, { qty: "none" }, { qty: "3000000000" }, { qty: "3000000000" }, { qty: "oops" }];
    // A row with no key would stop a keyed computed table.
    const gaps = story.computed || preset ? [] : [pick([{ id: "" }, { seq: "" }])];
    if (at === faultAt) Object.assign(cells, pick([...faults, { day: "25.03.2026" }, ...gaps]));
    return columns.map((column) => cells[column]).join();
  });
  if (chance(0.1)) rows.push(rows[0]);
  return { name, columns: columns.join(), rows, large: story.tasks && dice.maybe(0.5) };
}

function diceOf(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  // Mulberry32.
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
  const int = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    int,
    chance: (share) => next() < share,
    maybe: (share, value = true) => (next() < share ? value : undefined),
    pick: (values) => values[int(0, values.length - 1)],
    some: (least, most, draw) => Array.from({ length: int(least, most) }, draw),
    weighted(odds) {
      let left = next() * Object.values(odds).reduce((sum, weight) => sum + weight);
      return Object.keys(odds).find((name) => {
        left -= odds[name];
        return left < 0;
      });
    },
  };
}
