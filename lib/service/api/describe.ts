import { AlluviumError, hasCode } from "../../errors.ts";
import { compareSettings } from "../../load/apply/index.ts";
import { countQuarantined } from "../../load/load-files.ts";
import { hasQuarantine, isComputed, lastRefreshOf, semanticsOf } from "../../load/terms.ts";
import { judgeHealth } from "../health.ts";
import { cursorsOf } from "../inbox/cursor.ts";
import { withLastSettings } from "../inbox/load-settings.ts";
import { settingsToStore } from "../ingest/refresh-computed.ts";
import { snapshotAt } from "../jobs/pinned-snapshot.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { withTable } from "../tables.ts";
import { backlogOf } from "./backlog.ts";
import { factsOfPipeline } from "./pipeline.ts";
import type { ResponseOf } from "./routes.ts";

type TableDescription = ResponseOf<"GET /tables/{table}">;

type Contents = Omit<TableDescription, "name" | "mode" | "sources" | "backlog" | "health">;

/** A table that cannot be read is still described, since its backlog and problem are then what a caller needs. */
export async function describeTable(service: Service, name: string, signal: AbortSignal): Promise<TableDescription> {
  const cursors = await cursorsOf(service.records, name);
  const { backlog, facts } = await backlogOf(service, name, cursors);
  const asSetUp = await withLastSettings(service, name);
  const { sources, ...pipeline } = await factsOfPipeline(service, name);
  const isKnown = cursors.length > 0 || Object.hasOwn(service.settings.tables, name);
  const contents = await contentsOf(asSetUp, name, isKnown, signal);
  const { version, error, changedSettings, quarantinedRows } = contents;
  const exists = version !== null;
  const health = judgeHealth({ ...facts, ...pipeline, exists, error, changedSettings, quarantinedRows });
  const { mode } = semanticsOf(settingsOf(asSetUp.settings, name)).identity;
  return { name, mode, sources, health, backlog, ...contents };
}

async function contentsOf(service: Service, name: string, isKnown: boolean, signal: AbortSignal): Promise<Contents> {
  try {
    const detail = await withTable(service, name, { signal }, (table) => table.detail());
    const { id, location, version, lastModified, partitionColumns, clusteringColumns, properties } = detail;
    const { minReaderVersion, minWriterVersion, tableFeatures } = detail;
    const log = service.lake.log(name);
    const quarantined = await countQuarantined(service.lake.sideTables(name));
    return {
      id,
      location,
      version,
      lastModified,
      schema: detail.columns,
      partitionColumns,
      clusteringColumns,
      properties,
      protocol: { minReaderVersion, minWriterVersion, tableFeatures },
      rows: detail.numRows,
      files: detail.numFiles,
      size: detail.sizeInBytes,
      fileSizes: detail.fileSizeHistogram,
      lastRefresh: isComputed(settingsOf(service.settings, name))
        ? await lastRefreshOf(log, await snapshotAt(log, version, log.lastSeen))
        : undefined,
      changedSettings: await changedSettings(service, name),
      quarantinedRows: quarantined > 0 || hasQuarantine(settingsOf(service.settings, name)) ? quarantined : undefined,
    };
  } catch (error) {
    if (!(error instanceof AlluviumError) || error.retryable) throw error;
    const { code, message } = error;
    if (!hasCode(error, "TABLE_NOT_FOUND")) return { version: null, error: { code, message } };
    if (isKnown) return { version: null };
    throw error;
  }
}

async function changedSettings(service: Service, name: string): Promise<string[]> {
  const log = service.lake.log(name);
  const { differences } = await compareSettings(log, await log.snapshot(), settingsToStore(service, name));
  return differences.map(({ setting }) => setting);
}
