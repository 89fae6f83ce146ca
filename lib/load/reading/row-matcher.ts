import { isUtf8 } from "node:buffer";
import { open } from "node:fs/promises";
import type { Scan } from "./text-source.ts";

/** No longer row matches. */
const READ_BYTES = 2 ** 20;
/** Strings of this size are collected young. */
const WINDOW_BYTES = 2 ** 16;

export const BYTE_ORDER_MARK = String.raw`\xef\xbb\xbf`;

/** A pattern for a text's UTF-8, read as Latin-1. */
export function literalPattern(text: string): string {
  return [...Buffer.from(text)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
}

/** Counts the rows of a file that is UTF-8, and is a header and rows that match a scan's patterns. Any other has 0. */
export class RowMatcher {
  readonly #row: RegExp;
  readonly #emptyLine: RegExp;
  readonly #header: RegExp;
  readonly #checks: readonly ((text: string) => boolean)[];
  #rows = 0;

  constructor(private readonly scan: Scan) {
    this.#row = new RegExp(scan.row, "y");
    this.#emptyLine = new RegExp(scan.emptyLine ?? "(?!)", "y");
    this.#header = new RegExp(`^${scan.header ?? ""}`);
    this.#checks = [...new Set([...scan.forms.values()].flatMap(({ verify }) => verify ?? []))];
  }

  countInBytes(bytes: Buffer): number {
    const whole = this.#withLineEnd(bytes);
    return this.#advance(whole, true) === whole.length ? this.#rows : 0;
  }

  /** The start of a long file may end inside a row. */
  matchesStart(head: string): boolean {
    const bytes = Buffer.from(head);
    return this.#advance(bytes, true) > bytes.length * 0.9;
  }

  async countInFile(path: string): Promise<number> {
    await using file = await open(path);
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    for (let position = 0; ; ) {
      const read = buffer.subarray(0, (await file.read(buffer, 0, READ_BYTES, position)).bytesRead);
      const isLast = read.length < READ_BYTES;
      const bytes = isLast ? this.#withLineEnd(read) : read;
      const matched = this.#advance(bytes, position === 0);
      if (isLast || matched === 0) return matched === bytes.length ? this.#rows : 0;
      position += matched;
    }
  }

  #withLineEnd(bytes: Buffer): Buffer {
    return bytes.length === 0 || bytes.at(-1) === 10 ? bytes : Buffer.concat([bytes, Buffer.from(this.scan.lineEnd)]);
  }

  /** How many of the bytes match. */
  #advance(bytes: Buffer, startsFile: boolean): number {
    if (startsFile) this.#rows = 0;
    const end = bytes.lastIndexOf("\n") + 1;
    let at = startsFile ? this.#header.exec(bytes.toString("latin1", 0, WINDOW_BYTES))?.[0].length : 0;
    if (at === undefined) return 0;
    while (at < end) {
      const next = bytes.indexOf("\n", Math.min(at + WINDOW_BYTES, end - 1)) + 1;
      // A quoted cell can hold line ends, and reach past the window.
      const matched: number = this.#match(bytes, at, next) || this.#match(bytes, at, Math.min(end, at + READ_BYTES));
      if (matched === 0) break;
      at += matched;
    }
    return isUtf8(bytes.subarray(0, at)) ? at : 0;
  }

  #match(bytes: Buffer, start: number, end: number): number {
    const text = end - start > READ_BYTES ? "" : bytes.toString("latin1", start, end);
    if (!this.#checks.every((check) => check(text))) return 0;
    const [row, emptyLine] = [this.#row, this.#emptyLine];
    for (let length = 0; ; length = emptyLine.lastIndex) {
      for (row.lastIndex = length; row.test(text); this.#rows++) length = row.lastIndex;
      emptyLine.lastIndex = length;
      if (!emptyLine.test(text)) return length;
    }
  }
}
