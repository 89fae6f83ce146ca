import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";

const WRITE_BUFFER_BYTES = 2 ** 22;

/**
 * Writes a local file, and has closed it when it ends. `pipeline` alone can fail while the file is still being opened,
 * which then creates the file after the caller has removed it.
 */
export async function writeChunks(
  path: string,
  chunks: AsyncIterable<Uint8Array>,
  options: { readonly flags?: "a" | "wx"; readonly flush?: boolean } = {},
): Promise<void> {
  const file = createWriteStream(path, { ...options, highWaterMark: WRITE_BUFFER_BYTES });
  const closed = new Promise<void>((resolve) => file.once("close", resolve));
  await pipeline(chunks, file).finally(() => closed);
}
