/** A column chunk that is filled one value at a time: one page, plain and not compressed, for a scratch file. */

import type { BuiltChunk } from "./build-chunk.ts";
import { ENCODING, PAGE_HEADER, PAGE_TYPE } from "./format.ts";
import { encodeThrift } from "./thrift.ts";

/** Up to this length, a loop copies bytes faster than a call does. */
const SHORT_BYTES = 48;

/** A place in a schema, by the levels that a value has there. Each is below 256. */
export interface Levels {
  readonly definition: number;
  readonly repetition: number;
}

/** After each value comes `present`. A null has only `absent`. */
export class PlainColumn {
  #bytes = Buffer.allocUnsafeSlow(64);
  #view = viewOf(this.#bytes);
  #length = 0;
  #bits = 0;
  #entries = 0;
  #nulls = 0;
  readonly #definitions = new Runs();
  readonly #repetitions: Runs | undefined;

  constructor(private readonly levels: Levels) {
    this.#repetitions = levels.repetition > 0 ? new Runs() : undefined;
  }

  present(repetition: number): void {
    this.#entries++;
    this.#definitions.add(this.levels.definition);
    this.#repetitions?.add(repetition);
  }

  absent(definition: number, repetition: number): void {
    this.#entries++;
    this.#nulls++;
    this.#definitions.add(definition);
    this.#repetitions?.add(repetition);
  }

  boolean(bit: number): void {
    const place = this.#bits++ & 7;
    const at = place === 0 ? this.#reserve(1) : this.#length - 1;
    this.#bytes[at] = place === 0 ? bit : (this.#bytes[at] as number) | (bit << place);
  }

  int32(value: number): void {
    const at = this.#reserve(4);
    this.#view.setInt32(at, value, true);
  }

  int64(value: number | bigint): void {
    const at = this.#reserve(8);
    if (typeof value === "bigint") this.#view.setBigInt64(at, value, true);
    else {
      this.#view.setInt32(at, value, true);
      this.#view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
    }
  }

  double(value: number): void {
    const at = this.#reserve(8);
    this.#view.setFloat64(at, value, true);
  }

  /** A value of fixed width, as it is laid out. */
  fixed(source: Buffer, start: number, end: number): void {
    let at = this.#reserve(end - start);
    const bytes = this.#bytes;
    if (end - start > SHORT_BYTES) source.copy(bytes, at, start, end);
    else for (let from = start; from < end; from++) bytes[at++] = source[from] as number;
  }

  bytes(source: Buffer, start: number, end: number): void {
    this.int32(end - start);
    this.fixed(source, start, end);
  }

  text(value: string): void {
    const at = this.#reserve(4 + 3 * value.length) + 4;
    const bytes = this.#bytes;
    let length = 0;
    for (; length < value.length && length < SHORT_BYTES; length++) {
      const code = value.charCodeAt(length);
      if (code >= 0x80) break;
      bytes[at + length] = code;
    }
    if (length < value.length) length = bytes.write(value, at);
    this.#view.setInt32(at - 4, length, true);
    this.#length = at + length;
  }

  #reserve(count: number): number {
    const at = this.#length;
    this.#length += count;
    if (this.#length > this.#bytes.length) {
      const larger = Buffer.allocUnsafeSlow(2 * this.#length);
      this.#bytes.copy(larger, 0, 0, at);
      this.#bytes = larger;
      this.#view = viewOf(larger);
    }
    return at;
  }

  /** Gives what it holds, and starts afresh. */
  take(rows: number): BuiltChunk {
    const levels = [...(this.#repetitions?.take() ?? []), ...this.#definitions.take()];
    const body = [...levels, this.#bytes.subarray(0, this.#length)];
    const size = body.reduce((sum, { length }) => sum + length, 0);
    const { plain, runs } = ENCODING;
    const data = { valueCount: this.#entries, encoding: plain, definitionEncoding: runs, repetitionEncoding: runs };
    const header = { type: PAGE_TYPE.data, uncompressedSize: size, compressedSize: size, data };
    const bytes = Buffer.concat([encodeThrift(PAGE_HEADER, header), ...body]);
    const summary = { nullCount: this.#nulls, hasNaN: false };
    this.#length = this.#bits = this.#entries = this.#nulls = 0;
    return {
      bytes,
      rows,
      valueCount: data.valueCount,
      uncompressedSize: bytes.length,
      dictionaryBytes: 0,
      encodings: [plain, runs],
      summary,
      shapes: [],
    };
  }
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Levels in Parquet's hybrid encoding, with runs alone. */
class Runs {
  #bytes: number[] = [];
  #level = 0;
  #count = 0;

  add(level: number): void {
    if (level !== this.#level) this.#endRun();
    this.#level = level;
    this.#count++;
  }

  #endRun(): void {
    if (this.#count === 0) return;
    let header = this.#count * 2;
    for (; header >= 128; header >>>= 7) this.#bytes.push((header & 127) | 128);
    this.#bytes.push(header, this.#level);
    this.#count = 0;
  }

  /** With their length before them. */
  take(): Uint8Array[] {
    this.#endRun();
    const runs = Uint8Array.from(this.#bytes);
    this.#bytes = [];
    return [new Uint8Array(Uint32Array.of(runs.length).buffer), runs];
  }
}
