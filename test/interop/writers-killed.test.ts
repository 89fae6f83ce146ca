import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { alluvium, startDev } from "../local/command.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { readWithDeltalake } from "./peers/python.ts";

const [KILLS, FILES] = [20, 1000];

test("dev, killed 20 times while 1,000 files land, ends with every row exactly once", async () => {
  const folder = temporaryFolder();
  const [landing, table] = [join(folder, "data/landing/t"), join(folder, "data/lake/t")];
  for (const each of [landing, join(table, "_delta_log")]) mkdirSync(each, { recursive: true });
  const dataFiles = () => readdirSync(table).filter((name) => name.endsWith(".parquet")).length;
  const commits = () => readdirSync(join(table, "_delta_log")).filter((name) => name.endsWith(".json")).length;
  const grown = (count) => expect.poll(count, { timeout: 120_000, interval: 2 }).toBeGreaterThan(count());
  let landed = 0;
  const land = () => writeFileSync(join(landing, `${landed}.csv`), `id\n${landed++}\n`);

  for (let kill = 0; kill < KILLS; kill++) {
    const dev = await startDev(folder);
    for (let n = 0; n < FILES / KILLS; n++) land();
    // The kills fall in turn in registering or sealing, before a commit, just after one, and in settling.
    if (kill % 4 === 0) await sleep(kill * 80);
    else await grown(kill % 4 === 1 ? dataFiles : commits);
    if (kill % 4 === 3) await sleep(kill * 20);
    expect(await dev.stop("SIGKILL")).toBeNull();
  }

  await startDev(folder);
  const states = async () => {
    const { stdout } = await alluvium(folder, "files", "t", "--data", "data", "--limit", "2000", "--json");
    return JSON.parse(stdout).map(({ state }) => state);
  };
  await expect.poll(states, { timeout: 180_000, interval: 1000 }).toEqual(Array(FILES).fill("loaded"));
  const ids = (await readWithDeltalake(table)).map(({ id }) => id).sort((a, b) => a - b);
  expect(ids).toEqual(Array.from({ length: FILES }, (_, id) => id));
});
