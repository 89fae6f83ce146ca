import type { DeltaLog } from "../log/delta-log.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { metadataKey } from "./metadata.ts";

export { metadataNumberOf } from "./metadata.ts";

/** Where the newest Iceberg metadata is, once it has been brought up to `snapshot`. Undefined for a table that has none. */
export async function icebergMetadataLocation(log: DeltaLog, snapshot: Snapshot): Promise<string | undefined> {
  if (!snapshot.definition.writesIceberg) return undefined;
  const { number } = await (await import("./mirror.ts")).mirror(log, snapshot);
  return `${log.store.location}/${metadataKey(number)}`;
}
