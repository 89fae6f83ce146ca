import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseSettings } from "../../lib/service/settings/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

function blocks(page: string, language: string) {
  return [...readFileSync(page, "utf8").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(
    ([, code]) => code,
  );
}

test.each(["README.md", "docs/cli.md", "docs/undo.md"])(
  "the commands of %s run, and print what its comments say",
  (page) => {
    const script = blocks(page, "sh").join("");
    const prelude = `exec 2>&1; alluvium() { node "${resolve("dist/bin/alluvium.js")}" "$@"; }; npx() { "$@"; }\n`;
    const printed = execFileSync("bash", ["-ec", prelude + script], { cwd: temporaryFolder(), encoding: "utf8" });
    const promised = [...script.matchAll(/^# (.*)/gm)].map(([, line]) => line);
    expect(promised).not.toEqual([]);
    for (const line of promised) expect(printed).toContain(line);
  },
);

test("the README's program runs", () => {
  const folder = temporaryFolder();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(resolve("."), join(folder, "node_modules/alluvium"));
  symlinkSync(resolve("node_modules/apache-arrow"), join(folder, "node_modules/apache-arrow"));
  writeFileSync(join(folder, "main.mjs"), blocks("README.md", "ts").join(""));
  expect(execFileSync(process.execPath, ["main.mjs"], { cwd: folder, encoding: "utf8", env: { NO_COLOR: "1" } })).toBe(
    "/docs\n",
  );
});

test("every example of settings is valid", () => {
  const examples = PAGES.flatMap((page) => blocks(page, "yaml")).filter((text) => text.startsWith("tables:"));
  expect(examples.length).toBeGreaterThan(3);
  for (const text of examples) expect(parseSettings(parse(text), text).tables).not.toEqual({});
});

test("every link between pages leads somewhere", () => {
  const targets = PAGES.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(targets.filter((path) => !existsSync(path))).toEqual([]);
});
