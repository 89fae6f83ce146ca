import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { allFinished, mapConcurrently } from "../lib/concurrently.ts";

test.each([
  ["allFinished", (slow, failing) => allFinished([slow(), (async () => failing())()])],
  ["mapConcurrently", (slow, failing) => mapConcurrently([slow, failing], 2, (work) => work())],
])("%s reports the first failure, once the other work has ended", async (_, run) => {
  let ended = false;
  const slow = async () => {
    await nextTurn();
    ended = true;
    throw new Error("second");
  };
  const failing = () => {
    throw new Error("first");
  };
  await expect(run(slow, failing)).rejects.toThrow("first");
  expect(ended).toBe(true);
});
