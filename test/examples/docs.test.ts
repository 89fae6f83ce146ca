import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseSettings } from "../../lib/service/settings/index.ts";
import { GENERATED_PAGES } from "../../scripts/reference/pages.ts";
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

const GUIDES_THAT_RUN = [
  "tutorial",
  "ingest",
  "checks",
  "change-streams",
  "undo",
  "maintenance",
  "iceberg",
  "readers",
  "cli",
  "changing-settings",
  "environments",
];

test.each(["README.md", ...GUIDES_THAT_RUN.map((name) => `docs/${name}.md`)])(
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

test.each(Object.entries(GENERATED_PAGES))("%s is up to date with its schemas", (page, textOf) => {
  expect(readFileSync(page, "utf8"), "Run: npm run reference").toBe(textOf());
});

/** As GitHub makes them from the headings. */
function anchorsOf(page: string) {
  const prose = readFileSync(page, "utf8").replace(/^```.*?^```/gms, "");
  return [...prose.matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function linksOf(page: string) {
  return [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(
    ([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    }),
  );
}

test("every link leads to a file, and to a heading if it names one", () => {
  const isBroken = ({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
  expect(PAGES.flatMap(linksOf).filter(isBroken)).toEqual([]);
});

test("the index lists every page", () => {
  const listed = linksOf("docs/README.md").map(({ target }) => target);
  expect(PAGES.filter((page) => !page.endsWith("README.md") && !listed.includes(page))).toEqual([]);
});
