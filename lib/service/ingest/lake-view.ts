/** What the service lets a table's checks read. */

import { AlluviumError, hasCode } from "../../errors.ts";
import { hasChecks, type LakeView } from "../../load/terms.ts";
import { type Delivery, fileIdOf } from "../inbox/file-records.ts";
import { findFiles } from "../inbox/reports.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { isTableName } from "../settings/table-name.ts";
import { tableNames } from "../tables.ts";

const MAX_MARKER_BYTES = 2 ** 24;
const FILES_COUNTED = 200;

/** A fold's checks read the real lake, and count only the fold's own files. */
export function lakeViewOf(given: Service, table: string, delivery?: Delivery): LakeView {
  const service = given.fold?.of ?? given;
  return {
    table,
    paths: hasChecks(settingsOf(service.settings, table)) ? service.lake.localPaths : [],
    async find(written) {
      if (!isTableName(written)) return undefined;
      const isAsWritten = await service.lake.log(written).latest();
      const name = isAsWritten
        ? written
        : ((await tableNames(service)).find((each) => each.toLowerCase() === written.toLowerCase()) ?? written);
      return { name, log: service.lake.log(name) };
    },
    fetchMarker: delivery && ((path) => fetchMarker(service, delivery, path)),
    earlierRowCounts: given.fold ? undefined : () => earlierRowCounts(service, table),
  };
}

async function fetchMarker({ landing }: Service, { id, key }: Delivery, path: string): Promise<string> {
  const refusal = (cause: string): AlluviumError =>
    new AlluviumError("UNREADABLE_FILE", `The marker ${key} ${cause}. Write it again.`);
  for await (const object of landing.versions(key, undefined, { withNewest: true })) {
    if (object.key !== key) break;
    if (fileIdOf(object) !== id) continue;
    if (object.size > MAX_MARKER_BYTES) throw refusal(`has more than the ${MAX_MARKER_BYTES} bytes that a check reads`);
    await landing
      .download(object, path)
      .catch((error: unknown) => Promise.reject(hasCode(error, "NOT_FOUND") ? refusal("is gone") : error));
    return key;
  }
  throw refusal("is gone");
}

async function earlierRowCounts({ records }: Service, table: string): Promise<number[]> {
  const { files, next } = await findFiles(records, table, { state: "loaded", limit: FILES_COUNTED });
  const counts = new Map<string, number>();
  for (const { id, deliveries, rows } of files) {
    const whole = deliveries?.at(-1)?.id ?? id;
    counts.set(whole, (counts.get(whole) ?? 0) + (rows?.read ?? 0));
  }
  // The page may end within a delivery.
  return [...counts.values()].slice(0, next ? -1 : undefined);
}
