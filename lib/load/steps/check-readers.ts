/** Settings that would lock a declared reader out of the stored table are no file's fault, so the files wait. */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import { LockoutError, readersOf } from "../../delta/protocol/lockouts.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { checkStaysReadable } from "../../delta/transaction/keep-readable.ts";
import { AlluviumError } from "../../errors.ts";
import type { Target } from "../modes/mode.ts";
import { resultOrError } from "../report/rejection.ts";
import type { Settings } from "../settings/settings.ts";
import { configurationUnder } from "../table/definition.ts";
import { preparedDefinition } from "../table/prepared.ts";

export async function checkReadersFit(
  { log, settings, original }: Target,
  snapshot: Snapshot,
  former?: Settings,
): Promise<void> {
  if (!settings.storesSettings || original) return;
  if (readersOf(configurationUnder(snapshot.definition, settings)).length === 0) return;
  const fault = await resultOrError(() => {
    // The same settings may give another type to the column that is in a new reader's way.
    const prepared = preparedDefinition(snapshot.definition, settings, former);
    const definition = redefine(prepared, { configuration: configurationUnder(prepared, settings) });
    return checkStaysReadable(log.store, snapshot, { definition, actions: [] });
  });
  if (fault instanceof LockoutError) throw new AlluviumError("REBUILD_NEEDED", `${fault.message} New files wait.`);
}
