// What `npm start` runs: the whole service on a temporary folder, from landed files to an export of an earlier version.
import { copyFile, mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { handlers } from "../functions/handlers/index.ts";
import { apiClient } from "../lib/cli/api-client.ts";
import { startEmbedded } from "../lib/local/embedded.ts";

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

const table = "orders";
const data = await mkdtemp(join(tmpdir(), "alluvium-tour-"));
const failures: unknown[] = [];
const service = await startEmbedded({
  handlers,
  data,
  config: "alluvium.yaml",
  resident: true,
  observe: (event) => event.kind === "failed" && failures.push(event.error),
});
const api = apiClient(service.url);

async function until<T>(poll: () => Promise<T | undefined>): Promise<T> {
  for (; failures.length === 0; await sleep(50)) {
    const result = await poll();
    if (result) return result;
  }
  throw failures[0];
}

/** Copies a file into the landing folder, as anyone would put it in the bucket, and returns the version it made. */
async function land(key: string): Promise<number> {
  await mkdir(join(service.folder.landing, table), { recursive: true });
  await copyFile(join("examples", table, key), join(service.folder.landing, table, key));
  const { version, rows, reason } = await until(async () => {
    const { files } = await api("GET /tables/{table}/files", { table, query: { key } });
    return files.find(({ state }) => state !== "pending");
  });
  if (version === null) throw new Error(`${key} was not loaded: ${reason}`);
  console.log(`   ${key}: version ${version}, rows applied: ${rows.applied}`);
  return version;
}

async function showExport(version?: number): Promise<void> {
  const { id } = await api("POST /tables/{table}/exports", { table, body: { version, format: "csv" } });
  const { url } = await until(async () => {
    const { error, files } = await api("GET /jobs/{id}", { id });
    if (error) throw new Error(error.message);
    return files[0];
  });
  const [header, ...rows] = (await (await fetch(url)).text()).trim().split("\n");
  for (const line of [header, ...rows.sort()]) console.log(`   ${line}`);
}

try {
  console.log(`The service is running at ${service.url}.\n\n1. Land a CSV, a JSON and a Parquet file.`);
  await land("monday.csv");
  await land("tuesday.json");
  const beforeCorrection = await land("wednesday.parquet");

  console.log("\n2. Merge a correction: order 2 was for 25.00.");
  await land("correction.csv");

  console.log("\n3. Run the hourly maintenance now.");
  const before = await api("GET /tables/{table}", { table });
  await service.invoke("maintain", { task: "maintain", schedule: "rate(1 hour)" });
  await service.idle();
  const after = await until(() => api("GET /tables/{table}", { table }));
  console.log(`   Compacted ${before.files} data files into ${after.files}, in version ${after.version}.`);

  console.log("\n4. Export the table through the HTTP API.");
  await showExport();

  console.log(`\n5. Export it as it was before the correction, at version ${beforeCorrection}.`);
  await showExport(beforeCorrection);

  console.log("\nNext, run `npx alluvium dev` and copy your own files into .alluvium/landing/<table>/.");
} finally {
  await service.close();
  await rm(data, { recursive: true, force: true });
}
