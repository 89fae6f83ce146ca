import { expect, test } from "vitest";
import { drawStory } from "./draw.ts";
import { FOUND } from "./found.ts";
import { describeFailure, run } from "./run.ts";
import { COMPUTED } from "./settings.ts";

const SEEDS = 200;

const named = (prefix, names, suffix = "") => names.split(", ").map((name) => `${prefix}${name}${suffix}`);

/** What some story must really have done. play.ts gives these names. */
const MUST_REACH = [
  ...named("", "land, remove, retry, replay, unload, rebuild, restore api, restore library", " changed rows"),
  ...named("erase ", "id, who, id landed, who landed", " changed rows"),
  ...named("hand ", "delete, update, insert", " changed rows"),
  ...named("", "compact, vacuum, rebuild refused, kills, tasks, cache hits"),
  ...named("", "apply, apply refused, apply changed rows, deploy, text, refresh, drop changed rows, drop refused"),
  ...named("file ", "loaded, rejected, pending, waiting, duplicate, replaced, unloaded, undone"),
  ...named("guard against ", "repeated rows, no rows, no bytes"),
  ...named("", "emptied by a header, with keepsBoth"),
  ...named("change of ", "monthFirst, nullValue, wide, where, select, mode, keys, sequence, history"),
  ...named("change of ", "partitionBy, ignore, constraint, changeFeed, entry"),
  ...named("with ", "append, overwrite, overwrite-partitions, merge, snapshot, dms, debezium"),
  ...named("with ", "sequence, deletes, history, delivery, quarantine, onReplace, onDelete, where, select, lineage"),
  ...named("with ", "partitionBy, columnMapping, deletionVectors, changeFeed, iceberg, readers, a second table"),
  ...named("guard against ", "a failure of once, a failure of known, a failure of few, rows that fail a check"),
  ...named("", "know changed rows, change of check, dismiss"),
  ...Object.keys(COMPUTED).map((name) => `with ${name}`),
];

test("random stories keep the four laws, and reach every step and setting", { timeout: 1_800_000 }, async () => {
  const { failures, reached } = await run(
    Array.from({ length: SEEDS }, (_, seed) => drawStory(seed)),
    { processes: 2 },
  );
  expect([...failures.values()].map(describeFailure).join("\n")).toBe("");
  expect(MUST_REACH.filter((name) => !reached[name])).toEqual([]);
  expect(reached["unload changed rows"]).toBeGreaterThan(SEEDS / 10);
  const cutShort = Object.entries(reached).filter(([name]) => name.startsWith("ended at"));
  expect(cutShort.reduce((sum, [, count]) => sum + count, 0)).toBeLessThan(SEEDS / 10);
});

test("the stories that once failed keep the laws", { timeout: 600_000 }, async () => {
  const { failures, reached } = await run(FOUND, { keepGoing: true, shrinks: false });
  expect([...failures.values()].map(describeFailure).join("\n")).toBe("");
  expect(Object.keys(reached).filter((name) => name.startsWith("ended at"))).toEqual([]);
});
