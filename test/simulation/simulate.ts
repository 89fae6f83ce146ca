/** Bundles the product with the simulation's clock, chance and DynamoDB client, and plays seeds in a child process. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";

const ROOT = resolve(import.meta.dirname, "../..");

const ALWAYS = {
  "node:crypto": "crypto",
  "node:timers/promises": "timers",
  "@aws-sdk/client-dynamodb": "dynamodb-sdk",
  "@aws-sdk/lib-dynamodb": "dynamodb-sdk",
};
const WITHOUT_ENGINE = {
  "lib/delta/engine/engine.ts": "engine",
  "lib/delta/data/rewrite.ts": "rewrite",
  "lib/load/steps/plan-load.ts": "plan",
  "lib/load/steps/keeps-rows.ts": "keeps-rows",
  "lib/load/steps/repeated-rows.ts": "resent",
  "lib/load/unpack/blank.ts": "resent",
  "lib/load/side-tables/side-table.ts": "side-table",
  "lib/load/table/rewrite-table.ts": "rewrite-table",
  "lib/load/undo/difference.ts": "difference",
  "lib/load/computed/refresh-rows.ts": "computed",
};
const SCRATCH_USERS =
  /^lib\/(service\/scratch|service\/ingest\/fetch-files|storage\/growing-file|load\/load-files)\.ts$/;

function standIns(realEngine) {
  const find = ({ path, importer, resolveDir }) => {
    const from = relative(ROOT, importer);
    // Only a real connection makes a client, and the simulation opens none.
    if (!from.startsWith("lib/") || from === "lib/delta/open-log.ts") return undefined;
    if (realEngine || ALWAYS[path]) return ALWAYS[path];
    if (path.startsWith("node:fs") && SCRATCH_USERS.test(from)) return "disk";
    return WITHOUT_ENGINE[relative(ROOT, resolve(resolveDir, path))];
  };
  const setup = ({ onResolve }) =>
    onResolve({ filter: /./ }, (request) => {
      const name = find(request);
      return name && { path: join(import.meta.dirname, "standins", `${name}.ts`) };
    });
  return { name: "stand-ins", setup };
}

function edited({ file, find, replace }) {
  const source = readFileSync(join(ROOT, file), "utf8");
  if (source.split(find).length !== 2) throw new Error(`${file} must have this exactly once: ${find}`);
  const contents = source.replace(find, replace);
  const setup = ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, ({ path }) => (path === join(ROOT, file) ? { contents, loader: "ts" } : undefined));
  return { name: "edit", setup };
}

/** Plays seeds until one fails. `edit` changes one product file in the bundle. */
export async function simulate({ from = 0, seeds, realEngine = false, trace = false, edit, onSeed }) {
  // The bundle must sit where its packages resolve.
  const cache = join(ROOT, "node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "simulation-"));
  try {
    const outfile = join(folder, "worker.mjs");
    await build({
      entryPoints: [join(import.meta.dirname, "worker.ts")],
      outfile,
      bundle: true,
      platform: "node",
      format: "esm",
      target: "node20",
      packages: "external",
      plugins: [standIns(realEngine), ...(edit ? [edited(edit)] : [])],
    });
    const child = spawn(process.execPath, [outfile, JSON.stringify({ from, seeds, realEngine, trace })], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const closed = once(child, "close");
    const results = [];
    for await (const line of createInterface({ input: child.stdout })) {
      results.push(JSON.parse(line));
      onSeed?.(results.length);
    }
    const [code] = await closed;
    const ended = code === 0 && results.length === seeds ? undefined : `The simulation exited with ${code}.`;
    const failed = results.find(({ violation }) => violation) ?? { seed: from + results.length, violation: ended };
    const replay = `npm run simulate -- --from ${failed.seed} --seeds 1 --trace${realEngine ? " --real-engine" : ""}`;
    const counts = {};
    for (const result of results)
      for (const [name, count] of Object.entries(result.counts)) counts[name] = (counts[name] ?? 0) + count;
    const failure = failed.violation && `Seed ${failed.seed}: ${failed.violation}\nReplay it with: ${replay}`;
    return { results, counts, failure };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
