import { relative, resolve } from "node:path";
import type { BuildOptions, Plugin } from "esbuild";
import manifest from "../package.json" with { type: "json" };

/** Every write loads it, and loading its many files one by one slows a cold start. Packages that users lack are inlined too. */
const INLINED = ["@duckdb/node-api"];

const LOADER = resolve(import.meta.dirname, "../lib/load");

/**
 * esbuild makes a chunk for each set of lazy modules that share some code, and a cold start pays for every file. The loader
 * is running when it asks for a format or a mode, so this lets each of those import all of it, which keeps it in few chunks.
 */
const wholeLoader: Plugin = {
  name: "whole-loader",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^\./ }, ({ kind, importer, resolveDir, path }) =>
      kind === "dynamic-import" && importer.startsWith(LOADER)
        ? { path: relative(LOADER, resolve(resolveDir, path)), namespace: "lazy" }
        : undefined,
    );
    onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `import "./load-files.ts"; export * from ${JSON.stringify(`./${path}`)};`,
      resolveDir: LOADER,
    }));
  },
};

/** Splitting keeps each import() lazy: a command loads only the code that it runs. */
export const BUNDLE: BuildOptions = {
  bundle: true,
  splitting: true,
  plugins: [wholeLoader],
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

/** As the library is published. */
export const PUBLISHED: BuildOptions = {
  ...BUNDLE,
  external: Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
    (name) => !INLINED.includes(name),
  ),
};

/** The command shares no objects with its user's code, so these can be in its code cache. */
const INLINED_IN_COMMAND = ["zod", "yaml", "croner", "@opentelemetry/api"];

/** One script, as `bin/alluvium.ts` runs it: V8 caches no modules, and a cached script cannot call import(). */
export const COMMAND: BuildOptions = {
  ...BUNDLE,
  splitting: false,
  plugins: [],
  format: "cjs",
  banner: {},
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: "external",
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "bundleUrl" },
  external: PUBLISHED.external?.filter((name) => !INLINED_IN_COMMAND.includes(name)),
};
