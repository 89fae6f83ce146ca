/** Settings that would lock a declared reader out of the stored table are no file's fault, so the files wait. */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import { LockoutError } from "../../delta/protocol/lockouts.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { checkStaysReadable } from "../../delta/transaction/keep-readable.ts";
import { AlluviumError } from "../../errors.ts";
import type { Target } from "../modes/mode.ts";
import { resultOrError } from "../report/rejection.ts";
import { configurationUnder } from "../table/definition.ts";

export async function checkReadersFit({ log, settings, original }: Target, snapshot: Snapshot): Promise<void> {
  if (!settings.storesSettings || original) return;
  const fault = await resultOrError(() => {
    const definition = redefine(snapshot.definition, {
      configuration: configurationUnder(snapshot.definition, settings),
    });
    return checkStaysReadable(log.store, snapshot, { definition, actions: [] });
  });
  if (fault instanceof LockoutError) throw new AlluviumError("REBUILD_NEEDED", `${fault.message} New files wait.`);
}
