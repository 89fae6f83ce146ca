/**
 * The engine's own parsing is several times faster than our checked conversions, and is exact for values in their
 * commonest form. One regular expression over a whole file proves that it holds no other.
 */

import { isUtf8 } from "node:buffer";
import { open } from "node:fs/promises";
import { PLAIN_DATE, PLAIN_TIME } from "../../delta/engine/convert-text.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { type DataType, decimalOf, isInteger, type StructType } from "../../delta/protocol/types.ts";
import type { Dialect } from "../formats/csv/layout.ts";
import type { PlainText } from "../unpack/text-file.ts";
import { unreadable } from "./format.ts";

const READ_BYTES = 2 ** 20;
/** Strings of this size are collected young. */
const WINDOW_BYTES = 2 ** 16;
/** The pattern for many more would be too large to compile. */
const MAX_COLUMNS = 300;
const WHOLE = String.raw`-?(?:0|[1-9]\d{0,17})`;
/** A double holds any 15 digits. */
const SHORT_NUMBER = String.raw`-?(?![\d.]{16})(?:0|[1-9]\d*)(?:\.\d+)?`;
const JSON_STRING = String.raw`"[^"\\\0-\x1f]*(?:\\[^\0-\x1f][^"\\\0-\x1f]*)*"`;

/** For each column, the type that the engine may parse it as. The others are read as text. */
export type PlainTypes = readonly (DataType | undefined)[];

/** What is out of the type's range, or no day of the calendar, fails the query. */
export function patternOf(type: DataType | undefined): string | undefined {
  if (type === undefined) return undefined;
  if (isInteger(type)) return WHOLE;
  const scale = decimalOf(type)?.scale;
  if (scale !== undefined) return scale > 0 ? String.raw`${WHOLE}(?:\.\d{1,${scale}})?` : WHOLE;
  const patterns = { double: SHORT_NUMBER, boolean: "true|false", date: PLAIN_DATE, timestamp: `${PLAIN_TIME}Z?` };
  return (patterns as Record<string, string | undefined>)[String(type)];
}

const escaped = (text: string): string =>
  [...Buffer.from(text)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");

export interface PlainLines {
  readonly line: string;
  /** Those of the types that the pattern vouches for. */
  readonly types: PlainTypes;
}

/** `head` shows whether to expect quotes, and which line end. */
export function plainCsv(wanted: PlainTypes, { delimiter, quote }: Dialect, head: string): PlainLines {
  const [mark, q] = [escaped(delimiter), escaped(quote)];
  const quoted = quote !== "" && head.includes(quote);
  const bare = String.raw`[^${mark}${q}\r\n\0]*`;
  const text = quoted ? String.raw`(?:${q}[^${q}\r\n\0]*(?:${q}${q}[^${q}\r\n\0]*)*${q}|${bare})` : bare;
  // Such a delimiter could be taken for a part of a value.
  const types = wanted.map((type) => (patternOf(type) && !/[\w .:-]/.test(delimiter) ? type : undefined));
  const cells = types.map((type) => {
    const value = patternOf(type);
    return value ? `(?:${value}${quoted ? `|${q}(?:${value})?${q}` : ""})?` : text;
  });
  return { line: `(?:${cells.join(mark)})?${head.includes("\r") ? "\\r" : ""}\\n`, types };
}

/** Objects whose keys are some of `schema`'s, in its order. Undefined for nested ones. */
export function plainJson(wanted: PlainTypes, schema: StructType): PlainLines | undefined {
  if (schema.fields.some(({ type }) => type !== "string")) return undefined;
  // The engine passes a fraction through a double.
  const types = wanted.map((type) => (type && patternOf(type) && !decimalOf(type) ? type : undefined));
  const members = schema.fields.map(({ name }, at) => {
    const [type, value] = [types[at], patternOf(types[at])];
    const spelt = type === "date" || type === "timestamp" ? `"${value}"` : value;
    const other = `${JSON_STRING}|(?!-0\\b[^.])${decimalOf(wanted[at] ?? "string") ? SHORT_NUMBER : WHOLE}`;
    return String.raw`(?:${escaped(JSON.stringify(name))}: ?(?:${spelt ?? other}|null)(?:, ?(?=")|(?=\})))?`;
  });
  return { line: String.raw`(?:\{${members.join("")}\})?\r?\n`, types };
}

/** Tells whether every line of a text matches. Its last may lack a line end. */
export function matcherOf({ line, types }: PlainLines): (text: string) => boolean {
  if (types.length > MAX_COLUMNS) return () => false;
  // Each repeat takes a place on the matcher's stack.
  const lines = new RegExp(`(?:${line}){1,32}`, "y");
  const matches = (text: string): boolean => {
    for (lines.lastIndex = 0; lines.lastIndex < text.length; ) if (!lines.test(text)) return false;
    return true;
  };
  return (text) => (text.endsWith("\n") ? matches(text) : matches(`${text}\n`) || matches(`${text}\r\n`));
}

/**
 * Says whether the engine may parse a long file. If its start is plain, it gives at once the mark for such queries to
 * carry, and proves the rest beside them. They fail if the proof does, and from then on it gives no mark.
 */
export function plainGuess(
  engine: Engine,
  { path, head }: PlainText,
): (lines: PlainLines, header: boolean) => string | undefined {
  const marks = new Map<string, string | undefined>();
  return (lines, header) => {
    if (marks.has(lines.line)) return marks.get(lines.line);
    if (!matcherOf(lines)(Buffer.from(header ? head.slice(head.indexOf("\n") + 1) : head).toString("latin1")))
      return undefined;
    const prove = async (): Promise<void> => {
      if (await hasOnlyLines(path, lines, header)) return;
      marks.set(lines.line, undefined);
      throw unreadable("A later line of the file is not as plain as its first.");
    };
    marks.set(lines.line, engine.assume(prove()));
    return marks.get(lines.line);
  };
}

/** Whether the file is UTF-8, and every line of it matches, apart from a header. */
export async function hasOnlyLines(path: string, lines: PlainLines, header: boolean): Promise<boolean> {
  const matches = matcherOf(lines);
  await using file = await open(path);
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  for (let position = 0; ; ) {
    const bytes = buffer.subarray(0, (await file.read(buffer, 0, READ_BYTES, position)).bytesRead);
    const end = bytes.lastIndexOf("\n") + 1;
    if (end === 0) return bytes.length < READ_BYTES && isUtf8(bytes) && matches(bytes.toString("latin1"));
    if (!isUtf8(bytes.subarray(0, end))) return false;
    for (let at = position === 0 && header ? bytes.indexOf("\n") + 1 : 0; at < end; ) {
      const next = bytes.indexOf("\n", Math.min(at + WINDOW_BYTES, end - 1)) + 1;
      if (!matches(bytes.toString("latin1", at, next))) return false;
      at = next;
    }
    position += end;
  }
}
