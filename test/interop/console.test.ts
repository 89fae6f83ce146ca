import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { alluvium, startDev } from "../local/command.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const MARKUP = "<img src=x onerror=document.title=1>";

async function openPage() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: QUIET });
  onTestFinished(() => browser.close());
  return browser.newPage({ viewport: { width: 1280, height: 900 } });
}

async function shop() {
  const folder = temporaryFolder();
  cpSync("examples/orders", folder, { recursive: true });
  cpSync("alluvium.yaml", join(folder, "alluvium.yaml"));
  const [header, row] = readFileSync("examples/orders/monday.csv", "utf8").split("\n");
  writeFileSync(join(folder, "thursday.csv"), `${header}\n${row.replace(/\d+\.\d\d/, "12.345")}\n`);
  writeFileSync(join(folder, "notes.csv"), `id,${MARKUP.replaceAll(" ", "")}\n9007199254740993,${MARKUP}\n`);
  const dev = await startDev(folder);
  for (const files of [["monday.csv"], ["tuesday.json"], ["wednesday.parquet"], ["correction.csv", "thursday.csv"]]) {
    await alluvium(folder, "ingest", "orders", ...files, "--data", "data");
  }
  await alluvium(folder, "ingest", "notes", "notes.csv", "--data", "data");
  return { folder, url: dev.url };
}

test("the console shows a table, previews and exports a version, and retries a file, with nothing from outside", async () => {
  const [{ folder, url }, page] = await Promise.all([shop(), openPage()]);
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  const card = (name) => page.getByRole("region", { name, exact: true });

  await page.goto(url);
  await card("Rows").getByRole("cell", { name: MARKUP, exact: true }).waitFor();
  expect(await card("Rows").innerText()).toContain("9007199254740993");
  expect([await page.title(), await page.locator("img").count()]).toEqual(["Alluvium", 0]);

  await page.getByRole("link", { name: "orders" }).click();
  await card("Landed files").getByText('"12.345" is not exactly').waitFor();
  await card("Rows").getByRole("columnheader", { name: "amount" }).waitFor();
  expect(await card("Schema").innerText()).toContain("decimal(12,2)");
  expect(await card("History").getByRole("listitem").count()).toBe(4);
  expect(await card("File sizes").getByRole("meter").count()).toBe(7);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });

  await card("History").getByRole("button", { name: "v0" }).click();
  await expect.poll(() => card("Rows").getByRole("row").count(), { timeout: 30_000 }).toBe(4);
  await card("Rows").getByRole("button", { name: "Export" }).click();
  const [download] = await Promise.all([page.waitForEvent("download"), card("Rows").getByRole("link").click()]);
  expect(
    readFileSync(await download.path(), "utf8")
      .trim()
      .split("\n"),
  ).toHaveLength(4);

  const settings = join(folder, "alluvium.yaml");
  writeFileSync(settings, readFileSync(settings, "utf8").replace("decimal(12,2)", "decimal(13,3)"));
  await card("Landed files").getByRole("button", { name: "Retry" }).click();
  await card("Schema").getByText("decimal(13,3)").waitFor();
  await card("Landed files")
    .getByRole("row", { name: /thursday.csv loaded/ })
    .waitFor();
  expect([...origins]).toEqual([url]);

  const relay = spawn(process.execPath, ["dist/bin/alluvium.js", "console", "--api", url, "--port", "0"]);
  onTestFinished(() => void relay.kill("SIGKILL"));
  const [relayUrl] = await once(createInterface({ input: relay.stdout }), "line");
  origins.clear();
  await page.goto(`${relayUrl}/#notes`);
  await card("Rows").getByRole("cell", { name: MARKUP, exact: true }).waitFor();
  expect([...origins]).toEqual([relayUrl]);

  const stranger = createServer((_, response) => response.end("<p>Another site</p>")).listen(0, "127.0.0.1");
  onTestFinished(() => void stranger.close());
  await once(stranger, "listening");
  await page.goto(`http://127.0.0.1:${stranger.address().port}`);
  const [refused] = await Promise.all([
    page.waitForResponse(/operations/),
    page.evaluate(
      (api) =>
        fetch(`${api}/tables/notes/operations`, {
          method: "POST",
          mode: "no-cors",
          body: '{"type":"delete","where":"true"}',
        }).then(
          () => {},
          () => {},
        ),
      url,
    ),
  ]);
  expect(refused.status()).toBe(403);
});
