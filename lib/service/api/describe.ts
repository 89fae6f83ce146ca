import { AlluviumError, hasCode } from "../../errors.ts";
import type { Service } from "../service.ts";
import { withTable } from "../tables.ts";
import { backlogOf, cursorsOf } from "./backlog.ts";
import type { ResponseOf } from "./routes.ts";

type TableDescription = ResponseOf<"GET /tables/{table}">;

/** A table that cannot be read is still described, since its backlog and problem are then what a caller needs. */
export async function describeTable(service: Service, name: string, signal: AbortSignal): Promise<TableDescription> {
  const cursors = await cursorsOf(service, name);
  const backlog = await backlogOf(service, name, cursors);
  try {
    const detail = await withTable(service, name, { signal }, (table) => table.detail());
    const { id, location, version, lastModified, partitionColumns, clusteringColumns, properties } = detail;
    const { minReaderVersion, minWriterVersion, tableFeatures } = detail;
    return {
      name,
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
      backlog,
    };
  } catch (error) {
    if (!(error instanceof AlluviumError) || error.retryable) throw error;
    const { code, message } = error;
    if (!hasCode(error, "TABLE_NOT_FOUND")) return { name, version: null, error: { code, message }, backlog };
    if (cursors.length > 0 || Object.hasOwn(service.settings.tables, name)) return { name, version: null, backlog };
    throw error;
  }
}
