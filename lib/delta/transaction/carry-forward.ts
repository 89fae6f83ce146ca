import { AlluviumError } from "../../errors.ts";
import { readCommits } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { membersOf } from "../protocol/actions.ts";
import { TableDefinition } from "../protocol/table-definition.ts";
import { definitionActions } from "./assemble.ts";
import type { Change } from "./change.ts";
import { type Attempt, findConflict, isolationOf } from "./conflicts.ts";

/** Why an attempt that follows `base` cannot follow `latest`. */
export async function conflictSince(
  log: DeltaLog,
  attempt: Attempt,
  base: Snapshot | undefined,
  latest: Snapshot | undefined,
): Promise<AlluviumError | undefined> {
  if (base && (latest?.metadata.id !== base.metadata.id || latest.version < base.version)) {
    return new AlluviumError("METADATA_CHANGED", "The table was replaced during this operation. Run it again.");
  }
  const from = (base?.version ?? -1) + 1;
  return findConflict(
    attempt,
    latest?.commitsFrom(from) ?? (await readCommits(log.store, from, latest?.version ?? -1)),
  );
}

/** A change that was planned long ago, as if planned on `latest`. It fails on a conflict with any commit since. */
export async function carryForward(
  log: DeltaLog,
  change: Change,
  planned: Snapshot | undefined,
  latest: Snapshot | undefined,
): Promise<Change> {
  const redefining = change.definition ? definitionActions(planned?.definition, change.definition) : [];
  const actions = [...redefining, ...change.actions];
  const attempt = { change, actions, isolation: isolationOf(change, planned?.definition) };
  const conflict = await conflictSince(log, attempt, planned, latest);
  if (conflict) throw new AlluviumError(conflict.code, conflict.message);
  if (!latest) return change;
  const { protocol, metadata, domains } = latest.definition;
  const changedDomains = membersOf(redefining, "domainMetadata").map((each) => [each.domain, each] as const);
  const definition = new TableDefinition(
    membersOf(redefining, "protocol")[0] ?? protocol,
    membersOf(redefining, "metaData")[0] ?? metadata,
    new Map([...domains, ...changedDomains]),
  );
  return { ...change, definition };
}
