/**
 * Plays random stories on the real service, and after each step holds the lake to four laws:
 *
 * 1. A table equals its ledger, less what was erased, plus changes made by hand. The reports show that ledger.
 * 2. An action touches only what it names.
 * 3. A computed table equals its definition.
 * 4. The route never shows: batching, tasks and kills change no result.
 *
 *   npm run stories -- [--from SEED] [--count N] [--processes N] [--keep-going] [--no-shrink] [--reached]
 *                      [--only land,compact] [--with KNOB] [--confined] [--replay FILE]
 *
 * `--only` drops the other kinds of step, and `--with` the stories that never set a knob.
 * `--confined` lets each operation start its own DuckDB, as in production.
 *
 *   draw.ts      a seed becomes a story          model/     what should happen; it imports nothing of the product
 *   settings.ts  knobs become alluvium.yaml      world/     the product, with stand-ins for AWS
 *   steps.ts     each step, for both sides       judge.ts   compares the two
 *   play.ts      one story                       run.ts     many stories, with worker.ts and shrink.ts
 *
 * A new setting takes a knob in settings.ts and draw.ts, and its meaning in model/. A new action takes an entry in
 * steps.ts and draw.ts. Add either to the list in stories.test.ts.
 */

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { drawStory } from "./draw.ts";
import { describeFailure, run } from "./run.ts";

const { values } = parseArgs({
  options: {
    from: { type: "string", default: "0" },
    count: { type: "string", default: "200" },
    processes: { type: "string", default: "1" },
    "keep-going": { type: "boolean" },
    "no-shrink": { type: "boolean" },
    reached: { type: "boolean" },
    only: { type: "string" },
    with: { type: "string" },
    confined: { type: "boolean" },
    replay: { type: "string" },
  },
});

const isWanted = (step) => values.only?.split(",").includes(step.do) ?? true;
const hasKnob = ({ t, steps }) =>
  !values.with || [t, ...steps.map(({ set }) => set)].some((each) => each?.[values.with]);
const stories = values.replay
  ? [JSON.parse(readFileSync(values.replay, "utf8"))].flat()
  : Array.from({ length: Number(values.count) }, (_, at) => drawStory(Number(values.from) + at));

const { played, seconds, reached, failures } = await run(
  stories.filter(hasKnob).map((story) => ({ ...story, steps: story.steps.filter(isWanted) })),
  {
    processes: Number(values.processes),
    keepGoing: values["keep-going"],
    shrinks: !values["no-shrink"] && !values.replay,
    confined: values.confined,
    onStory: ({ played, failures }) =>
      played % 100 === 0 && console.error(`${played} stories, ${failures.size} kinds of failure`),
  },
);
const kinds = [...failures.values()].sort((a, b) => b.seeds.length - a.seeds.length);
for (const kind of kinds) console.log(describeFailure(kind));
if (values.reached) console.log(Object.fromEntries(Object.entries(reached).sort()));
const failed = kinds.flatMap(({ seeds }) => seeds).length;
console.log(
  `${played} stories, ${(seconds / played).toFixed(2)} s of processor time each. ${failed} failed, in ${kinds.length} ways.`,
);
process.exitCode = failed > 0 ? 1 : 0;
