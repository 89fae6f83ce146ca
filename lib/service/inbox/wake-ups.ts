/**
 * Keeps one wake-up outstanding for each table. A busy table would otherwise send them faster than it takes them, and a
 * FIFO queue looks only so far for another table's.
 */

import type { Address, RecordTable } from "../records/record-table.ts";
import type { IngestSize, Queues } from "../service.ts";

/** Longer than a wake-up waits behind a worker that died. After this it counts as lost. */
const LOST_AFTER_MS = 20 * 60_000;

interface WakeUps {
  /** How many a worker has begun on. */
  readonly taken: number;
  /** When the one that is waiting was sent. */
  readonly sentAt?: number;
}

/** `send` gets an id that is the same for callers who race to send the same wake-up. */
export function singleWakeUps(
  records: RecordTable,
  send: (table: string, id: string) => Promise<void>,
  now: () => number,
  size: IngestSize = "large",
): Required<Pick<Queues, "wake" | "woken">> {
  const address = (table: string): Address<WakeUps> => ({ pk: `wake#${table}`, sk: size === "small" ? size : "wake" });
  return {
    async wake(table) {
      const own = records.remembering();
      const { taken = 0, sentAt = -Infinity } = (await own.get(address(table))) ?? {};
      if (now() - sentAt < LOST_AFTER_MS) return;
      await send(table, `${table}:after-${taken}`);
      // A worker may have taken it already, and then none is waiting.
      await own.update(address(table), (current) =>
        (current?.taken ?? 0) === taken ? { taken, sentAt: now() } : undefined,
      );
    },
    async woken(table) {
      await records.update(address(table), (current) => ({ taken: (current?.taken ?? 0) + 1 }));
    },
  };
}
