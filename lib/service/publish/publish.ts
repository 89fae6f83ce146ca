import { createHash } from "node:crypto";
import { allFinished, mapConcurrently } from "../../concurrently.ts";
import { icebergMetadataLocation } from "../../delta/iceberg/index.ts";
import type { DeltaLog, Snapshot } from "../../delta/log/index.ts";
import { hasCode } from "../../errors.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { traced } from "../tracing.ts";
import type { Catalog, EventBus, Notice } from "./bus-and-catalog.ts";
import { announceUnsent } from "./rejections.ts";

/** The most commits that one call announces, so that adopting a long history holds up no load. */
const COMMITS_PER_CALL = 200;
const PARALLEL_COMMITS = 4;

interface Announced {
  readonly tableId: string;
  readonly version: number;
}

const announcedAddress = (table: string): Address<Announced> => ({
  pk: `published#${table}`,
  sk: "events",
});
const registeredAddress = (table: string): Address<{ digest: string }> => ({ pk: `published#${table}`, sk: "catalog" });

/**
 * Brings the catalog and the event bus up to a table's log. It follows the log and not this process's commits, so
 * the next call makes up for a crash or an outage. A failure is reported and stops no other work. `seen` is the
 * table as the caller has just read or committed it.
 */
export async function publishTable(service: Service, table: string, seen?: Snapshot): Promise<void> {
  const { catalog, bus, records } = service;
  if (!catalog && !bus) return;
  const report = (error: unknown): void => service.observe({ kind: "failed", during: "publish", table, error });
  await traced("publish", { table }, async () => {
    const log = service.lake.log(table);
    const [announced, registered] = await allFinished([
      bus && records.get(announcedAddress(table)),
      catalog && records.get(registeredAddress(table)),
      bus && announceUnsent(service, bus, table).catch(report),
    ]);
    const snapshot = seen ?? (await log.latest());
    if (!snapshot) return;
    // The catalog comes first, so that a query started by an event finds the new columns.
    if (catalog) await register(service, catalog, table, snapshot, registered?.digest).catch(report);
    if (catalog) await registerIceberg(catalog, table, log, snapshot).catch(report);
    if (bus) await announceCommits(service, bus, table, snapshot, announced);
  }).catch(report);
}

/** Takes a table that is being dropped out of the catalog. */
export async function unpublishTable({ catalog, records, lake }: Service, table: string): Promise<void> {
  await catalog?.unregister(table, lake.log(table).store.location);
  await records.deleteEach([registeredAddress(table)]);
}

async function register(
  { records, lake }: Service,
  catalog: Catalog,
  table: string,
  { definition }: Snapshot,
  registered: string | undefined,
): Promise<void> {
  const { location } = lake.log(table).store;
  const { schemaString, partitionColumns } = definition.metadata;
  const digest = createHash("sha256")
    .update(JSON.stringify([catalog.name, location, schemaString, partitionColumns]))
    .digest("hex");
  if (registered === digest) return;
  await catalog.register(table, location, definition);
  await records.update(registeredAddress(table), () => ({ digest }));
}

async function registerIceberg(catalog: Catalog, table: string, log: DeltaLog, snapshot: Snapshot): Promise<void> {
  const location = await icebergMetadataLocation(log, snapshot);
  if (location) await catalog.registerIceberg(table, location, snapshot.definition);
}

async function announceCommits(
  { records, lake }: Service,
  bus: EventBus,
  table: string,
  snapshot: Snapshot,
  last: Announced | undefined,
): Promise<void> {
  const tableId = snapshot.metadata.id;
  const from = last?.tableId === tableId ? last.version + 1 : Math.max(0, snapshot.version - COMMITS_PER_CALL + 1);
  const to = Math.min(snapshot.version, from + COMMITS_PER_CALL - 1);
  if (to < from) return;
  const versions = Array.from({ length: to - from + 1 }, (_, at) => from + at);
  const notices = await mapConcurrently(versions, PARALLEL_COMMITS, (version) =>
    commitNotice(lake.log(table), snapshot, { table, tableId, version }),
  );
  await bus.send(notices.flat());
  await records.update(announcedAddress(table), (current) =>
    current?.tableId === tableId && current.version >= to ? undefined : { tableId, version: to },
  );
}

async function commitNotice(
  log: DeltaLog,
  snapshot: Snapshot,
  commit: { table: string; tableId: string; version: number },
): Promise<Notice[]> {
  try {
    const held = snapshot.commitsHeld().find(({ version }) => version === commit.version);
    const { operation, operationMetrics: metrics } = held?.info ?? (await log.commitInfo(commit.version)) ?? {};
    return [{ type: "Table Committed", detail: { ...commit, location: log.store.location, operation, metrics } }];
  } catch (error) {
    // It has been cleaned from the log.
    if (hasCode(error, "VERSION_UNREADABLE")) return [];
    throw error;
  }
}
