// Bundles the command, the library, the constructs and the Lambda handlers into dist/.
import { rm, writeFile } from "node:fs/promises";
import { type BuildOptions, build } from "esbuild";
import { HANDLER_NAMES } from "../lib/service/handlers.ts";

// Splitting keeps each import() lazy: a command loads only the code that it runs.
const common: BuildOptions = { bundle: true, splitting: true, format: "esm", platform: "node", logLevel: "warning" };

// Optional peers, which no function loads.
const OTHER_CLOUDS = ["@azure/*", "@google-cloud/*"];

await Promise.all(
  ["bin", "lib", "chunks", "console", "functions"].map((folder) =>
    rm(`dist/${folder}`, { recursive: true, force: true }),
  ),
);

await build({
  ...common,
  entryPoints: ["bin/alluvium.ts", "lib/index.ts", "lib/cdk/index.ts"],
  outdir: "dist",
  outbase: ".",
  chunkNames: "chunks/[name]-[hash]",
  target: "node20",
  packages: "external",
});

await build({
  entryPoints: ["main.ts", "style.css", "index.html"].map((file) => `lib/console/${file}`),
  outdir: "dist/console",
  bundle: true,
  format: "esm",
  mainFields: ["module", "main"],
  loader: { ".html": "copy" },
  logLevel: "warning",
});

const { metafile } = await build({
  ...common,
  metafile: true,
  mainFields: ["module", "main"],
  entryPoints: HANDLER_NAMES.map((name) => `functions/${name}.ts`),
  outdir: "dist/functions",
  chunkNames: "chunks/[name]-[hash]",
  // Lambda runs Node 24. The tests run these same files on the oldest Node that is supported.
  target: "node20",
  minifyWhitespace: true,
  // The construct adds these, with the engine for the architecture that it deploys.
  external: ["@duckdb/*", "parquet-wasm", "roaring-wasm", ...OTHER_CLOUDS],
  // Bundled CommonJS still calls require for Node's own modules.
  banner: {
    js: 'import { createRequire as bundleRequire } from "node:module"; const require = bundleRequire(import.meta.url);',
  },
});
await writeFile("dist/functions/package.json", JSON.stringify({ type: "module" }));

// esbuild turns an import() of CommonJS into a chunk with a default export alone, so its named exports are undefined.
const USED_BY_DEFAULT_EXPORT = /\/lz4js\//;
for (const { entryPoint = "" } of Object.values(metafile.outputs)) {
  if (metafile.inputs[entryPoint]?.format === "cjs" && !USED_BY_DEFAULT_EXPORT.test(entryPoint)) {
    throw new Error(
      `${entryPoint} is CommonJS and is loaded with import(). Use only its default export, and list it here.`,
    );
  }
}
