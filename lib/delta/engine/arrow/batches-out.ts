import type { Vector } from "@duckdb/node-bindings";
import * as arrow from "apache-arrow";
import { AlluviumError } from "../../../errors.ts";
import { decimalOf } from "../../protocol/types.ts";
import { withVariantsAsText } from "../export.ts";
import type { Relation } from "../relation.ts";
import { bindings, CHUNK_ROWS, hasBit, STRING } from "./bindings.ts";

const BATCH_ROWS = 32 * CHUNK_ROWS;
/** A batch ends early once a column has this much text. */
const BATCH_TEXT_BYTES = 2 ** 25;
/** Arrow's offsets have 32 bits. */
const MAX_TEXT_BYTES = 2 ** 31 - 1;
/** Bytes between two strings that lie closer than a page can be read, since they are on the page of one or the other. */
const PAGE_BYTES = 4096;

/** Rows with no nested column as Arrow batches of `schema`, copied from the engine's data chunks as they are computed. */
export async function* flatBatches(rows: Relation, schema: arrow.Schema): AsyncGenerator<arrow.RecordBatch> {
  const duckdb = bindings();
  const text = withVariantsAsText(rows);
  const wide = text.columns.map(({ field, sql }) => {
    const scale = decimalOf(field.type)?.scale;
    return { field, sql: scale === undefined ? sql : `CAST(${sql} AS DECIMAL(38, ${scale}))` };
  });
  let columns: Column[] | undefined;
  let length = 0;
  const finish = (): arrow.RecordBatch => {
    const children = (columns as Column[]).map((column) => column.finish(length));
    const data = arrow.makeData({ type: new arrow.Struct(schema.fields), length, children });
    [columns, length] = [undefined, 0];
    return new arrow.RecordBatch(schema, data);
  };
  for await (const { chunk } of rows.engine.chunks(text.project(wide).sql)) {
    const count = duckdb.data_chunk_get_size(chunk);
    const vectors = schema.fields.map((_, at) => duckdb.data_chunk_get_vector(chunk, at));
    const full: arrow.RecordBatch[] = [];
    for (let from = 0, to = 0; from < count; from = to) {
      columns ??= schema.fields.map(({ type }) => new Column(type));
      to = columns.reduce((end, column, at) => column.reach(vectors[at] as Vector, from, end), count);
      for (const [at, column] of columns.entries()) column.add(vectors[at] as Vector, from, to, length);
      length += to - from;
      if (length + CHUNK_ROWS > BATCH_ROWS || columns.some(({ textBytes }) => textBytes > BATCH_TEXT_BYTES))
        full.push(finish());
    }
    // The garbage collector does not know how much a chunk holds.
    duckdb.data_chunk_reset(chunk);
    yield* full;
  }
  if (length > 0) yield finish();
}

/** One column of one batch. */
class Column {
  textBytes = 0;
  readonly #duckdb = bindings();
  /** Zero for text. */
  readonly #width: number;
  #values: Uint8Array;
  readonly #offsets: Int32Array;
  #valid?: Uint8Array;

  constructor(private readonly type: arrow.DataType) {
    const isText = arrow.DataType.isUtf8(type) || arrow.DataType.isBinary(type);
    this.#width = isText ? 0 : arrow.DataType.isDecimal(type) ? 16 : (type.ArrayType.BYTES_PER_ELEMENT ?? 1);
    this.#values = Buffer.allocUnsafeSlow(BATCH_ROWS * this.#width);
    this.#offsets = new Int32Array(isText ? BATCH_ROWS + 1 : 0);
  }

  /** Where to stop taking a vector's rows, since the text of one chunk may be more than a batch can hold. */
  reach(vector: Vector, from: number, to: number): number {
    if (this.#width > 0) return to;
    const valid = this.#validity(vector, to);
    const data = this.#duckdb.vector_get_data(vector, to * STRING.width);
    const entries = new Uint32Array(data.buffer, data.byteOffset, to * 4);
    let [row, bytes] = [from, this.textBytes];
    for (; row < to && bytes <= BATCH_TEXT_BYTES; row++)
      if (!valid || hasBit(valid, row)) bytes += entries[row * 4] as number;
    if (bytes <= MAX_TEXT_BYTES) return row;
    throw new AlluviumError(
      "LIMIT_EXCEEDED",
      "A value is about 2 GB or longer, which Arrow cannot hold. Leave its column out.",
    );
  }

  #validity(vector: Vector, rows: number): Uint8Array | null {
    return this.#duckdb.vector_get_validity(vector, Math.ceil(rows / 64) * 8);
  }

