import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { startDev } from "../local/command.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/** `alluvium dev` in a folder with `files`, and Chromium at its page. The test fails on any error in the page. */
export async function openConsole(files = {}, hash = "") {
  const folder = temporaryFolder();
  const write = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const [dev, browser] = await Promise.all([startDev(folder), chromium.launch({ executablePath, args: QUIET })]);
  const page = await browser.newPage({ viewport: { width: 1280, height: 760 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(60_000);
  onTestFinished(async () => {
    await browser.close();
    expect(errors).toEqual([]);
  });
  await page.goto(`${dev.url}/${hash}`);
  return {
    ...dev,
    folder,
    page,
    write,
    land: (key, content) => write(`data/landing/${key}`, content),
    sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    grid: (name) => page.getByRole("region", { name, exact: true }),
    button: (name) => page.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("main").getByRole("link", { name, exact: true }),
    confirm: (name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
  };
}
