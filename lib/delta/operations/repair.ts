import type { DeltaLog } from "../log/delta-log.ts";
import { missingFiles } from "../log/readability.ts";
import { type AddFile, removeOf } from "../protocol/actions.ts";
import { decodePath } from "../protocol/paths.ts";
import { type CommitOptions, type Transacted, transact } from "../transaction/transact.ts";

export interface RepairOptions extends CommitOptions {
  /** Only lists the files that are missing. @default false */
  readonly dryRun?: boolean;
}

export type RepairMetrics = Readonly<Record<"numFilesRemoved", number>>;

/** Takes out of the table the files that are gone from its store, or whose deletion vectors are. Their rows are given up. */
export async function repair(
  log: DeltaLog,
  options: RepairOptions,
): Promise<Transacted<RepairMetrics> & { readonly files: readonly string[] }> {
  let missing: AddFile[] = [];
  const done = await transact(log, options, async (snapshot) => {
    missing = await missingFiles(log.store, [...(await (snapshot ?? log.notFound()).files())]);
    return {
      operation: "FSCK",
      metrics: { numFilesRemoved: missing.length },
      actions: options.dryRun ? [] : missing.map((file) => ({ remove: removeOf(file, true) })),
      read: { files: missing, covers: () => false },
    };
  });
  return { ...done, files: missing.map(({ path }) => decodePath(path)) };
}
