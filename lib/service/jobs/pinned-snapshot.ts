import type { DeltaLog, Snapshot } from "../../delta/log/index.ts";
import { Engine, localPathsOf, type Workspace, workspace } from "../../delta/tasks.ts";
import { AlluviumError } from "../../errors.ts";
import { withScratch } from "../scratch.ts";
import type { JobContext, Pin } from "./split-job.ts";

/** The newest snapshot may hold its list of files already, and a second copy of a long one would not fit. */
export async function snapshotAt(log: DeltaLog, version: number, newest?: Snapshot): Promise<Snapshot> {
  const latest = newest ?? (await log.snapshot());
  return latest.version === version ? latest : log.snapshot(version);
}

/** The version that a job was planned on. */
export async function pinnedSnapshot({ service, table }: JobContext, { version, tableId }: Pin): Promise<Snapshot> {
  const snapshot = await snapshotAt(service.lake.log(table), version);
  if (snapshot.metadata.id === tableId) return snapshot;
  throw new AlluviumError("METADATA_CHANGED", `${table} was replaced while the job ran. Start the job again.`);
}

/** Runs one step of a job on an engine and a scratch folder of its own. */
export function withWorkspace<T>(
  { service, table, signal }: JobContext,
  writer: Workspace["writer"],
  use: (work: Workspace) => Promise<T>,
): Promise<T> {
  const { store } = service.lake.log(table);
  return withScratch(service.resources, async (resources) => {
    await using engine = await Engine.open({ engine: resources, signal }, localPathsOf(store));
    return await use(workspace(engine, store, writer));
  });
}
