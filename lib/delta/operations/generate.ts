import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { keysUnder } from "../../storage/list-all.ts";
import { PARALLEL_READS } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { partitionValue } from "../protocol/partition-values.ts";
import { absolutePath, partitionFolder } from "../protocol/paths.ts";

export const MANIFEST_FOLDER = "_symlink_format_manifest/";

export type GenerateMetrics = Readonly<Record<"numManifests", number>>;

/** Lists the newest version's data files, one list for each partition, for engines that read Hive's symlink tables. */
export async function generateManifests(log: DeltaLog): Promise<GenerateMetrics & { readonly version: number }> {
  const { store } = log;
  const snapshot = await log.snapshot();
  const { definition, version } = snapshot;
  if (definition.mapping !== "none") throw refusal("maps its columns", "Use Iceberg metadata instead");
  const manifests = new Map<string, string[]>(
    definition.partitionFields.length > 0 ? [] : [[`${MANIFEST_FOLDER}manifest`, []]],
  );
  for (const file of await snapshot.files()) {
    if (file.deletionVector) throw refusal("has deletion vectors", "Run REORG TABLE ... APPLY (PURGE) first");
    const values = definition.partitionFields.map(
      (field) => [field.name, partitionValue(definition, file, field)] as const,
    );
    const key = `${MANIFEST_FOLDER}${partitionFolder(values)}manifest`;
    const line = `${absolutePath(store.location, file.path).replace(/^\//, "file:/")}\n`;
    if (!manifests.get(key)?.push(line)) manifests.set(key, [line]);
  }
  await mapConcurrently([...manifests], PARALLEL_READS, ([key, lines]) => store.put(key, Buffer.from(lines.join(""))));
  await store.delete((await keysUnder(store, MANIFEST_FOLDER)).filter((key) => !manifests.has(key)));
  return { version, numManifests: manifests.size };
}

function refusal(what: string, remedy: string): AlluviumError {
  return new AlluviumError(
    "UNSUPPORTED",
    `The table ${what}, so a reader of its bare files would get wrong rows. ${remedy}.`,
  );
}
