import { cursorAddress, type Stall } from "../inbox/cursor.ts";
import type { Service } from "../service.ts";
import type { Notice } from "./bus-and-catalog.ts";

/**
 * Tells of a refresh that fails, once for each cause while it lasts. An outage is not told of, since it passes by itself.
 * The message quotes rows, so it stays out. What the bus refuses is sent at the table's next wake-up.
 */
export async function announceStall(service: Service, table: string, stall: Stall): Promise<void> {
  const { code, check, since, isOutage } = stall;
  const announced = `${code} ${check ?? ""}`;
  if (isOutage || stall.announced === announced) return;
  const detail = { table, cause: { code, check }, since: new Date(since).toISOString() };
  const notices: Notice[] = [{ type: "Refresh Failed", detail }];
  if (check) notices.push({ type: "Check Failed", detail: { table, check } });
  try {
    await service.bus?.send(notices);
  } catch (error) {
    return service.observe({ kind: "failed", during: "publish", table, error });
  }
  service.observe({ kind: "stalled", table, cause: detail.cause });
  await service.records.update(cursorAddress(table), (cursor) =>
    cursor?.stall?.since === since ? { ...cursor, stall: { ...cursor.stall, announced } } : undefined,
  );
}
