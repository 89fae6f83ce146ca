import type { Logger } from "@aws-lambda-powertools/logger";
import type { Metrics } from "@aws-lambda-powertools/metrics";
import { hasCode } from "../../lib/errors.ts";
import { causeOf } from "../../lib/load/terms.ts";
import type { MetricName } from "../../lib/service/environment.ts";
import type { ServiceEvent } from "../../lib/service/service.ts";

/** Each table's metric is billed apart, so only the two times have a table dimension, and only for the `measured` tables. */
export function record(logger: Logger, metrics: Metrics, event: ServiceEvent, measured: readonly string[] = []): void {
  const count = (name: MetricName, value = 1): unknown => metrics.addMetric(name, "Count", value);
  const time = (name: MetricName, table: string, value: number): void => {
    metrics.addMetric(name, "Milliseconds", value);
    if (measured.includes(table) || measured.includes("*"))
      metrics.singleMetric().addDimension("table", table).addMetric(name, "Milliseconds", value);
  };
  switch (event.kind) {
    case "settled": {
      const { files, ...batch } = event;
      const rejected = files.filter(({ state }) => state === "rejected");
      logger.info("Batch settled", { ...batch, files: files.length });
      // A reason quotes the file's values, and no erase reaches the logs.
      for (const { key, cause } of rejected) logger.warn("File rejected", { table: event.table, key, cause });
      count("FilesLoaded", files.filter(({ state }) => state === "loaded").length);
      count("FilesRejected", rejected.length);
      count("ChecksFailed", rejected.filter(({ cause }) => cause?.check).length);
      count(
        "RowsApplied",
        files.reduce((sum, { rows }) => sum + rows.applied, 0),
      );
      count(
        "RowsRejected",
        files.reduce((sum, { rows }) => sum + rows.rejected, 0),
      );
      time("Lag", event.table, event.lagMs);
      break;
    }
    case "unrouted":
      logger.warn("File has no table", event);
      count("FilesUnrouted");
      break;
    case "fenced":
      logger.warn("Batch given up", event);
      count("BatchesFenced");
      break;
    case "conflict":
      logger.info("Commit conflicted", event);
      count("Conflicts");
      break;
    case "backlog":
      time("BacklogAge", event.table, event.ageMs);
      break;
    case "stalled":
      logger.warn("Refresh failed", event);
      count("ChecksFailed", Number(event.cause.check !== undefined));
      break;
    case "swept":
      for (const table of event.stopped) logger.warn("Table has stopped", { table });
      for (const table of event.stale) logger.warn("Table is stale", { table });
      for (const table of event.overdue) logger.warn("Delivery is overdue", { table });
      count("DeliveriesOverdue", event.overdue.length);
      count("Sweeps");
      count("TablesStopped", event.stopped.length);
      count("TablesStale", event.stale.length);
      break;
    case "maintained":
      logger.info("Table maintained", event);
      break;
    case "job":
      logger.info("Job ended", event);
      count("JobsFailed", Number(event.state === "failed"));
      break;
    case "failed": {
      const { error } = event;
      const quotesRows = hasCode(error, "BAD_VALUE", "CONSTRAINT_VIOLATED", "CHECK_FAILED", "AMBIGUOUS_MERGE");
      logger.error("Work failed", { ...event, error: quotesRows ? causeOf(error) : error });
      count("Failures");
    }
  }
}
