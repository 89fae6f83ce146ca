/** npm run simulate -- [--from SEED] [--seeds COUNT] [--trace] [--real-engine] */

import { parseArgs } from "node:util";
import { simulate } from "./simulate.ts";

const { values } = parseArgs({
  options: {
    from: { type: "string", default: "0" },
    seeds: { type: "string", default: "10000" },
    trace: { type: "boolean" },
    "real-engine": { type: "boolean" },
  },
});
const { results, counts, failure } = await simulate({
  from: Number(values.from),
  seeds: Number(values.seeds),
  trace: values.trace,
  realEngine: values["real-engine"],
  onSeed: (done) => done % 250 === 0 && console.error(`${done} seeds`),
});
for (const { trace } of results) if (trace) console.log(trace);
console.log(Object.fromEntries(Object.entries(counts).sort()));
console.log(failure ?? `${results.length} seeds, no violation.`);
process.exitCode = failure ? 1 : 0;
