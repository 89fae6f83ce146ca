import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../lib/service/settings/index.ts";
import { alluvium } from "../local/command.ts";
import { openConsole } from "./browser.ts";

const MARKUP = "<img src=x onerror=document.title=1>";
const LANDING = "data/landing";
const ids = (from, to) => `id\n${Array.from({ length: to - from }, (_, at) => from + at).join("\n")}\n`;
const yaml = (tables) => JSON.stringify({ tables });
const eventually = (read) => expect.poll(read, { timeout: 60_000 });

async function downloaded({ page, button }) {
  await button("Export").click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download" }).click(),
  ]);
  return readFileSync(await download.path(), "utf8");
}

test("an empty lake says where to put a file, follows the settings' file, and keeps itself up to date", async () => {
  const { page, folder, land, write, sees, grid, link, button, stop } = await openConsole();
  await sees(join(folder, LANDING));
  land("sales/a.csv", "id,day\n1,2026-01-01\n");
  await link("sales").click();
  await sees("1 row ·");
  land("sales/b.csv", "id,day\n2,01.04.2026\n");
  await link("See the rejected files").click();
  await sees("Set csv.dateFormat");

  write("alluvium.yaml", yaml({ people: { mode: "merge", kyes: ["id"] } }));
  await sees("kyes: Unknown key");
  land("people/a.csv", "id,name\n1,Ann\n");
  land("people/b.csv", "id,name\n1,Anne\n");
  await page.getByRole("link", { name: "people Held" }).waitFor();
  write(
    "alluvium.yaml",
    yaml({ people: { mode: "merge", keys: ["id"] }, sales: { csv: { dateFormat: "dd.MM.yyyy" } } }),
  );
  await button("Retry").click();
  await sees("2 rows ·");
  expect(page.url()).toContain("state=rejected");
  await page.getByRole("link", { name: "people" }).click();
  await grid("Rows").getByRole("cell", { name: "Anne" }).waitFor();
  expect(await grid("Rows").getByRole("row").count()).toBe(2);

  await page.evaluate(() => location.assign("#nothing"));
  await link("See all tables").click();
  await stop("SIGTERM");
  await sees("The service does not answer");
  expect(await grid("Tables").getByRole("link").allInnerTexts()).toEqual(["people", "sales"]);
});

test("values are exact and distinct, rows come in pages, and an export is of what is in view", async () => {
  const values = ["a   b ", "a\nb", "", "null", null, "word ".repeat(1200), MARKUP, "+44 20 7946"];
  const lines = values.map((text) => `{"text":${JSON.stringify(text)},"2025":9007199254740993}\n`).join("");
  const console = await openConsole({ [`${LANDING}/odd/a.jsonl`]: lines, [`${LANDING}/t/a.csv`]: ids(0, 100) }, "#odd");
  const { page, land, sees, grid, link, button } = console;
  await sees("Showing rows 1 to 8 of 8");
  expect(await grid("Rows").getByRole("columnheader").allTextContents()).toEqual(["text string", "2025 bigint"]);
  const cells = grid("Rows").locator("td:first-child");
  expect((await cells.allInnerTexts()).toSpliced(5, 1)).toEqual([
    "a   b ",
    "a\nb",
    "empty",
    "null",
    "null",
    MARKUP,
    "+44 20 7946",
  ]);
  expect(await cells.locator(".absent").allInnerTexts()).toEqual(["empty", "null"]);
  await page.getByText("6,000 characters").click();
  expect(await cells.locator("details > .value").innerText()).toBe(values[5]);
  await sees("9007199254740993");
  expect([await page.title(), await page.locator("img").count()]).toEqual(["odd · Alluvium", 0]);

  expect(await downloaded(console)).toContain("'+44 20 7946");
  await sees("An apostrophe was put before 1 cell");
  await page.getByLabel("Guard against").uncheck();
  await page.getByRole("link", { name: "Download" }).waitFor({ state: "detached" });
  expect(await downloaded(console)).toContain("\n+44 20 7946");

  land("t/b.csv", ids(100, 120));
  await page.getByRole("link", { name: "t", exact: true }).click();
  for (const range of ["1 to 50", "51 to 100"]) {
    await sees(`Showing rows ${range} of 120`);
    await button("Next").press("Enter");
  }
  await sees("Showing rows 101 to 120 of 120");
  await link("History").click();
  await sees("20 rows written");
  await link("Version 0").click();
  await sees("This is version 0, and the newest is 1");
  expect(page.url()).toContain("#t/rows?version=0");
  expect(await downloaded(console)).toBe(ids(0, 100));
  await link("Show the newest").click();
  await page.getByRole("link", { name: "Download" }).waitFor({ state: "detached" });
});