  /** Puts the vector's rows `from` up to `to` at row `at` of the batch. */
  add(vector: Vector, from: number, to: number, at: number): void {
    if (arrow.DataType.isNull(this.type)) return;
    const [valid, width, count] = [this.#validity(vector, to), this.#width, to - from];
    const stride = width || STRING.width;
    const data = this.#duckdb.vector_get_data(vector, to * stride).subarray(from * stride);
    if (width > 0) this.#values.set(data, at * width);
    else this.#addText(data, valid, from, at, count);
    for (let row = 0; valid && row < count; row++) {
      if (hasBit(valid, from + row)) continue;
      this.#valid ??= new Uint8Array(BATCH_ROWS / 8).fill(255);
      clearBit(this.#valid, at + row);
      // Under a null lies whatever the engine's memory last held.
      for (let byte = 0; byte < width; byte++) this.#values[(at + row) * width + byte] = 0;
    }
  }

  #addText(data: Uint8Array, valid: Uint8Array | null, from: number, at: number, count: number): void {
    const entries = new Int32Array(data.buffer, data.byteOffset, count * 4);
    const offsets = this.#offsets.subarray(at, at + count + 1);
    let bytes = this.textBytes;
    for (let row = 0; row < count; row++) {
      if (!valid || hasBit(valid, from + row)) bytes += entries[row * 4] as number;
      offsets[row + 1] = bytes;
    }
    if (bytes + STRING.inline > this.#values.length) {
      const expected = Math.min(BATCH_TEXT_BYTES, (bytes * BATCH_ROWS * 1.1) / (at + count));
      const grown = new Uint8Array(Math.max(bytes, Math.ceil(expected)) + STRING.inline);
      grown.set(this.#values.subarray(0, this.textBytes));
      this.#values = grown;
    }
    this.textBytes = bytes;
    if (copyShortStrings(entries, offsets, this.#values)) copyLongStrings(entries, offsets, this.#values);
  }

  finish(length: number): arrow.Data {
    const { type } = this;
    if (arrow.DataType.isNull(type)) return arrow.makeData({ type, length });
    const used = this.#values.subarray(0, this.#width > 0 ? length * this.#width : this.textBytes);
    // A copy, so that a small batch does not hold the room of a full one.
    const data = used.length < this.#values.length / 2 ? new Uint8Array(used) : used;
    return arrow.makeData({
      type,
      length,
      nullBitmap: this.#valid?.slice(0, Math.ceil(length / 8)),
      valueOffsets: this.#offsets.slice(0, length + 1),
      data: arrow.DataType.isBool(type) ? arrow.util.packBools(data) : data,
    } as never);
  }
}

/** Writes past the end of each, where the next goes. Returns whether any string is left. */
function copyShortStrings(entries: Int32Array, offsets: Int32Array, values: Uint8Array): boolean {
  const target = new DataView(values.buffer, values.byteOffset, values.length);
  let left = false;
  for (let row = 0; row < offsets.length - 1; row++) {
    const to = offsets[row] as number;
    const length = (offsets[row + 1] as number) - to;
    if (length > STRING.inline) left = true;
    else
      for (let word = 0; word * 4 < length; word++)
        target.setInt32(to + word * 4, entries[row * 4 + 1 + word] as number, true);
  }
  return left;
}

/** One call into the engine serves a run of strings that follow each other in its memory, and one copy those that touch. */
function copyLongStrings(entries: Int32Array, offsets: Int32Array, values: Uint8Array): void {
  const count = offsets.length - 1;
  for (let first = 0, next = 0; first < count; first = next) {
    next = first + 1;
    let size = (offsets[next] as number) - (offsets[first] as number);
    if (size <= STRING.inline) continue;
    const [low, high] = [entries[first * 4 + 2] as number, entries[first * 4 + 3] as number];
    let touching = true;
    for (; next < count; next++) {
      const length = (offsets[next + 1] as number) - (offsets[next] as number);
      if (length <= STRING.inline) continue;
      const from = ((entries[next * 4 + 2] as number) >>> 0) - (low >>> 0);
      if (entries[next * 4 + 3] !== high || from < 0 || from - size >= PAGE_BYTES) break;
      touching &&= from === size && from === (offsets[next] as number) - (offsets[first] as number);
      size = Math.max(size, from + length);
    }
    const pointer = entries.byteOffset + first * STRING.width + STRING.address;
    const run = bindings().get_data_from_pointer(entries.buffer as ArrayBuffer, pointer, size);
    if (touching) values.set(run, offsets[first]);
    for (let row = first; row < next && !touching; row++) {
      const to = offsets[row] as number;
      const length = (offsets[row + 1] as number) - to;
      const from = ((entries[row * 4 + 2] as number) - low) | 0;
      if (length > 64) values.set(run.subarray(from, from + length), to);
      else if (length > STRING.inline)
        for (let byte = 0; byte < length; byte++) values[to + byte] = run[from + byte] as number;
    }
  }
}

function clearBit(bits: Uint8Array, at: number): void {
  bits[at >> 3] = (bits[at >> 3] as number) & ~(1 << (at & 7));
}
