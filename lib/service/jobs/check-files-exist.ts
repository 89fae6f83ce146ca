import { mapConcurrently } from "../../concurrently.ts";
import type { DeltaLog } from "../../delta/log/index.ts";
import { objectAt, PARALLEL_READS } from "../../delta/log/index.ts";
import type { DataFile } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";

/** Until they are committed, a job's files look abandoned to a vacuum that another program runs. */
export async function checkFilesExist(log: DeltaLog, files: readonly DataFile[]): Promise<void> {
  await mapConcurrently(files, PARALLEL_READS, async ({ path }) => {
    const { store, key } = objectAt(log.store, path);
    if (await store.head(key)) return;
    const message = `${path} was deleted before it could be committed. Give vacuum a longer retention, and run the job again.`;
    throw new AlluviumError("NOT_FOUND", message);
  });
}
