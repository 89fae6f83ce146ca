/** The bundle's entry. It plays a range of seeds until one fails, and prints a line of JSON for each. */

import { createHash } from "node:crypto";
import { engineRows } from "./engine-rows.ts";
import { listedRows } from "./listed-rows.ts";
import { Scenario } from "./scenario.ts";
import { UndoScenario } from "./undo-scenario.ts";
import { Violation, World } from "./world.ts";

const { from, seeds, realEngine, trace } = JSON.parse(process.argv[2]);
const rows = realEngine ? engineRows : listedRows;
const print = (value) => new Promise((resolve) => process.stdout.write(`${JSON.stringify(value)}\n`, resolve));

// Loaded now, since a module that loads during a seed would take real time.
await import("../../lib/delta/log/write-checkpoint.ts");
await import("../../lib/delta/log/checkpoint.ts");
Date.now = () => World.current.now;
Math.random = () => World.current.random();
process.emitWarning = (text) => World.current.note(text);

for (let seed = from; seed < from + seeds; seed++) {
  const world = new World(seed, rows);
  const violation = await new (seed % 4 === 3 ? UndoScenario : Scenario)(world, rows)
    .play()
    .catch((e) => (e instanceof Violation ? e.message : e.stack));
  rows.clean();
  const story = world.trace.join("\n");
  const digest = createHash("sha256").update(story).digest("hex");
  await print({ seed, violation, digest, counts: world.counts, trace: trace ? story : undefined });
  if (violation) break;
}
// The engines of killed hosts are still open.
process.exit();
