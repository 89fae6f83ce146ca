import { writeFile } from "node:fs/promises";
import type { ObjectStore } from "./object-store.ts";

/** Stores bytes as they are made, or through a scratch file if the store cannot. A failure of `bytes` is passed on as it is. */
export async function putStream(
  store: ObjectStore,
  key: string,
  bytes: AsyncIterable<Uint8Array>,
  scratchPath: () => string,
): Promise<void> {
  let failure: { error: unknown } | undefined;
  async function* watched(): AsyncGenerator<Uint8Array> {
    try {
      yield* bytes;
    } catch (error) {
      failure = { error };
      throw error;
    }
  }
  try {
    if (store.putStream) return await store.putStream(key, watched());
    const path = scratchPath();
    await writeFile(path, watched());
    await store.upload(path, key);
  } catch (error) {
    throw failure ? failure.error : error;
  }
}