test("trouble among 60 tables is seen at once, one of 600 files is found, and a phone shows the reason", async () => {
  const long = `${"long".repeat(50)}.csv`;
  const files = Array.from({ length: 600 }, (_, at) => [`${LANDING}/t59/part-${at}.csv`, ids(at, at + 1)]);
  const tables = Object.fromEntries(Array.from({ length: 60 }, (_, at) => [`t${at}`, { columns: { id: "int" } }]));
  const { page, land, sees, grid, link, button } = await openConsole({
    ...Object.fromEntries(files),
    [`${LANDING}/t58/${long}`]: "id\nx\n",
    "alluvium.yaml": yaml(tables),
  });
  await eventually(() => grid("Tables").getByRole("row").nth(1).innerText()).toMatch(/^t58\s+1 rejected/);
  await link("t59").click();
  await sees("600 rows ·");
  expect((await page.getByRole("heading", { name: "t59" }).boundingBox()).y).toBeGreaterThan(0);
  await link("Files").click();
  await sees("Showing files 1 to 50, and more");
  await button("Next").dblclick();
  await sees(/Showing files (51 to 100|101 to 150)/);
  expect(new Set(await grid("Landed files").getByRole("rowheader").allInnerTexts()).size).toBe(50);
  await page.getByLabel("Search files").fill("PART-7.");
  await page.keyboard.press("Enter");
  await eventually(() => grid("Landed files").getByRole("rowheader").allInnerTexts()).toEqual(["part-7.csv"]);
  await page.getByLabel("State").selectOption("rejected");
  await sees("No files.");

  await page.setViewportSize({ width: 375, height: 700 });
  await page.getByRole("main").press("/");
  await page.keyboard.type("t58\n");
  const reason = await page.getByText('"x" is not').boundingBox();
  expect([reason.x + reason.width <= 375, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([
    true,
    375,
  ]);
  land(`t58/${long}`, "id\n1\n");
  await link("Rows").waitFor();
  await link("Files").click();
  await sees("there is nothing to retry");
  expect(await button("Retry").count()).toBe(0);
});

test("a dropped file is previewed and landed, and each action says what it will do", async () => {
  const settings = (type) =>
    yaml({ t: { badRows: "quarantine", maxBadRowShare: 1, lineage: true, columns: { n: type } } });
  const { page, folder, write, land, sees, grid, link, button, confirm } = await openConsole({
    "alluvium.yaml": settings("int"),
  });
  await sees("1 table");
  const dataTransfer = await page.evaluateHandle(() => {
    const dropped = new DataTransfer();
    dropped.items.add(new File(["n\n1\n2.5\n"], "t.csv"));
    return dropped;
  });
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await sees("2 rows, of which 1 would be quarantined");
  await confirm("Land in t");
  await sees("loaded in part");
  await sees("1 quarantined");
  await link("1 row went to the quarantine").click();
  await grid("Quarantined rows").getByText('"2.5" is not').waitFor();

  const act = async (label, warning, outcome, fill = () => {}) => {
    await button(label).last().click();
    await sees(warning);
    await fill();
    await confirm(label);
    await sees(outcome);
    await page.keyboard.press("Escape");
  };
  write("alluvium.yaml", settings("double"));
  await act("Replay", "that today's settings accept", "The replay has ended");
  await sees("2 rows ·");
  await act("Compact", "No row changes", "The table is at version");
  await link("History").click();
  await button("Changes").last().click();
  await grid("Changed rows").getByRole("cell", { name: "insert" }).waitFor();
  await confirm("Close");
  await act("Tag", "Vacuum keeps", "Version 0 is now first", () => page.getByLabel("Name").fill("first"));
  await grid("History").getByText("first", { exact: true }).waitFor();
  await link("Files").click();
  await grid("Landed files").waitFor();
  await act("Unload", "This takes the 2 rows of this file out of t", "Its rows are out");
  await sees("0 rows ·");
  await link("History").click();
  await act("Restore", "It undoes the", "equals version 0.");
  await sees("1 row ·");

  rmSync(join(folder, "data/lake/t"), { recursive: true });
  await sees("the table's folder is gone");
  land("t/next.csv", "n\n5\n6\n7\n");
  await sees("pending");
  await act("Resume loading", "accepts the table as it is now", "Loading goes on");
  await sees("3 rows ·");
});

test("the overview shows which tables feed which, and the SQL box reads them", async () => {
  const example = (name) => readFileSync(`examples/orders/${name}`);
  const { page, folder, write, land, sees, grid } = await openConsole({
    "alluvium.yaml": yaml({
      ...loadSettings("alluvium.yaml").tables,
      revenue: { query: "SELECT sum(amount) AS amount FROM orders" },
    }),
  });
  for (const name of ["monday.csv", "tuesday.json", "wednesday.parquet"]) {
    write(name, example(name));
    await alluvium(folder, "ingest", "orders", name, "--data", "data");
  }
  land("visits/monday.csv", "page,hits\n/,3\n/docs,40\n");
  land("refunds/march.csv", "id,day\n1,01.03.2026\n");
  await grid("Which tables feed which").getByText("orders").first().waitFor();
  await sees("1 rejected");
  await eventually(() =>
    grid("Tables")
      .getByText(/Loading|Empty/)
      .count(),
  ).toBe(0);
  if (process.env.SCREENSHOT) {
    await page.getByText(folder).evaluate((path, root) => {
      path.textContent = path.textContent.replace(root, ".");
    }, folder);
    await page.screenshot({ path: process.env.SCREENSHOT, clip: { x: 0, y: 0, width: 1280, height: 360 } });
  }

  await page.getByRole("link", { name: "SQL" }).click();
  await page.getByLabel("Query").fill("SELECT nope FROM visits");
  await page.keyboard.press("Control+Enter");
  await page.getByRole("alert").getByText("nope").waitFor();
  await page.getByLabel("Query").fill("SELECT sum(hits) AS hits FROM visits");
  await page.keyboard.press("Control+Enter");
  await sees("1 row, from visits at version 0");
  expect(await grid("Result").getByRole("cell").innerText()).toBe("43");
});

test("the page works through the relay with nothing from outside, and another site cannot call the API", async () => {
  const { page, url, sees } = await openConsole({ [`${LANDING}/notes/a.csv`]: "id\n9007199254740993\n" });
  const relay = spawn(process.execPath, ["dist/bin/alluvium.js", "console", "--api", url, "--port", "0"]);
  onTestFinished(() => void relay.kill("SIGKILL"));
  const [relayUrl] = await once(createInterface({ input: relay.stdout }), "line");
  await page.goto("about:blank");
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  await page.goto(`${relayUrl}/#notes`);
  await sees("9007199254740993");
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
