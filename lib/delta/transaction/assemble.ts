import { randomUUID } from "node:crypto";
import type { DeltaLog } from "../log/delta-log.ts";
import { commitKey } from "../log/listing.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { Action, CommitInfo } from "../protocol/actions.ts";
import { physicalRows } from "../protocol/statistics.ts";
import { ROW_TRACKING_DOMAIN, type TableDefinition } from "../protocol/table-definition.ts";
import type { Change } from "./change.ts";
import type { Attempt } from "./conflicts.ts";

const ENGINE_INFO = "Alluvium";

/** The actions that turn one definition into another. */
export function definitionActions(before: TableDefinition | undefined, after: TableDefinition): Action[] {
  const domains = [...after.domains.values()].filter((domain) => before?.domains.get(domain.domain) !== domain);
  const dropped = [...(before?.domains.values() ?? [])].filter(({ domain }) => !after.domains.has(domain));
  return [
    ...(after.protocol === before?.protocol ? [] : [{ protocol: after.protocol }]),
    ...(after.metadata === before?.metadata ? [] : [{ metaData: after.metadata }]),
    ...[...domains, ...dropped.map((domain) => ({ ...domain, removed: true }))].map((domainMetadata) => ({
      domainMetadata,
    })),
  ];
}

export interface Placement {
  readonly log: DeltaLog;
  /** The snapshot that the change was planned on. */
  readonly planned: Snapshot | undefined;
  /** The snapshot that it now tries to follow. */
  readonly base: Snapshot | undefined;
  readonly userMetadata?: string;
}

/** A whole commit. Times and row ids depend on the commit before, so each attempt gets its own. */
export async function assemble(attempt: Attempt, { log, planned, base, userMetadata }: Placement): Promise<Action[]> {
  const { change, isolation } = attempt;
  const definition = change.definition ?? (planned as Snapshot).definition;
  const version = (base?.version ?? -1) + 1;
  let actions = definition.assignsRowIds ? withRowIds(attempt.actions, base, version) : attempt.actions;
  const inCommitTimestamp = definition.hasInCommitTimestamps
    ? Math.max(Date.now(), (await timeOf(log, base)) + 1)
    : undefined;
  if (inCommitTimestamp !== undefined && base && !base.definition.hasInCommitTimestamps) {
    const enablement = {
      "delta.inCommitTimestampEnablementVersion": String(version),
      "delta.inCommitTimestampEnablementTimestamp": String(inCommitTimestamp),
    };
    const metaData = { ...definition.metadata, configuration: { ...definition.configuration, ...enablement } };
    actions = [{ metaData }, ...actions.filter((action) => !action.metaData)];
  }
  const commitInfo: CommitInfo = {
    inCommitTimestamp,
    timestamp: inCommitTimestamp ?? Date.now(),
    operation: change.operation,
    operationParameters: asText(change.parameters ?? {}),
    readVersion: planned?.version,
    isolationLevel: isolation,
    isBlindAppend: isBlindAppend(change),
    operationMetrics: asText(change.metrics),
    userMetadata,
    tags: definition.rowTracking ? { "delta.rowTracking.preserved": "true" } : undefined,
    engineInfo: ENGINE_INFO,
    ...change.commitInfo,
    // It makes these bytes unlike any other writer's, which is how a win is recognised.
    txnId: randomUUID(),
  };
  return [{ commitInfo }, ...actions];
}

function isBlindAppend(change: Change): boolean {
  return !change.read && change.actions.every((action) => !action.remove && !action.cdc);
}

function asText(values: Readonly<Record<string, unknown>>): Record<string, string> {
  const present = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    present.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}

async function timeOf(log: DeltaLog, snapshot: Snapshot | undefined): Promise<number> {
  if (!snapshot) return 0;
  const info = snapshot.lastCommit?.info ?? (await log.commitInfo(snapshot.version));
  return info?.inCommitTimestamp ?? Math.ceil((await log.store.head(commitKey(snapshot.version)))?.modifiedAt ?? 0);
}

/** § Row Tracking. */
function withRowIds(actions: readonly Action[], base: Snapshot | undefined, version: number): readonly Action[] {
  const stored = base?.definition.domains.get(ROW_TRACKING_DOMAIN)?.configuration;
  const before = stored ? (JSON.parse(stored) as { rowIdHighWaterMark: number }).rowIdHighWaterMark : -1;
  let rowIdHighWaterMark = before;
  const numbered = actions.map((action): Action => {
    if (!action.add || action.add.baseRowId !== undefined) return action;
    const rows = physicalRows(action.add) as number;
    rowIdHighWaterMark += rows;
    return { add: { ...action.add, baseRowId: rowIdHighWaterMark - rows + 1, defaultRowCommitVersion: version } };
  });
  if (rowIdHighWaterMark === before) return numbered;
  const configuration = JSON.stringify({ rowIdHighWaterMark });
  return [{ domainMetadata: { domain: ROW_TRACKING_DOMAIN, configuration, removed: false } }, ...numbered];
}
