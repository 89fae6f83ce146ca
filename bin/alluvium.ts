#!/usr/bin/env node
/**
 * Runs the command's bundle with V8's code cache, since compiling is most of a short command's time. A cache fits one
 * version of V8 and holds the functions that have run, so each subcommand makes its own on first use.
 */

import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";

/** The build defines it. V8 checks only the length of the source. */
declare const BUNDLE_DIGEST: string;

const KEPT_MS = 30 * 86_400_000;

const filename = join(import.meta.dirname, "command.js");
const subcommand = /^[a-z-]{1,20}$/.exec(process.argv[2] ?? "")?.[0] ?? "other";
const name = [BUNDLE_DIGEST, process.version, process.arch, subcommand].join("_");
const folder = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "alluvium");

/** Without a cache, as under a read-only home, the command only starts more slowly. */
function ifPossible<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function save(script: Script): void {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  const draft = join(folder(), `${name}.${process.pid}`);
  writeFileSync(draft, script.createCachedData(), { flush: true });
  renameSync(draft, join(folder(), name));
  for (const path of readdirSync(folder()).map((each) => join(folder(), each)))
    if (statSync(path).mtimeMs < Date.now() - KEPT_MS) rmSync(path);
}

const cachedData = ifPossible(() => readFileSync(join(folder(), name)));
const source = `(function (require, bundleUrl) {${readFileSync(filename, "utf8")}\n})`;
const script = new Script(source, { filename, cachedData });
// A run that fails may have stopped before its usual work.
if (!cachedData || script.cachedDataRejected) process.once("exit", (code) => code || ifPossible(() => save(script)));
script.runInThisContext()(createRequire(filename), pathToFileURL(filename).href);
