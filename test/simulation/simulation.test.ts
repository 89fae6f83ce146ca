import { expect, test } from "vitest";
import { SAFEGUARDS } from "./safeguards.ts";
import { simulate } from "./simulate.ts";

const SLOW = { timeout: 600_000 };

/** A run in which one of these never happens proves less than it claims. */
const MUST_HAPPEN = [
  "crashBefore crashAfter lostReply resent late 409 503 ThrottlingException pause longPause expiredItems",
  "droppedMessages repeatedMessages loaded duplicate rejected fenced append merge maintained vacuumed cleanedFromLog",
  "conditionalPut lockOnly claimsFinishedByRival versionsRead unprocessed remembered quarantined copied job",
  "unloadSucceeded rebuildSucceeded restoreSucceeded tagSucceeded replaced unloaded undone",
].flatMap((line) => line.split(" "));

test("300 seeds of faults lose nothing and double nothing", SLOW, async () => {
  const { failure, counts } = await simulate({ seeds: 300 });
  expect(failure).toBeUndefined();
  expect(MUST_HAPPEN.filter((name) => !counts[name])).toEqual([]);
});

test("the same holds with the real engine", SLOW, async () => {
  const { failure, counts } = await simulate({ seeds: 16, realEngine: true });
  expect(failure).toBeUndefined();
  expect(
    ["loaded", "append", "merge", "vacuumed", "eraseSucceeded", "replaySucceeded", "unloadSucceeded"].filter(
      (name) => !counts[name],
    ),
  ).toEqual([]);
});

test("a seed replays exactly, whatever ran before it", SLOW, async () => {
  const digests = async (from, seeds) => (await simulate({ from, seeds })).results.map(({ digest }) => digest);
  const first = await digests(0, 12);
  expect(new Set(first).size).toBe(12);
  expect(await digests(4, 8)).toEqual(first.slice(4));
});

test.each(Object.keys(SAFEGUARDS))("it fails without %s", SLOW, async (name) => {
  const { failure = "No seed failed." } = await simulate({
    from: SAFEGUARDS[name].from,
    seeds: 2000,
    edit: SAFEGUARDS[name],
  });
  expect(failure).toMatch(SAFEGUARDS[name].shows);
  expect(failure).toMatch(/^Seed \d+: /);
});
