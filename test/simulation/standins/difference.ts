import { commitLoad } from "../../../lib/load/steps/commit-load.ts";
import { withTarget } from "../../../lib/load/undo/folds.ts";
import { readRows, replacing } from "../listed-rows.ts";

const rowsOf = async ({ log }, snapshot) =>
  readRows(log.store, [...(await (snapshot ?? (await log.snapshot())).files())]);

/** Each row of a table that is corrected here has an id of its own. */
export function applyDifference(request) {
  const plan = async (snapshot) => {
    await request.check(snapshot);
    const [stored, before, after] = [
      await rowsOf(request, snapshot),
      await rowsOf(request.before),
      await rowsOf(request.after),
    ];
    const without = (rows, others) => rows.filter(({ id }) => !others.some((other) => other.id === id));
    const rows = [...without(stored, without(before, after)), ...without(after, before)];
    return {
      next: "commit",
      kind: "correction",
      outcomes: [],
      change: await replacing(request.log.store, snapshot, rows),
    };
  };
  return withTarget(request, (target) => commitLoad({ ...request, ...target }, plan));
}
