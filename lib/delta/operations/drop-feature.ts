import { AlluviumError } from "../../errors.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { featuresOf, protocolWith } from "../protocol/features.ts";
import { redefine } from "../protocol/redefine.ts";
import { TableDefinition } from "../protocol/table-definition.ts";
import { sameName } from "../protocol/types.ts";
import { type Change, type Metrics, READS_EVERYTHING } from "../transaction/change.ts";
import { type Transacted, transact } from "../transaction/transact.ts";
import { planCompact } from "./compact.ts";
import { type OperationOptions, operate } from "./operate.ts";

const [FEATURE, PROPERTY] = ["deletionVectors", "delta.enableDeletionVectors"];

/**
 * Takes deletion vectors out of the table and out of its protocol, in two commits. A checkpoint then lets a reader that lacks
 * the feature start after it. If it is stopped part-way, running it again finishes the work.
 */
export async function dropFeature(
  log: DeltaLog,
  feature: string,
  options: OperationOptions,
): Promise<Transacted<Metrics>> {
  if (!sameName(feature, FEATURE))
    throw new AlluviumError(
      "UNSUPPORTED",
      `Only ${FEATURE} can be dropped. To be rid of ${feature}, copy the rows to a new table.`,
    );
  const first = await log.snapshot();
  if (!first.definition.supports(FEATURE) && !lacksItsCheckpoint(first))
    throw new AlluviumError("INVALID_ARGUMENT", `The table does not have ${FEATURE}, so there is nothing to drop.`);
  await operate(log, { ...options, transaction: undefined }, async (work, latest) => {
    const snapshot = latest ?? log.notFound();
    const { [PROPERTY]: _, ...configuration } = snapshot.definition.configuration;
    return {
      ...(await planCompact(work, snapshot, { purge: true })),
      definition: redefine(snapshot.definition, { configuration }),
    };
  });
  const done = await transact(log, options, (snapshot) => planDowngrade(snapshot ?? log.notFound()));
  const { writeCheckpoint } = await import("../log/write-checkpoint.ts");
  await writeCheckpoint(log.store, done.snapshot as Snapshot);
  return done;
}

function lacksItsCheckpoint({ definition, checkpointVersion = 0 }: Snapshot): boolean {
  return checkpointVersion < definition.property("requireCheckpointProtectionBeforeVersion");
}

async function planDowngrade(snapshot: Snapshot): Promise<Change | undefined> {
  const { definition, metadata, protocol, version } = snapshot;
  if (!definition.supports(FEATURE)) return undefined;
  const files = [...(await snapshot.files())];
  if (definition.writesDeletionVectors || files.some((file) => file.deletionVector))
    throw new AlluviumError(
      "METADATA_CHANGED",
      "Another writer brought deletion vectors back meanwhile. Run it again.",
      { retryable: true },
    );
  const features = new Set([...featuresOf(protocol).filter((name) => name !== FEATURE), "checkpointProtection"]);
  const configuration = {
    ...metadata.configuration,
    "delta.requireCheckpointProtectionBeforeVersion": String(version + 1),
  };
  return {
    operation: "DROP FEATURE",
    parameters: { featureName: FEATURE, truncateHistory: false },
    metrics: {},
    actions: [],
    definition: new TableDefinition(protocolWith([...features]), { ...metadata, configuration }, definition.domains),
    read: { files, covers: READS_EVERYTHING },
  };
}
