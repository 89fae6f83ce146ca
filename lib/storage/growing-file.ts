import { EventEmitter, once } from "node:events";
import { createReadStream } from "node:fs";

const CHUNK_BYTES = 2 ** 20;

/** A local file that can be read from its start while the rest is still being written. */
export class GrowingFile {
  readonly #events = new EventEmitter().setMaxListeners(0);
  #length = 0;

  constructor(readonly path: string) {}

  /** Says that this many of its first bytes are final. */
  grewTo(length: number): void {
    this.#length = Math.max(this.#length, length);
    this.#events.emit("grew");
  }

  /** The whole file. It ends only once `writing` has succeeded, and otherwise fails as that does. */
  async *chunks(writing: Promise<unknown>): AsyncGenerator<Buffer> {
    const complete = writing.then(() => this.grewTo(Infinity));
    complete.catch(() => {});
    try {
      for (let start = 0; start < Infinity; ) {
        if (start >= this.#length) await Promise.race([complete, once(this.#events, "grew")]);
        const end = this.#length;
        if (end > start) yield* createReadStream(this.path, { start, end: end - 1, highWaterMark: CHUNK_BYTES });
        start = end;
      }
    } catch (error) {
      // A writer that fails may remove the file.
      await complete;
      throw error;
    }
  }
}
