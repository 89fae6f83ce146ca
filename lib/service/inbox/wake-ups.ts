/**
 * Keeps one wake-up outstanding for each table. A busy table would otherwise send them faster than it takes them, and a
 * FIFO queue looks only so far for another table's.
 */

import type { Address, RecordTable } from "../records/record-table.ts";
import type { Queues } from "../service.ts";

/** Longer than a wake-up waits behind a worker that died. After this it counts as lost. */
const LOST_AFTER_MS = 20 * 60_000;

interface WakeUps {
  /** How many a worker has begun on. */
  readonly taken: number;
  /** When the one that is waiting was sent. */
  readonly sentAt?: number;
}

const address = (table: string): Address<WakeUps> => ({ pk: `wake#${table}`, sk: "wake" });

/** `send` gets an id that is the same for callers who race to send the same wake-up. */
export function singleWakeUps(
  records: RecordTable,
  send: (table: string, id: string) => Promise<void>,
  now: () => number,
): Required<Pick<Queues, "wake" | "woken">> {
  return {
    async wake(table) {
      const { taken = 0, sentAt = -Infinity } = (await records.get(address(table))) ?? {};
      if (now() - sentAt < LOST_AFTER_MS) return;
      await send(table, `${table}:after-${taken}`);
      // A worker may have taken it already, and then none is waiting.
      await records.update(address(table), (current) =>
        (current?.taken ?? 0) === taken ? { taken, sentAt: now() } : undefined,
      );
    },
    async woken(table) {
      await records.update(address(table), (current) => ({ taken: (current?.taken ?? 0) + 1 }));
    },
  };
}
