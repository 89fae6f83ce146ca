/** Runs a table's checks on a file by planning its load, whose data files go to the scratch folder. */

import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { DeltaLog } from "../../delta/log/delta-log.ts";
import { LocalStore } from "../../storage/local.ts";
import { OverlayStore } from "../../storage/overlay.ts";
import type { LakeView } from "../modes/mode.ts";
import type { FileOutcome } from "../report/outcome.ts";
import { checksOf } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { sideTablesOf } from "../table/locations.ts";
import { canTrace } from "../table/lookup.ts";
import { renamedDefinition } from "../table/rename.ts";
import type { LandedFile } from "./open-file.ts";
import { loadPlanner } from "./plan-load.ts";
import { resolveSettings } from "./resolve-settings.ts";

const NOT_WHOLE = "It is one part of a delivery, so the checks of rows and of the marker were not run.";
const NOT_PREPARED = "Some checks were not run, since the table's columns would first be renamed or given other types.";

export interface Tried {
  /** Why a check would reject it. */
  readonly refusal?: string;
  readonly notes: readonly string[];
  /** The lists of the rows that would be set aside, and where those are. */
  readonly setAside?: readonly string[];
  readonly listsIn?: DeltaLog;
}

export interface Trying {
  readonly log?: DeltaLog;
  readonly lake?: LakeView;
  readonly settings: LoadSettings & { readonly delivery?: unknown; readonly onReplace?: string };
  readonly file: Omit<LandedFile, "id">;
}

export async function tryChecks(engine: Engine, { log: real, lake, settings: given, file }: Trying): Promise<Tried> {
  const snapshot = await real?.latest();
  if (snapshot && renamedDefinition(snapshot.definition, given.renamed) !== snapshot.definition)
    return { notes: [NOT_PREPARED] };
  const log = new DeltaLog(real ? new OverlayStore(real.store, engine.newPath()) : new LocalStore(engine.newPath()));
  const isPartOfDelivery = given.delivery !== undefined;
  const settings = await resolveSettings(given, { isPartOfDelivery });
  const replacesVersion = given.onReplace === "replace" && settings.semantics.replaces === "nothing";
  const replaces = replacesVersion && snapshot && (await canTrace(snapshot, true)) ? ["earlier"] : undefined;
  const target = { work: workspace(engine, log.store), settings, log, sideTables: sideTablesOf(real ?? log), lake };
  const plan = await (await loadPlanner({ ...target, files: [{ id: "", ...file, replaces }] }))(snapshot);
  if (plan.next !== "commit") return { notes: [NOT_PREPARED] };

  const { check, reason, notes = [], setAside } = plan.outcomes[0] as FileOutcome;
  const isPartial = isPartOfDelivery && checksOf(given).some(({ rows, query }) => rows ?? query);
  return { refusal: check && reason, notes: [...notes, ...(isPartial ? [NOT_WHOLE] : [])], setAside, listsIn: log };
}
