import { join } from "node:path";
import { DeltaTable, executeSql } from "../../lib/index.ts";
import { ENDPOINTS } from "../../lib/service/api/endpoints.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { submitCorrection, submitErase } from "../../lib/service/jobs/corrections.ts";
import { findJob } from "../../lib/service/jobs/job.ts";
import { submitPlan, submitTableChange } from "../../lib/service/jobs/table-changes.ts";
import { textRows } from "../load/lake.ts";
import { noDeadline, serviceBench } from "./bench.ts";

/** A service whose table `t` has these settings. */
export async function undoBench(settings = {}, others = {}) {
  const bench = await serviceBench({ t: settings, ...others });
  const { service } = bench;
  const location = (name = "t") => join(bench.folder, "lake", name);
  const drainAll = async () => {
    for (const name of Object.keys(service.settings.tables)) await bench.drain(name);
  };
  return {
    ...bench,
    location,
    drainAll,
    open: (name = "t") => DeltaTable.open(location(name)),
    sql: (text) => executeSql(text, { tables: { t: location() } }),
    configure: (next) => {
      service.settings.tables.t = next;
    },
    /** Each file gets a batch of its own. */
    async load(files) {
      for (const [name, text] of Object.entries(files)) {
        await bench.land({ [`t/${name}`]: text });
        await drainAll();
      }
    },
    /** Each row's first `width` values. */
    lines: async (name = "t", width = 2) => (await textRows(location(name))).map((row) => row.slice(0, width).join()),
    /** As the API reports them, oldest first. */
    async reports(query = {}) {
      const { files } = await ENDPOINTS["GET /tables/{table}/files"](service, {
        table: "t",
        query: { limit: 100, ...query },
      });
      return files.reverse();
    },
    async states(query = {}) {
      return (await this.reports(query)).map(({ key, state }) => `${key.slice(2)} ${state}`);
    },
    async correct(request) {
      const { id } = await submitCorrection(service, "t", request);
      await drainAll();
      return findJob(service, id);
    },
    async change(request, table = "t") {
      const { id } = await submitTableChange(service, table, request);
      await bench.drain(table);
      return findJob(service, id);
    },
    async plan(request = {}) {
      const { id } = await submitPlan(service, { type: "plan", ...request });
      await runJob(service, id, noDeadline);
      return (await findJob(service, id)).metrics.tables;
    },
    async erase(request, table = "t") {
      const { id } = await submitErase(service, table, request);
      await runJob(service, id, noDeadline);
      return findJob(service, id);
    },
  };
}
