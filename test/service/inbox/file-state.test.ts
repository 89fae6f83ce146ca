import { describe, expect, it } from "vitest";
import { newRecord } from "../../../lib/service/inbox/file-records.ts";
import { loadsOf, nextRecord } from "../../../lib/service/inbox/file-state.ts";

const PENDING = newRecord({ key: "t/a.csv", versionId: "1", etag: "e", size: 1, landedAt: 1 }, "t");
const DELIVERY = { id: "m", key: "t/_SUCCESS", landedAt: 2 };
const LOADS = [{ rank: 1, readings: ["r"] }];

const resultOf = (state) => ({ state, loads: state === "loaded" ? LOADS : undefined });
const settled = (state, version, more = {}) => ({
  type: "settled",
  generation: 0,
  batch: version,
  version,
  result: resultOf(state),
  ...more,
});
const corrected = (state, version) => ({ type: "corrected", batch: version, version, result: resultOf(state) });
const restored = (count, ...undone) => ({ type: "restored", count, undone });
const reopened = (delivery = undefined) => ({ type: "reopened", generation: 1, delivery });
const recordAfter = (events) => events.reduce((record, event) => nextRecord(record, event) ?? record, PENDING);

describe("a dismissal", () => {
  const dismissed = { type: "dismissed", generation: 0 };
  const rejected = settled("rejected", 1);
  it.each([
    ["of a rejected file stands", [rejected, dismissed], true],
    ["outlasts an erase of the file", [rejected, dismissed, corrected("rejected", 2)], true],
    ["of a loaded file does nothing", [settled("loaded", 1), dismissed], undefined],
    ["ends with a retry", [rejected, dismissed, reopened(), settled("rejected", 2, { generation: 1 })], undefined],
    ["is not of a later try", [rejected, reopened(), settled("rejected", 2, { generation: 1 }), dismissed], undefined],
    ["ends with an unload", [rejected, dismissed, corrected("unloaded", 2)], undefined],
  ])("%s", (_, events, expected) => {
    expect(recordAfter(events).isDismissed).toBe(expected);
  });
});

describe.each([
  ["a load", [settled("loaded", 1)], "loaded", 1],
  ["a rejection", [settled("rejected", 1)], "rejected"],
  ["a retry", [settled("rejected", 1), reopened()], "pending"],
  ["a retry that loads", [settled("rejected", 1), reopened(), settled("loaded", 2, { generation: 1 })], "loaded", 2],
  ["a retry of a loaded file", [settled("loaded", 1), reopened()], "loaded", 1],
  ["a late batch from before a retry", [settled("rejected", 1), reopened(), settled("loaded", 2)], "pending"],
  ["an unload", [settled("loaded", 1), corrected("unloaded", 2)], "unloaded"],
  [
    "an unload of a rejected file, and a retry",
    [settled("rejected", 1), corrected("unloaded", 2), reopened()],
    "unloaded",
  ],
  ["a rebuild", [settled("loaded", 1), corrected("loaded", 2)], "loaded", 1],
  [
    "a correction that an older one follows",
    [settled("loaded", 1), corrected("unloaded", 3), corrected("loaded", 2)],
    "unloaded",
  ],
  [
    "a replaced version's return",
    [settled("loaded", 1), corrected("replaced", 2), corrected("loaded", 3)],
    "loaded",
    3,
  ],
  ["a restore of its load", [settled("loaded", 1), restored(1, 1)], "undone"],
  ["a restore of its unload", [settled("loaded", 1), corrected("unloaded", 2), restored(1, 2)], "loaded", 1],
  ["a restore of that restore", [settled("loaded", 1), restored(1, 1), restored(2)], "loaded", 1],
  [
    "a restore of the rebuild that loaded it",
    [settled("rejected", 1), corrected("loaded", 2), restored(1, 2)],
    "rejected",
  ],
  ["a retry of an undone file", [settled("loaded", 1), restored(1, 1), reopened()], "undone"],
  ["an undone part's marker", [settled("loaded", 1), restored(1, 1), reopened(DELIVERY)], "pending"],
  [
    "a rejected delivery that has a loaded part",
    [settled("loaded", 1), settled("rejected", 2, { delivery: DELIVERY })],
    "loaded",
    1,
  ],
])("after %s", (_, events, state, version = undefined) => {
  it(`the file is ${state}, and counts only if loaded`, () => {
    const record = recordAfter(events);
    expect([record.state, record.version, loadsOf(record)]).toEqual([state, version, state === "loaded" ? LOADS : []]);
  });

  it("no event changes anything if it comes again", () => {
    const record = recordAfter(events);
    expect(events.map((event) => nextRecord(record, event))).toEqual(events.map(() => undefined));
  });
});
