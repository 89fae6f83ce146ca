import type { BuildOptions } from "esbuild";
import manifest from "../package.json" with { type: "json" };

/** Every write loads these, and loading their many files one by one took a quarter of a cold start. */
const INLINED = ["@duckdb/node-api", "lossless-json", "p-limit"];

/** Splitting keeps each import() lazy: a command loads only the code that it runs. */
export const BUNDLE: BuildOptions = {
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  mainFields: ["module", "main"],
  // Lambda runs Node 24. The tests run the same files on the oldest Node that is supported.
  target: "node20",
  logLevel: "warning",
  // Bundled CommonJS still calls require for what is left outside.
  banner: {
    js: 'import { createRequire as bundleRequire } from "node:module"; const require = bundleRequire(import.meta.url);',
  },
};

/** As the library and the command are published. */
export const PUBLISHED: BuildOptions = {
  ...BUNDLE,
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
    (name) => !INLINED.includes(name),
  ),
};
