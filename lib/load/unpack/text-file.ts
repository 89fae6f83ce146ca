import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import { AlluviumError } from "../../errors.ts";
import { unreadable } from "../report/rejection.ts";
import { copyThrough } from "./scratch-copy.ts";

/** A file's head runs to the first line end after this many bytes, but no further than `MAX_HEAD_BYTES`. */
const HEAD_BYTES = 128 * 2 ** 10;
const MAX_HEAD_BYTES = 2 * 2 ** 20;
const ENCODING_REMEDY = "Save it as UTF-8, or name its encoding in csv.encoding, such as windows-1252 or utf-16.";

/** A file that should be UTF-8. Reading it finds out. */
export interface TextFile {
  readonly path: string;
  /** The first lines, without a byte-order mark. */
  readonly head: string;
  /** Whether `head` is the whole file. */
  readonly isAllHead: boolean;
  /** The same two, for as long a head as there can be. */
  longStart(): Pick<TextFile, "head" | "isAllHead">;
  /** The bytes, of a file that is short enough to have been read whole. */
  readonly bytes?: Buffer;
  /** The text, without a byte-order mark. It fails at a line that is not UTF-8. */
  chunks(): AsyncIterable<string>;
}

export function decoderFor(encoding = "utf-8"): TextDecoder {
  try {
    return new TextDecoder(encoding.replace(/^latin-/i, "latin").replace(/-sig$/i, ""), { fatal: true });
  } catch (cause) {
    const message = `csv.encoding: "${encoding}" is not an encoding. Try windows-1252 or utf-16.`;
    throw new AlluviumError("INVALID_SETTINGS", message, { cause });
  }
}

function headLength(first: Buffer, least = HEAD_BYTES): number {
  return first.indexOf("\n", least) + 1 || first.length;
}

export function headOf(first: Buffer, encoding?: string, least?: number): string {
  return new TextDecoder(decoderFor(encoding).encoding).decode(first.subarray(0, headLength(first, least)), {
    stream: true,
  });
}

/** `linesBefore` counts the lines of the file that come before this piece of it. */
export async function openText(engine: Engine, source: string, encoding?: string, linesBefore = 0): Promise<TextFile> {
  const path = await transcode(engine, source, encoding);
  await using file = await open(path);
  const { size } = await file.stat();
  const { buffer: first } = await file.read(Buffer.allocUnsafe(Math.min(size, MAX_HEAD_BYTES)));
  const head = headOf(first);
  const chunks = (): AsyncIterable<string> => decode(engine, path, linesBefore);
  // The head decides the layout, so wrong bytes in it must be named before they mislead.
  if (/[\0\uFFFD]/.test(head)) for await (const _ of chunks());
  const bytes = first.length === size ? first : undefined;
  const longStart: TextFile["longStart"] = () => ({
    head: headOf(first, "utf-8", size),
    isAllHead: bytes !== undefined,
  });
  return { path, head, isAllHead: headLength(first) === size, longStart, bytes, chunks };
}

async function transcode(engine: Engine, path: string, encoding: string | undefined): Promise<string> {
  const decoder = decoderFor(encoding);
  if (decoder.encoding === "utf-8") return path;
  async function* toUtf8(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  }
  return copyThrough(engine, path, toUtf8, () => `The file is not in the encoding ${encoding}. Correct csv.encoding.`);
}

async function* decode(engine: Engine, path: string, linesBefore: number): AsyncGenerator<string> {
  const decoder = decoderFor();
  const textOf = async (chunk?: Buffer): Promise<string> => {
    engine.signal?.throwIfAborted();
    try {
      if (!chunk?.includes(0)) return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {}
    throw await notText(path, linesBefore);
  };
  for await (const chunk of createReadStream(path, { highWaterMark: HEAD_BYTES })) yield await textOf(chunk);
  await textOf();
}

async function notText(path: string, linesBefore: number): Promise<AlluviumError> {
  await using file = await open(path);
  let line = linesBefore + 1;
  for await (const text of file.readLines({ encoding: "latin1" })) {
    if (text.includes("\0"))
      return unreadable(`Line ${line} is not UTF-8 text: it holds a NUL byte. ${ENCODING_REMEDY}`);
    if (!isUtf8(Buffer.from(text, "latin1"))) break;
    line++;
  }
  return unreadable(`Line ${line} is not UTF-8 text. ${ENCODING_REMEDY}`);
}

/** Encodings whose characters can end in a byte that alone is a digit, or "@" or anything after it. */
const REUSES_ASCII = /^(shift_jis|gbk|gb18030|big5|euc-kr)$/;

/** Whether line ends and these marks can be found in a file's bytes, without decoding them. */
export function canCutBytes(first: Buffer, setting: string | undefined, marks: readonly string[]): boolean {
  const { encoding } = decoderFor(setting);
  const isOneByte = (mark: string): boolean =>
    Buffer.byteLength(mark) <= 1 && !(REUSES_ASCII.test(encoding) && /[0-9@-\x7f]/.test(mark));
  return !/utf-16|2022/.test(encoding) && !first.includes(0) && marks.every(isOneByte);
}

/** Whether every space of an encoding is one byte, or the encoding is UTF-8. */
export function hasSimpleSpaces(setting: string | undefined): boolean {
  const { encoding } = decoderFor(setting);
  return !REUSES_ASCII.test(encoding) && encoding !== "euc-jp";
}
