import type { Snapshot } from "../../delta/log/snapshot.ts";
import { AlluviumError } from "../../errors.ts";
import type { JobContext, Pin } from "./split.ts";

/** The version that a job was planned on. */
export async function pinnedSnapshot({ service, table }: JobContext, { version, tableId }: Pin): Promise<Snapshot> {
  const log = service.lake.log(table);
  const latest = await log.snapshot();
  if (latest.metadata.id !== tableId)
    throw new AlluviumError("METADATA_CHANGED", `${table} was replaced while the job ran. Start the job again.`);
  return latest.version === version ? latest : log.snapshot(version);
}
