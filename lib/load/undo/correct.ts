import { localPathsOf, type Workspace, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { type AppTransaction, checkAppendOnly, transact } from "../../delta/transaction/transact.ts";
import type { Applied } from "../modes/mode.ts";
import type { Owner } from "../side-tables/locations.ts";
import { settleSideTables, withSideWrites } from "../side-tables/pending.ts";
import { TAKING_BACK } from "../table/lineage.ts";

export interface CorrectionRequest extends Owner, EngineRequest {
  readonly transaction: AppTransaction;
  /** As for `loadFiles`. */
  approve(proposal: { change: Change; definition?: unknown }): Promise<Change["commitInfo"]>;
}

/** Commits a change that takes rows back, with its side tables, as a load does. */
export async function commitCorrection(
  request: CorrectionRequest,
  plan: (work: Workspace, snapshot: Snapshot | undefined) => Promise<Applied | undefined>,
): Promise<void> {
  const { log } = request;
  await using engine = await Engine.open(request, localPathsOf(log.store));
  await transact(log, request, async (snapshot) => {
    await settleSideTables(request, snapshot, (use) => use(engine));
    const { change, sideWrites } = (await plan(workspace(engine, log.store), snapshot)) ?? {};
    if (!change) return undefined;
    checkAppendOnly(snapshot, change.actions);
    const definition = snapshot || !change.definition ? undefined : storedDefinition(change.definition);
    const approved = await request.approve({ change, definition });
    return (
      approved &&
      withSideWrites(engine, request, snapshot, { ...change, commitInfo: { ...TAKING_BACK, ...approved } }, sideWrites)
    );
  });
}
