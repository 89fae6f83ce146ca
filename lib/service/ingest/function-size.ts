/**
 * Lambda bills a function's size and not its use, and a small append mostly waits. So ingest runs as two functions.
 * Each batch belongs to one of them, and the other wakes that one. Which of them loads it changes no result.
 */

import { totalSize } from "../../delta/protocol/index.ts";
import { checksOf, isComputed, semanticsOf } from "../../load/terms.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import type { IngestSize, Service } from "../service.ts";
import { type Settings, settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";

const MAX_SMALL_BYTES = 4 * 2 ** 20;

/** The function that a table's wake-ups go to. Only a load that reads none of the table's rows can be small. */
export function usualSizeOf(settings: Settings, table: string): IngestSize {
  const own = settingsOf(settings, table);
  return semanticsOf(own).replaces === "nothing" && !isComputed(own) && checksOf(own).length === 0 ? "small" : "large";
}

/** Returns whether the table has gone to the large function. A wake-up that `isRepeated` may have killed the small one. */
export async function handOverTable(
  { ingestSize, settings, queues }: Service,
  table: string,
  isRepeated = false,
): Promise<boolean> {
  if (ingestSize !== "small" || (usualSizeOf(settings, table) === "small" && !isRepeated)) return false;
  await queues.wake(table, "large");
  return true;
}

/**
 * Returns whether the batch has gone to the other function. Only a first attempt is small, in case memory ended it. The
 * large function keeps the first batch that it finds, so a table that the small one cannot even open still loads.
 */
export async function handOverBatch(
  { ingestSize, settings, queues, fold }: Service,
  { table, lane, open }: OpenCursor,
  { kind, files }: Manifest,
  { hasEnded, isFirst }: { hasEnded: boolean; isFirst: boolean },
): Promise<boolean> {
  if (!ingestSize || fold || (hasEnded && kind === "load") || (isFirst && ingestSize === "large")) return false;
  const isFirstLoad = kind === "load" && !lane && open.attempts === 0 && !open.folds;
  const size = isFirstLoad && totalSize(files) <= MAX_SMALL_BYTES ? usualSizeOf(settings, table) : "large";
  if (size !== ingestSize) await queues.wake(table, size);
  return size !== ingestSize;
}
