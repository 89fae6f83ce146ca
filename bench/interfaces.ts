// Times each feature through the library, the command and the API, on the second data set: `npx tsx bench/interfaces.ts`.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { DeltaTable, type LoadFilesOptions, loadFiles, queryTables } from "../lib/index.ts";
import { LOOPBACK_AWS } from "../test/loopback-aws.ts";
import { DATA_SETS, type DataSet } from "./data-sets.ts";
import { INPUTS } from "./folders.ts";
import { Inputs } from "./inputs.ts";
import { countRows } from "./measure.ts";

Object.assign(process.env, LOOPBACK_AWS);
delete process.env.NODE_EXTRA_CA_CERTS;
const SIZES = [1000, 1000, 500_000];
const POLL_MS = 10;
const COMMAND = "dist/bin/alluvium.js";
const data = DATA_SETS[1] as DataSet;
const inputs = new Inputs(INPUTS, 1, data);
const folder = await mkdtemp(join(tmpdir(), "alluvium-interfaces-"));
const settings: LoadFilesOptions = { mode: "merge", keys: ["id"], columns: data.columns };
const tables = Object.fromEntries(SIZES.map((_, at) => [`t${at}`, settings]));
await writeFile(join(folder, "alluvium.yaml"), JSON.stringify({ tables }));
const flags = ["--json", "--port", "0", "--data", join(folder, "service"), "--config", join(folder, "alluvium.yaml")];
const dev = spawn(process.execPath, [COMMAND, "dev", ...flags], { stdio: ["ignore", "pipe", "ignore"] });
const { url, landing, lake } = JSON.parse((await once(createInterface({ input: dev.stdout }), "line"))[0]);

/** A job, or a list of files. */
interface Reply {
  readonly id?: string;
  readonly state?: string;
  readonly error?: { readonly message: string };
  readonly files: readonly { readonly state: string }[];
}
/** Through the library, the command and the API. */
type Ways = ((table: string) => Promise<unknown>)[];

const command = (...args: string[]): Promise<unknown> => promisify(execFile)(process.execPath, [COMMAND, ...args]);
async function ask(path: string, body?: object): Promise<Reply> {
  const init = body && { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const reply = await fetch(new URL(path, url), init);
  if (!reply.ok) throw new Error(`${path}: ${await reply.text()}`);
  return (await reply.json()) as Reply;
}
async function job(path: string, body: object): Promise<void> {
  for (let found = await ask(path, body); found.state !== "succeeded"; found = await ask(`/jobs/${found.id}`)) {
    if (found.error) throw new Error(found.error.message);
    await sleep(POLL_MS);
  }
}
async function land(name: string, path: string): Promise<void> {
  const key = `${name}/${basename(path)}`;
  await mkdir(join(landing, name), { recursive: true });
  await copyFile(path, join(folder, "landing"));
  await rename(join(folder, "landing"), join(landing, key));
  while (((await ask(`/tables/${name}/files?key=${key}`)).files[0]?.state ?? "pending") === "pending")
    await sleep(POLL_MS);
}

const WHERE = "status = 'paid' AND quantity > 10";
const SELECT = (name: string): string =>
  `SELECT status, count(*) AS n, sum(amount) AS total FROM ${name} WHERE quantity > 10 GROUP BY 1`;
const declared = Object.entries(data.columns).flatMap(([name, type]) => ["--set", `columns.${name}=${type}`]);
const output = join(folder, "output.parquet");
const loading = (path: string): Ways => [
  (t) => loadFiles(t, [path], settings),
  (t) => command("merge", t, path, "--keys", "id", ...declared),
  (t) => land(t, path),
];
const operation = (library: (table: DeltaTable) => Promise<unknown>, sql: string, body: object): Ways => [
  async (t) => library(await DeltaTable.open(t)),
  (t) => command("sql", sql, "--table", `t=${t}`),
  (t) => job(`/tables/${t}/operations`, body),
];
const featuresOf = (first: string, changes: string): Record<string, Ways> => ({
  "First load, of JSON Lines": loading(first),
  "Merge a tenth, from CSV": loading(changes),
  "Filtered export": [
    async (t) => (await DeltaTable.open(t)).scan({ where: WHERE }).toFile(output),
    (t) => command("export", t, "--where", WHERE, "--output", output),
    (t) => job(`/tables/${t}/exports`, { where: WHERE }),
  ],
  Query: [
    async (t) => queryTables(SELECT("t"), { t: await DeltaTable.open(t) }).toArray(),
    (t) => command("query", SELECT("t"), "--table", `t=${t}`),
    (t) => job("/queries", { sql: SELECT(t) }),
  ],
  Update: operation(
    (t) => t.update({ set: { quantity: "1" }, where: WHERE }),
    `UPDATE t SET quantity = 1 WHERE ${WHERE}`,
    { type: "update", set: { quantity: "1" }, where: WHERE },
  ),
  Delete: operation((t) => t.delete({ where: "id % 9 = 0" }), "DELETE FROM t WHERE id % 9 = 0", {
    type: "delete",
    where: "id % 9 = 0",
  }),
  "Z-order": operation((t) => t.compact({ zOrderBy: ["customer_id"] }), "OPTIMIZE t ZORDER BY (customer_id)", {
    type: "compact",
    zOrderBy: ["customer_id"],
  }),
  Restore: operation((t) => t.restore({ version: 3 }), "RESTORE t TO VERSION AS OF 3", { type: "restore", version: 3 }),
});

try {
  const lines = new Map<string, string[]>();
  for (const [at, rows] of SIZES.entries()) {
    const changes = await inputs.csv(`tenth-${rows}`, data.rows(`SELECT range * 10 FROM range(${rows / 10})`, 1));
    const targets = [join(folder, `library${at}`), join(folder, `command${at}`), `t${at}`] as const;
    for (const [name, ways] of Object.entries(featuresOf(await inputs.file("jsonl", rows), changes))) {
      const seconds: number[] = [];
      for (const [way, run] of ways.entries()) {
        const start = performance.now();
        await run(targets[way] as string);
        seconds.push((performance.now() - start) / 1000);
      }
      const [own = 0, ...others] = seconds;
      // The first size only warms the library and the service.
      if (at > 0)
        lines.set(name, [
          ...(lines.get(name) ?? []),
          `${own.toFixed(2)} s`,
          ...others.map((each) => (each / own).toFixed(1)),
        ]);
    }
    const counts = new Set([
      await countRows(targets[0]),
      await countRows(targets[1]),
      await countRows(join(lake, targets[2])),
    ]);
    if (counts.size > 1) throw new Error(`The three tables have ${[...counts].join(" and ")} rows.`);
  }
  const heads = SIZES.slice(1).flatMap((rows) => [`Library, ${rows.toLocaleString("en")} rows`, "Command", "API"]);
  console.log(`| Feature | ${heads.join(" | ")} |\n|---|${"--:|".repeat(heads.length)}`);
  for (const [name, cells] of lines) console.log(`| ${name} | ${cells.join(" | ")} |`);
} finally {
  dev.kill();
  await once(dev, "exit");
  await rm(folder, { recursive: true, force: true });
}
