import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const run = (env, ...args) =>
  spawnSync(process.execPath, [resolve("dist/bin/alluvium.js"), ...args], {
    env: { ...process.env, ...env },
    encoding: "utf8",
  });

test("--help loads no package", () => {
  const { stderr } = run({ NODE_DEBUG: "module", XDG_CACHE_HOME: temporaryFolder() }, "--help");
  expect(stderr).toContain("load built-in module");
  expect(stderr).not.toMatch(/load "[^"]*node_modules/);
});

test("the command says the same with its code cache, with a damaged one, and with nowhere to keep one", () => {
  const folder = temporaryFolder();
  const help = (XDG_CACHE_HOME = folder) => run({ XDG_CACHE_HOME }, "--help").stdout;
  const first = help();
  const cache = join(folder, "alluvium", readdirSync(join(folder, "alluvium"))[0]);
  expect([first, help()]).toEqual([expect.stringContaining("append"), first]);
  const sound = readFileSync(cache);
  for (const damaged of ["", "damaged", sound.subarray(0, sound.length / 2)]) {
    writeFileSync(cache, damaged);
    expect(help()).toBe(first);
    expect(readFileSync(cache).length).toBeGreaterThan(sound.length / 2);
  }
  expect(help(cache)).toBe(first);
});
