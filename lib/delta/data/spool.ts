/** Passes a stream to the engine through scratch files, as many at a time as the disk budget allows. */

import { rm, writeFile } from "node:fs/promises";
import { AlluviumError } from "../../errors.ts";
import type { Engine } from "../engine/engine.ts";
import type { Relation } from "../engine/relation.ts";

export interface Spooled {
  /** What `read` made of the first files. Empty for an empty stream. */
  readonly first: readonly Relation[];
  /** Only a stream that fits the budget can be read a second time. */
  parts(): AsyncGenerator<Relation>;
}

/** Each piece becomes a file. */
export async function spool(
  engine: Engine,
  pieces: AsyncIterator<Uint8Array | string>,
  read: (paths: readonly string[]) => Promise<readonly Relation[]>,
): Promise<Spooled> {
  const fill = async (): Promise<{ paths: string[]; done: boolean; rows: readonly Relation[] }> => {
    const paths: string[] = [];
    let done = false;
    for (let bytes = 0; bytes < engine.diskBudget / 3; ) {
      engine.signal?.throwIfAborted();
      const next = await pieces.next();
      done = next.done === true;
      if (next.done) break;
      paths.push(engine.newPath());
      await writeFile(paths.at(-1) as string, next.value);
      bytes += Buffer.byteLength(next.value);
    }
    return { paths, done, rows: paths.length > 0 ? await read(paths) : [] };
  };
  let held = await fill();
  let consumed = false;
  return {
    first: held.rows,
    async *parts() {
      if (consumed) {
        const message =
          "The table changed, and a stream larger than the disk budget cannot be read again. Run the write again.";
        throw new AlluviumError("METADATA_CHANGED", message, { retryable: true });
      }
      yield* held.rows;
      while (!held.done) {
        consumed = true;
        for (const path of held.paths) await rm(path);
        held = await fill();
        yield* held.rows;
      }
    },
  };
}
