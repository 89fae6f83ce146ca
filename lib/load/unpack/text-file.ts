import { isUtf8 } from "node:buffer";
import { createReadStream, createWriteStream } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline as chain } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import type { Engine } from "../../delta/engine/engine.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import { unreadable } from "../reading/format.ts";

export const MAX_LINE_BYTES = 16 * 2 ** 20;
/** How much of a file's start is looked at to find its columns. */
const HEAD_BYTES = 128 * 2 ** 10;
const CHUNK_BYTES = 2 ** 20;
const [LF, CR] = [10, 13];
const ENCODING_REMEDY = "Save it as UTF-8, or name its encoding in csv.encoding, such as windows-1252 or utf-16.";

type Step = (chunks: AsyncIterable<Uint8Array>) => AsyncIterable<Uint8Array>;

/** Copies a file to the scratch folder through `step`, and refuses it as soon as it outgrows the disk. */
async function expand(engine: Engine, path: string, step: Step, failure: string): Promise<string> {
  const [copy, limit] = [engine.newPath(), engine.diskBudget / 2];
  async function* limited(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    try {
      for await (const chunk of step(chunks)) {
        bytes += chunk.length;
        if (bytes > limit) break;
        yield chunk;
      }
    } catch (cause) {
      engine.signal?.throwIfAborted();
      throw unreadable(failure.replace("{}", messageOf(cause)), cause);
    }
    if (bytes <= limit) return;
    const message = `The file unpacks to more than ${Math.floor(limit / 2 ** 20)} MB, half of the scratch space. Split it.`;
    throw new AlluviumError("LIMIT_EXCEEDED", message);
  }
  await pipeline(limited(createReadStream(path, { highWaterMark: 2 ** 14 })), createWriteStream(copy), {
    signal: engine.signal,
  });
  return copy;
}

export function decompress(engine: Engine, path: string, codec: "gzip" | "zstd"): Promise<string> {
  const step: Step =
    codec === "gzip" ? (chunks) => chain(chunks, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : unzstd;
  return expand(engine, path, step, `The ${codec} file is cut short or damaged ({}). Land it again.`);
}

async function* unzstd(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import("fzstd");
  const ready: Uint8Array[] = [];
  const stream = new Decompress((chunk) => ready.push(chunk));
  // A few bytes can stand for a block of 128 KB, so small bites bound what one push makes.
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += 2048) {
      stream.push(chunk.subarray(at, at + 2048));
      yield* ready.splice(0);
    }
  }
  stream.push(new Uint8Array(), true);
  yield* ready;
}

/** The file as UTF-8. */
export async function transcode(engine: Engine, path: string, encoding = "utf-8"): Promise<string> {
  const decoder = decoderFor(encoding);
  if (decoder.encoding === "utf-8") return path;
  async function* step(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  }
  return expand(engine, path, step, `The file is not in the encoding ${encoding}. Correct csv.encoding.`);
}

export function decoderFor(encoding = "utf-8"): TextDecoder {
  try {
    return new TextDecoder(encoding.replace(/^latin-/i, "latin").replace(/-sig$/i, ""), { fatal: true });
  } catch (cause) {
    throw new AlluviumError(
      "INVALID_SETTINGS",
      `csv.encoding: "${encoding}" is not an encoding. Try windows-1252 or utf-16.`,
      { cause },
    );
  }
}

export interface PlainText {
  readonly path: string;
  /** The first whole lines, without a byte-order mark. */
  readonly head: string;
  /** Whether `head` is the whole file. */
  readonly complete: boolean;
  /** Whether it is long enough for one pass over it to matter. */
  readonly long: boolean;
  /**
   * Whether the engine's own reader can be trusted with it: short lines that all end alike, and nothing `suspect`. It
   * refuses text that is not UTF-8. A short file has been asked already.
   */
  isRegular(): Promise<boolean>;
}

export function headOf(lines: Buffer, encoding = "utf-8"): string {
  return new TextDecoder(encoding).decode(lines.subarray(0, lines.indexOf(LF, HEAD_BYTES) + 1 || undefined));
}

export async function openText(path: string, suspect: (lines: Buffer) => boolean, linesBefore = 0): Promise<PlainText> {
  await using file = await open(path);
  const { size } = await file.stat();
  const { buffer: first } = await file.read(Buffer.allocUnsafe(Math.min(size, 2 * CHUNK_BYTES)));
  const long = first.length < size;
  const lines = long ? first.subarray(0, first.lastIndexOf(LF) + 1 || undefined) : first;
  let regular: Promise<boolean> | undefined;
  const isRegular = (): Promise<boolean> =>
    (regular ??= survey(path, long ? wholeLines(path) : [first], suspect, linesBefore));
  if (!long || !isText(lines)) await isRegular();
  const headEnd = lines.indexOf(LF, HEAD_BYTES) + 1 || lines.length;
  return { path, head: headOf(lines), complete: headEnd === size, long, isRegular };
}

function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/** Reads the file once, without parsing it. */
async function survey(
  path: string,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  suspect: (lines: Buffer) => boolean,
  linesBefore: number,
): Promise<boolean> {
  let [regular, sawReturn, sawBareFeed, offset] = [true, false, false, 0];
  for await (const lines of chunks) {
    if (!isText(lines)) {
      const line = linesBefore + (await firstBadLine(path, offset));
      throw unreadable(
        `Line ${line} is not UTF-8 text${isUtf8(lines) ? ": it holds a NUL byte" : ""}. ${ENCODING_REMEDY}`,
      );
    }
    const hasReturn = lines.includes(CR);
    sawReturn ||= hasReturn;
    sawBareFeed ||= hasReturn ? /\r(?!\n)|(?<!\r)\n/.test(lines.toString("latin1")) : lines.includes(LF);
    regular &&= lines.length < 2 * CHUNK_BYTES && !(sawReturn && sawBareFeed) && !suspect(lines);
    offset += lines.length;
  }
  return regular;
}

/** For a reading that began on the strength of a long file's start. A thorough look follows the refusal. */
export async function checkRegular(text: PlainText, suspect?: (lines: string) => boolean): Promise<void> {
  const refusal = unreadable("The engine cannot read this file by itself.");
  if (!(await text.isRegular())) throw refusal;
  for await (const lines of suspect ? wholeLines(text.path) : []) if (suspect?.(lines.toString())) throw refusal;
}

/** Chunks that end where a line does. A longer stretch with no line end is cut, between characters. */
async function* wholeLines(path: string): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  let held: Buffer | undefined;
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    if (held) {
      let end = held.lastIndexOf(LF) + 1;
      if (end === 0 && held.length >= 2 * CHUNK_BYTES)
        end = held.findLastIndex((byte) => (byte & 0xc0) !== 0x80 && byte !== CR);
      if (end !== 0) yield held.subarray(0, end);
      rest = held.subarray(end);
    }
    held = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
  }
  if (held) yield held;
}

async function firstBadLine(path: string, from: number): Promise<number> {
  let [line, offset] = [1, 0];
  for await (const lines of wholeLines(path)) {
    for (let start = 0; start < lines.length; line++) {
      const end = lines.indexOf(LF, start) + 1 || lines.length;
      const text = lines.subarray(start, end);
      if (offset >= from && !isText(text)) return line;
      start = end;
    }
    offset += lines.length;
  }
  return line;
}

export function tooLong(line: number): AlluviumError {
  const message = `The row at line ${line} is longer than ${MAX_LINE_BYTES / 2 ** 20} MB. Look for a quote or bracket that is never closed.`;
  return new AlluviumError("LIMIT_EXCEEDED", message);
}
