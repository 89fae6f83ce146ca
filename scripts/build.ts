// Bundles the command, the library, the constructs and the Lambda handlers into dist/.
import { createHash } from "node:crypto";
import { readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { HANDLER_NAMES } from "../lib/service/handlers.ts";
import { BUNDLE, COMMAND, PUBLISHED } from "./bundling.ts";

// Optional peers, which no function loads.
const OTHER_CLOUDS = ["@azure/*", "@google-cloud/*"];

await Promise.all(
  ["bin", "lib", "chunks", "console", "functions"].map((folder) =>
    rm(`dist/${folder}`, { recursive: true, force: true }),
  ),
);

await build({
  ...PUBLISHED,
  entryPoints: ["lib/index.ts", "lib/cdk/index.ts"],
  outdir: "dist",
  outbase: ".",
  chunkNames: "chunks/[name]-[hash]",
});

await build({ ...COMMAND, entryPoints: ["bin/command.ts"], outfile: "dist/bin/command.js" });
const digest = createHash("sha256")
  .update(await readFile("dist/bin/command.js"))
  .digest("hex")
  .slice(0, 16);
await build({
  entryPoints: ["bin/alluvium.ts"],
  outdir: "dist/bin",
  format: "cjs",
  define: { BUNDLE_DIGEST: JSON.stringify(digest), "import.meta.dirname": "__dirname" },
});
// Node starts sooner without its loader of modules.
await writeFile("dist/bin/package.json", JSON.stringify({ type: "commonjs" }));

await build({
  entryPoints: ["main.tsx", "style.css", "index.html"].map((file) => `lib/console/${file}`),
  outdir: "dist/console",
  bundle: true,
  format: "esm",
  mainFields: ["module", "main"],
  loader: { ".html": "copy" },
  logLevel: "warning",
});

const { metafile } = await build({
  ...BUNDLE,
  metafile: true,
  entryPoints: HANDLER_NAMES.map((name) => `functions/${name}.ts`),
  outdir: "dist/functions",
  chunkNames: "chunks/[name]-[hash]",
  minifyWhitespace: true,
  // The construct adds these, with the engine for the architecture that it deploys.
  external: ["@duckdb/node-bindings", "parquet-wasm", "roaring-wasm", ...OTHER_CLOUDS],
});
await writeFile("dist/functions/package.json", JSON.stringify({ type: "module" }));

// esbuild turns an import() of CommonJS into a chunk with a default export alone, so its named exports are undefined.
const USED_BY_DEFAULT_EXPORT = /\/(lz4js|xz-decompress|@duckdb\/node-api)\//;
for (const { entryPoint = "" } of Object.values(metafile.outputs)) {
  if (metafile.inputs[entryPoint]?.format === "cjs" && !USED_BY_DEFAULT_EXPORT.test(entryPoint)) {
    throw new Error(
      `${entryPoint} is CommonJS and is loaded with import(). Use only its default export, and list it here.`,
    );
  }
}
