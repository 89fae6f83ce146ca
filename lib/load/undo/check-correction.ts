/** Holds a correction to the table's checks. Its folds know nothing of them, so the files that enter are read once more. */

import { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { asChecked, checkTable } from "../checks/index.ts";
import { withFilesFrom } from "../engine/source-columns.ts";
import { modeOf } from "../modes/index.ts";
import type { Target } from "../modes/mode.ts";
import type { FileOutcome } from "../report/outcome.ts";
import { CheckError } from "../report/rejection.ts";
import type { BatchOptions } from "../settings/settings.ts";
import { type IncomingRows, incomingRowsOf, LoadChecks } from "../steps/check-load.ts";
import { countOutcomes } from "../steps/count-outcomes.ts";
import type { LandedFile } from "../steps/open-file.ts";
import { BatchReader } from "../steps/read-batch.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { screenOf } from "../steps/screen-rows.ts";
import { castToTableSchema } from "../table/validate.ts";

/** The files that a correction reads under today's settings. */
export interface Entering extends Pick<BatchOptions, "atomic" | "replays"> {
  readonly files: readonly LandedFile[];
}

export async function checksOfEntering(
  given: Target,
  snapshot: Snapshot,
  { files, ...options }: Entering,
): Promise<{ checks: LoadChecks; outcomes: FileOutcome[] }> {
  const settings = await resolveSettings(given.settings.given, { storesSettings: true, ...options });
  const target = { ...given, settings };
  const outcomes: FileOutcome[] = [];
  const parts: [first: number, rows: IncomingRows][] = [];
  let { definition } = snapshot;
  while (outcomes.length < files.length) {
    const rest = files.slice(outcomes.length);
    const reader = new BatchReader(target, rest, await modeOf(settings));
    reader.screen = await screenOf(target, snapshot);
    const batch = await reader.read(definition, "each");
    definition = batch.definition ?? definition;
    parts.push([outcomes.length, incomingRowsOf(batch, settings)]);
    outcomes.push(...(await countOutcomes(rest.slice(0, batch.results.length), batch)));
  }
  const joined = (kind: keyof IncomingRows): Relation | undefined => {
    const all = parts.flatMap(([first, { [kind]: rows }]) =>
      rows ? withFilesFrom(castToTableSchema(rows, definition), first) : [],
    );
    return all.length > 0 ? Relation.union(all) : undefined;
  };
  const incoming = { files, outcomes, rows: joined("rows"), setAside: joined("setAside"), takesBack: true };
  return { checks: new LoadChecks(target, snapshot, definition, incoming), outcomes };
}

/** For a correction that no file enters. Rows that come back may repeat others, and those that go may upset a query. */
export async function checkTakingBack(target: Target, snapshot: Snapshot | undefined, change: Change): Promise<Change> {
  const definition = change.definition ?? snapshot?.definition;
  const trial = { target, snapshot, definition, change, incoming: { parts: [{ index: 0 }], takesBack: true } };
  const verdict = await checkTable(trial, false);
  const [error] = verdict.kind === "rejected" ? verdict.errors.values() : [];
  if (error)
    throw new CheckError(error.check, `${error.message} Nothing was changed. Force the unload to accept that.`);
  return asChecked(trial, change);
}
