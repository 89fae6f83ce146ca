import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { beginCutting } from "./cut.ts";
import { UNPACKED_PART_BYTES, unpackedParts } from "./pieces.ts";
import type { LoadState, NextStep, Round } from "./round.ts";

const UPLOADS_AT_ONCE = 3;

/** A compressed file can be read only from its start. One task streams it into the store, where others can cut it. */
export const unpack: Round<object, NonNullable<LoadState["unpacked"]>> = {
  async run(load) {
    const { host, state } = load;
    const folder = `${state.folder}${randomUUID()}/`;
    const parts = unpackedParts(load, UNPACKED_PART_BYTES);
    let [size, asked] = [0, 0];
    // A generator answers in the order in which it is asked.
    await mapConcurrently(Array.from({ length: UPLOADS_AT_ONCE }), UPLOADS_AT_ONCE, async () => {
      for (;;) {
        host.signal?.throwIfAborted();
        const [number, { value: part }] = [asked++, await parts.next()];
        if (!part) return;
        size += part.length;
        await host.store.put(folder + number, part);
      }
    });
    return { size, folder };
  },

  async after(load, [done]) {
    const unpacked = done?.result;
    const next = (await beginCutting({ ...load, state: { ...load.state, unpacked } }, true)) as NextStep & {
      state: object;
    };
    return { ...next, state: { ...next.state, unpacked } } as NextStep;
  },
};
