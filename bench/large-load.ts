// The slowest and largest step of each round of a large load, at the default sizes: `npx tsx bench/large-load.ts`.
import { appendFile, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DeltaTable } from "../lib/index.ts";
import { startDynamoDb } from "../lib/local/dynamodb.ts";
import { registerObjects } from "../lib/service/inbox/register.ts";
import { drainTable } from "../lib/service/ingest/drain.ts";
import { runJob } from "../lib/service/job-runner/run.ts";
import { runStep } from "../lib/service/job-runner/steps.ts";
import { findJob, isUnfinished } from "../lib/service/jobs/job.ts";
import { notesKey } from "../lib/service/jobs/start-workflow.ts";
import { readDocument } from "../lib/service/records/documents.ts";
import type { Service } from "../lib/service/service.ts";
import { LocalStore } from "../lib/storage/local.ts";
import { Inputs } from "./inputs.ts";
import { forgetPeak, peakBytes } from "./memory.ts";
import { NO_DEADLINE, serviceIn } from "./service.ts";

const folder = await mkdtemp(join(tmpdir(), "alluvium-large-"));
const dynamodb = await startDynamoDb();
const base = serviceIn(folder, new LocalStore(join(folder, "lake")), dynamodb.client);
const jobs: string[] = [];
const service: Service = {
  ...base,
  settings: { tables: { merged: { mode: "merge", keys: ["id"] } } },
  queues: { ...base.queues, runJob: async (id) => void jobs.push(id) },
  workflow: { start: async () => {} },
};

async function load(title: string, key: string, lastRow = ""): Promise<void> {
  await base.landing.copyIn(await new Inputs(".peers/bench", 10).file("csv"), key);
  await appendFile(base.landing.store.localPath(key), lastRow);
  const [table = ""] = key.split("/");
  await registerObjects(service, [base.landing.current(key) ?? []].flat());
  await drainTable(service, table, NO_DEADLINE);
  const id = jobs.pop() as string;
  await runJob(service, id, NO_DEADLINE);
  for (let job = await findJob(service, id); isUnfinished(job) && job.workflow; job = await findJob(service, id)) {
    const { round } = await readDocument<{ round: string }>(service.work, notesKey(job.workflow.folder));
    let slowest = 0;
    forgetPeak();
    for (let task = 0; task <= job.workflow.tasks; task++) {
      const start = performance.now();
      await runStep(
        service,
        task < job.workflow.tasks ? { step: "task", id, task } : { step: "commit", id },
        NO_DEADLINE,
      );
      slowest = Math.max(slowest, performance.now() - start);
    }
    console.log(
      `| ${title} | ${round} | ${job.workflow.tasks} | ${Math.round(slowest / 1000)} | ${Math.round(peakBytes() / 2 ** 20)} |`,
    );
  }
  await drainTable(service, table, NO_DEADLINE);
  const { numRows } = await (await DeltaTable.open(join(folder, "lake", table))).detail();
  if (numRows !== 20_000_000 + Number(lastRow !== "")) throw new Error(`${table} has ${numRows} rows.`);
}

console.log("| Load | Round | Tasks | Slowest step, seconds | Peak MB |\n|---|---|--:|--:|--:|");
try {
  await load("Into a new merge table", "merged/1.csv");
  await (await DeltaTable.open(join(folder, "lake/merged"), { engine: base.resources })).update({
    set: { quantity: "0" },
  });
  await load("Again, changing every row", "merged/2.csv");
  await load("Appended, with a last row of another type", "appended/1.csv", "-1,x,,,,,,\n");
} finally {
  await dynamodb.close();
  await rm(folder, { recursive: true });
}
