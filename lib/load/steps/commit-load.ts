/**
 * The one path by which the loader commits. A load in one function, a large load, a correction and the refresh of a
 * computed table differ only in their plans.
 *
 *     prepareTable -> plan -> checkedPlan -> approve -> commit -> settle the side tables
 *          ^            |
 *          +-- retype --+        After a conflict, all of it runs again on the new version.
 */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import { conformExistingRows } from "../../delta/operations/alter/alter.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import { isFloating, type StructType } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { READS_EVERYTHING } from "../../delta/transaction/change.ts";
import type { CommitOptions, CommitResult, Start } from "../../delta/transaction/transact.ts";
import { checkAppendOnly, resultOf, transact } from "../../delta/transaction/transact.ts";
import { AlluviumError } from "../../errors.ts";
import type { Mode, Target } from "../modes/mode.ts";
import type { FileOutcome } from "../report/outcome.ts";
import { withNotes } from "../report/outcome.ts";
import type { Settings } from "../settings/settings.ts";
import { withErasesOfDropped } from "../side-tables/erased.ts";
import { settleSideTables, withSideWrites } from "../side-tables/pending.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import type { OwnKind } from "../table/commit-kind.ts";
import { ofKind } from "../table/commit-kind.ts";
import { declaredTypes } from "../table/definition.ts";
import { storeReading, withReadingInForce } from "../table/readings.ts";
import { renameColumns } from "../table/rename.ts";
import { needsRetype, retype } from "../table/retype.ts";
import { columnsBecomingText } from "../table/text-columns.ts";
import { checkIdentity } from "./check-identity.ts";
import { checkReadersFit } from "./check-readers.ts";
import { formerSettingsOf, takeOffFormer } from "./former-settings.ts";
import { keepsRows } from "./keeps-rows.ts";

export type Plan =
  | {
      readonly next: "commit";
      readonly kind: OwnKind;
      readonly outcomes: readonly FileOutcome[];
      /** Absent when there is nothing to commit. */
      readonly change?: Change;
      readonly sideWrites?: readonly SideWrite[];
    }
  /** The table's columns must first take these types. */
  | { readonly next: "retype"; readonly wanted: StructType }
  /** Nothing is proposed. */
  | { readonly next: "stop" };

export interface Proposal {
  readonly outcomes: readonly FileOutcome[];
  /** Absent when there is nothing to commit. */
  readonly change?: Change;
  /** The table that the commit would create. */
  readonly definition?: StoredDefinition;
  /** Whether the change would leave every row as it is. It reads what was written. */
  changesNothing(): Promise<boolean>;
}

export interface Committing extends Target, Pick<CommitOptions, "transaction" | "userMetadata" | "signal"> {
  /** Whether none of the stored rows stays, so that they need not fit the settings. */
  readonly isRebuild?: boolean;
  /** Is called before each attempt to commit. It returns what to add to `commitInfo`, or nothing to commit nothing. */
  approve(proposal: Proposal): Promise<Change["commitInfo"]>;
}

/**
 * Takes off what the settings no longer have, and gives a table the names and the types that they declare, each in a
 * commit of its own. Returns notes.
 */
export async function prepareTable(target: Target, found: Snapshot | undefined): Promise<string[]> {
  const { work, log, settings, sideTables } = target;
  if (!found || settings.schemaMode === "overwrite") return [];
  const former =
    settings.storesSettings && !target.original
      ? await formerSettingsOf(log, found.definition, settings.given)
      : undefined;
  let snapshot = await takeOffFormer(target, found);
  await checkReadersFit(target, snapshot, former);
  const { renamed } = settings;
  if (!renamed && !needsRetype(snapshot, declaredTypes(snapshot.definition, settings, former))) return [];
  await settleSideTables(work.engine, target, snapshot);
  await checkIdentity(target, snapshot);
  await checkKeepsText(target, snapshot);
  // Remembered deletes have the table's keys, so they take the new names with it.
  if (renamed) await renameColumns(work.engine, log, settings);
  for (const name of renamed ? (["deletes", "moves"] as const) : [])
    await renameColumns(work.engine, sideTables(name), { ...settings, rewriteTaskBytes: undefined });
  snapshot = (await log.latestForWriting()) ?? snapshot;
  return retype(work, log, declaredTypes(snapshot.definition, settings, former), settings);
}

