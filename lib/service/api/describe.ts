import { AlluviumError, hasCode } from "../../errors.ts";
import { cursorAddress } from "../inbox/cursor.ts";
import { oldestMarkers } from "../inbox/files.ts";
import type { Service } from "../service.ts";
import { withTable } from "../tables.ts";
import type { ResponseOf } from "./routes.ts";

type TableDescription = ResponseOf<"GET /tables/{table}">;

const BACKLOG_COUNTED = 1000;

/** A table that cannot be read is still described, since its backlog and problem are then what a caller needs. */
export async function describeTable(service: Service, name: string, signal: AbortSignal): Promise<TableDescription> {
  const cursor = await service.records.get(cursorAddress(name));
  const markers = await oldestMarkers(service.records, name, BACKLOG_COUNTED);
  const problem = cursor?.problem?.isolating ? undefined : cursor?.problem;
  const backlog = {
    files: markers.length,
    oldest: markers[0] ? new Date(markers[0].landedAt).toISOString() : null,
    problem: problem ? { code: problem.code, message: problem.message, at: new Date(problem.at).toISOString() } : null,
  };
  try {
    return await withTable(service, name, { signal }, async (table) => {
      const { location, partitionColumns, properties, protocol, numFiles, sizeInBytes } = await table.detail();
      const { version, schema } = table;
      return {
        name,
        version,
        location,
        schema,
        partitionColumns,
        properties,
        protocol,
        files: numFiles,
        size: sizeInBytes,
        backlog,
      };
    });
  } catch (error) {
    if (!(error instanceof AlluviumError) || error.retryable) throw error;
    const { code, message } = error;
    if (!hasCode(error, "TABLE_NOT_FOUND")) return { name, version: null, error: { code, message }, backlog };
    if (cursor || Object.hasOwn(service.settings.tables, name)) return { name, version: null, backlog };
    throw error;
  }
}
