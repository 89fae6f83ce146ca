import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { DockerImage, FileSystem } from "aws-cdk-lib";
import { type Architecture, Code } from "aws-cdk-lib/aws-lambda";
import { AlluviumError } from "../errors.ts";
import { deployedSettingsText, type Settings } from "../service/settings/index.ts";

/** In the functions' folder. An environment variable holds 4 KB, and settings can be any size. */
export const SETTINGS_FILE = "settings.json";

/** Packages that cannot be bundled, because they load native code or WebAssembly, with the files that Node needs. */
const UNBUNDLED = {
  "@duckdb/node-bindings": ["package.json", "duckdb.js"],
  "detect-libc": ["package.json", "lib"],
  "parquet-wasm": ["package.json", "node"],
  "roaring-wasm": ["package.json", "index.js", "index.wasm"],
};

const require = createRequire(import.meta.url);

/** One asset for all the functions: the built handlers, the settings, and the engine for `architecture`. */
export function functionCode(settings: Settings, architecture: Architecture): Code {
  const manifest = require.resolve("alluvium/package.json");
  const bundles = join(dirname(manifest), "dist", "functions");
  if (!existsSync(bundles)) throw new AlluviumError("NOT_FOUND", `${bundles} is missing. Run "npm run build".`);
  const { dependencies } = JSON.parse(readFileSync(manifest, "utf8"));
  const engine = `@duckdb/node-bindings-linux-${architecture.name === "arm64" ? "arm64" : "x64"}`;

  const tryBundle = (output: string): boolean => {
    cpSync(bundles, output, { recursive: true });
    writeFileSync(join(output, SETTINGS_FILE), deployedSettingsText(settings));
    for (const [name, files] of Object.entries(UNBUNDLED)) {
      for (const file of files)
        copy(join(installedFolder(name) ?? name, file), join(output, "node_modules", name, file));
    }
    copyEngine(engine, dependencies["@duckdb/node-bindings"], join(output, "node_modules", engine));
    return true;
  };
  const inputs = JSON.stringify([FileSystem.fingerprint(bundles), settings, engine, dependencies]);
  return Code.fromAsset(bundles, {
    assetHash: createHash("sha256").update(inputs).digest("hex"),
    // CDK requires an image, and never pulls it when local bundling succeeds.
    bundling: { image: DockerImage.fromRegistry("scratch"), local: { tryBundle } },
  });
}

function copy(from: string, to: string): void {
  cpSync(from, to, { recursive: true, dereference: true });
}

function installedFolder(name: string): string | undefined {
  return require.resolve
    .paths(name)
    ?.map((modules) => join(modules, name))
    .find((folder) => existsSync(folder));
}

/** npm installs only this computer's engine, so any other is fetched. */
function copyEngine(name: string, version: string, target: string): void {
  const installed = installedFolder(name);
  if (installed && JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).version === version) {
    copy(installed, target);
    return;
  }
  const staging = mkdtempSync(join(tmpdir(), "alluvium-engine-"));
  try {
    writeFileSync(join(staging, "package.json"), JSON.stringify({ dependencies: { [name]: version } }));
    execSync("npm install --force --ignore-scripts --no-audit --no-fund --prefer-offline", {
      cwd: staging,
      stdio: "pipe",
    });
    copy(join(staging, "node_modules", name), target);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
