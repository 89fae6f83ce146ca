import { execFile } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { temporaryFolder } from "../storage/temporary-folder.ts";

test("cdk synth needs no network or Docker, and packs the engine within Lambda's limit", async () => {
  const out = temporaryFolder();
  // The bundles are built already, and other tests are running them.
  const args = [
    "node_modules/aws-cdk/bin/cdk",
    "synth",
    "--quiet",
    "--no-lookups",
    "--build",
    "node --version",
    "--output",
    out,
  ];
  await promisify(execFile)(process.execPath, args);
  const code = readdirSync(out)
    .map((name) => join(out, name))
    .find((asset) => existsSync(join(asset, "ingest.js")));
  const files = readdirSync(code, { recursive: true }).map((name) => name.replaceAll("\\", "/"));
  expect(files).toEqual(
    expect.arrayContaining(["settings.json", "node_modules/@duckdb/node-bindings-linux-x64/libduckdb.so"]),
  );
  expect(files.reduce((sum, name) => sum + statSync(join(code, name)).size, 0)).toBeLessThan(250 * 2 ** 20);
});
