import { mapConcurrently } from "../../concurrently.ts";
import { recordAddress } from "../inbox/file-records.ts";
import { type FileReport, reportOf } from "../inbox/reports.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import type { EventBus, Notice } from "./bus-and-catalog.ts";

/** A key can take 1 KB, and an item 400. */
const MAX_UNSENT = 300;

const unsentAddress = (table: string): Address<{ files: readonly Pick<FileReport, "id" | "key">[] }> => ({
  pk: `published#${table}`,
  sk: "unsent",
});

/** A report's reason and notes quote the file's values. Many can read a bus, and no erase reaches what it has sent. */
function noticesOf(table: string, files: readonly FileReport[]): Notice[] {
  return files.flatMap(({ id, key, state, cause, rows, bytes, landedAt }): Notice[] => [
    { type: "File Rejected", detail: { table, id, key, state, cause, rows, bytes, landedAt } },
    ...(cause?.check ? [{ type: "Check Failed", detail: { table, check: cause.check, id, key } } as const] : []),
  ]);
}

/** Loading must not wait for the bus, so what an outage keeps from it is noted for later. */
export async function announceRejections(service: Service, table: string, files: readonly FileReport[]): Promise<void> {
  const rejected = files.filter(({ state }) => state === "rejected");
  if (rejected.length === 0) return;
  await service.bus?.send(noticesOf(table, rejected)).catch(async (error: unknown) => {
    service.observe({ kind: "failed", during: "publish", table, error });
    await service.records.update(unsentAddress(table), (unsent) => ({
      files: [...(unsent?.files ?? []), ...rejected.map(({ id, key }) => ({ id, key }))].slice(-MAX_UNSENT),
    }));
  });
}

/** Leaves out a file that has been retried since. */
export async function announceUnsent({ records }: Service, bus: EventBus, table: string): Promise<void> {
  const { files = [] } = (await records.get(unsentAddress(table))) ?? {};
  if (files.length === 0) return;
  const current = await mapConcurrently(files, PARALLEL_CALLS, (file) =>
    records.get(recordAddress({ ...file, table })),
  );
  const rejected = current.flatMap((record) => (record?.state === "rejected" ? [reportOf(record)] : []));
  await bus.send(noticesOf(table, rejected));
  const sent = new Set(files.map(({ id }) => id));
  await records.update(unsentAddress(table), (now) => ({ files: now?.files.filter(({ id }) => !sent.has(id)) ?? [] }));
}