/** The service rereads its landed files before this. A command has none, and only a fraction prints as another text. */
async function checkKeepsText({ settings, original }: Target, snapshot: Snapshot): Promise<void> {
  if (original || settings.printsStoredValues) return;
  const [name] = await columnsBecomingText(snapshot, settings, settings.storesSettings ? undefined : isFloating);
  if (!name) return;
  const cause = `Column ${name} is to be text, and its stored values no longer say how they were written.`;
  throw settings.storesSettings
    ? new AlluviumError(
        "REBUILD_NEEDED",
        `${cause} New files wait. Run "alluvium apply" to read the landed files again.`,
      )
    : new AlluviumError("SCHEMA_MISMATCH", `${cause} Load the table's files again, into a new table.`);
}

/** Holds a change to what the table asks of any: a merge's limits, append-only, and new constraints on the rows that stay. */
export async function checkedChange(
  { work, settings }: Target,
  snapshot: Snapshot | undefined,
  change: Change,
  mode?: Mode,
): Promise<Change> {
  mode?.checkMerge?.(change.metrics, settings);
  checkAppendOnly(snapshot, change.actions);
  const { definition } = change;
  if (!snapshot || !definition || definition === snapshot.definition || mode?.replacesAllRows?.(settings))
    return change;
  const removed = new Set(change.actions.flatMap(({ remove }) => remove?.path ?? []));
  const conformed = await conformExistingRows(work, snapshot, definition, removed);
  if (!conformed.read) return change;
  const actions = [...conformed.actions, ...change.actions];
  return { ...change, actions, read: { files: conformed.read.files, covers: READS_EVERYTHING } };
}

/** `retyped` gains a note for each column whose type is changed first. That stands, whatever becomes of the plan. */
export async function commitLoad(
  request: Committing,
  plan: (snapshot: Snapshot | undefined) => Promise<Plan>,
  retyped: string[] = [],
  start?: Start,
): Promise<CommitResult> {
  const { work, log, settings } = request;
  for (;;) {
    let wanted: StructType | undefined;
    const approvedPlan = async (snapshot: Snapshot | undefined): Promise<Change | undefined> => {
      await settleSideTables(work.engine, request, snapshot);
      const mixesIdentities = !request.isRebuild && (await checkIdentity(request, snapshot));
      const planned = await plan(snapshot);
      wanted = planned.next === "retype" ? planned.wanted : undefined;
      if (planned.next !== "commit") return undefined;
      const outcomes = planned.outcomes.map((outcome) => withNotes(outcome, retyped));
      return approved(request, snapshot, { ...planned, outcomes }, mixesIdentities);
    };
    const done = await transact(log, request, approvedPlan, start);
    if (wanted) {
      retyped.push(...(await retype(work, log, wanted, settings)));
      continue;
    }
    if (done.committed)
      await settleSideTables(work.engine, request, done.snapshot).catch((error: unknown) =>
        process.emitWarning(`Version ${done.version} stands, and the next load writes its side tables: ${error}`),
      );
    return resultOf(done);
  }
}

async function approved(
  request: Committing,
  snapshot: Snapshot | undefined,
  planned: Extract<Plan, { next: "commit" }>,
  mixesIdentities: boolean,
): Promise<Change | undefined> {
  const { settings } = request;
  let { change, outcomes } = planned;
  const table = change?.definition ?? snapshot?.definition;
  if (change && table && settings.storesSettings) {
    const reading = await storeReading((request.original ?? request).log, settings.given, table);
    const own = snapshot || request.original ? table : await withErasesOfDropped(request, table);
    change = { ...change, definition: withReadingInForce(own, reading, mixesIdentities) };
    outcomes = outcomes.map((outcome) => ({ ...outcome, reading }));
  }
  const commitInfo = await request.approve({
    outcomes: settings.lineage ? outcomes.map((outcome) => ({ ...outcome, hasLineage: true })) : outcomes,
    change,
    definition: snapshot || !change?.definition ? undefined : storedDefinition(change.definition),
    changesNothing: async () => snapshot !== undefined && (!change || (await keepsRows(request, snapshot, change))),
  });
  if (!change || !commitInfo) return undefined;
  const marked = {
    ...change,
    restsOnHistory: settings.storesSettings,
    commitInfo: { ...change.commitInfo, ...commitInfo, ...ofKind(planned.kind) },
  };
  return withSideWrites(request, snapshot, marked, planned.sideWrites);
}

/** `replaced` are the ids of the earlier versions that its files replace. */
export function kindOfLoad({ storesSettings, semantics }: Settings, replaced: readonly string[]): OwnKind {
  if (replaced.length > 0 && semantics.replaces === "nothing") return "correction";
  return storesSettings ? "load" : "direct load";
}
