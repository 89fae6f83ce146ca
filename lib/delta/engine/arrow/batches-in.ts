import { isUtf8 } from "node:buffer";
import type { DuckDBTableFunction } from "@duckdb/node-api";
import type { DataChunk, LogicalType, Vector } from "@duckdb/node-bindings";
import { DataType as Arrow, type Data, DateUnit, Precision, type RecordBatch, TimeUnit } from "apache-arrow";
import { type DataType, field, INTEGER_TYPES } from "../../protocol/types.ts";
import type { Engine } from "../engine.ts";
import { Relation } from "../relation.ts";
import { engineType, text } from "../sql-text.ts";
import { type Bindings, bindings, CHUNK_ROWS, hasBit, STRING } from "./bindings.ts";

const FUNCTION = "arrow_batches";
/** Chunks are filled on the main thread, so more would only wait for it. */
const MAX_THREADS = 8;

/** The Delta type of an Arrow type whose values the engine can take as they are laid out. */
function plainTypeOf(type: Arrow): DataType | undefined {
  if (Arrow.isInt(type)) return type.isSigned ? INTEGER_TYPES[Math.log2(type.bitWidth / 8)] : undefined;
  if (Arrow.isFloat(type))
    return { [Precision.SINGLE]: "float", [Precision.DOUBLE]: "double" }[type.precision as 1] as DataType;
  if (Arrow.isDate(type)) return type.unit === DateUnit.DAY ? "date" : undefined;
  if (Arrow.isTimestamp(type) && type.unit === TimeUnit.MICROSECOND)
    return type.timezone ? "timestamp" : "timestamp_ntz";
  if (Arrow.isUtf8(type)) return "string";
  if (Arrow.isBinary(type)) return "binary";
  return Arrow.isBool(type) ? "boolean" : undefined;
}

/** Whether a column's buffers hold what its batch claims. They are copied unchecked, and the engine takes no shared memory. */
function isWhole(data: Data | undefined, type: Arrow, rows: number): boolean {
  if (rows === 0) return true;
  if (data?.typeId !== type.typeId || !(data.values?.buffer instanceof ArrayBuffer)) return false;
  const hasBits = (bits: Uint8Array | undefined): boolean => (bits?.length ?? 0) * 8 >= data.offset + rows;
  if (data.nullCount > 0 && !hasBits(data.nullBitmap)) return false;
  if (Arrow.isBool(type)) return hasBits(data.values);
  if (Arrow.isUtf8(type) || Arrow.isBinary(type)) return data.valueOffsets?.length > rows;
  return data.values instanceof type.ArrayType && data.values.length >= rows;
}

interface Offer {
  readonly batches: readonly RecordBatch[];
  readonly types: readonly DataType[];
}

interface Cursor extends Offer {
  readonly columns: readonly number[];
  batch: number;
  row: number;
}

/** By the names that queries know them by. The engine's function outlives any one operation, so it holds none itself. */
const offers = new Map<string, Offer>();

/** Lets the engine read batches of one schema where they are. Undefined unless every column has a plain layout. */
export function readInPlace(engine: Engine, batches: readonly RecordBatch[]): Relation | undefined {
  const { fields } = (batches[0] as RecordBatch).schema;
  const types = fields.flatMap(({ type }) => plainTypeOf(type) ?? []);
  if (types.length < fields.length || fields.some(({ name }) => !name)) return undefined;
  if (!batches.every((batch) => fields.every(({ type }, at) => isWhole(batch.data.children[at], type, batch.numRows))))
    return undefined;
  const name = engine.newName();
  offers.set(name, { batches, types });
  engine.onClose(() => offers.delete(name));
  engine.onceForDatabase(FUNCTION, (connection) =>
    connection.registerTableFunction({ table_function: tableFunction() } as DuckDBTableFunction),
  );
  const columns = types.map((type, at) => ({ field: field(fields[at]?.name as string, type), sql: `c${at}` }));
  return Relation.from(engine, columns, `${FUNCTION}(${text(name)})`);
}

function logicalTypeOf(duckdb: Bindings, type: DataType): LogicalType {
  return duckdb.create_logical_type(duckdb.Type[engineType(type).replace("TZ", "_TZ") as "DATE"]);
}

function tableFunction(): ReturnType<Bindings["create_table_function"]> {
  const duckdb = bindings();
  const made = duckdb.create_table_function();
  duckdb.table_function_set_name(made, FUNCTION);
  duckdb.table_function_add_parameter(made, logicalTypeOf(duckdb, "string"));
  duckdb.table_function_supports_projection_pushdown(made, true);
  duckdb.table_function_set_bind(made, (info) => {
    const name = duckdb.get_varchar(duckdb.bind_get_parameter(info, 0));
    const { batches, types } = offers.get(name) as Offer;
    for (const [at, type] of types.entries())
      duckdb.bind_add_result_column(info, `c${at}`, logicalTypeOf(duckdb, type));
    duckdb.bind_set_cardinality(
      info,
      batches.reduce((sum, { numRows }) => sum + numRows, 0),
      true,
    );
    duckdb.bind_set_bind_data(info, { name });
  });
  duckdb.table_function_set_init(made, (info) => {
    const offer = offers.get((duckdb.init_get_bind_data(info) as { name: string }).name) as Offer;
    const columns = Array.from({ length: duckdb.init_get_column_count(info) }, (_, at) =>
      duckdb.init_get_column_index(info, at),
    );
    duckdb.init_set_init_data(info, { ...offer, columns, batch: 0, row: 0 } satisfies Cursor);
    const rows = offer.batches.reduce((sum, { numRows }) => sum + numRows, 0);
    // One thread keeps the order of rows that fit one row group.
    duckdb.init_set_max_threads(info, rows > 60 * CHUNK_ROWS ? MAX_THREADS : 1);
  });
  duckdb.table_function_set_function(made, (info, chunk) =>
    fill(duckdb, duckdb.function_get_init_data(info) as Cursor, chunk),
  );
  return made;
}

function fill(duckdb: Bindings, cursor: Cursor, chunk: DataChunk): void {
  while (cursor.row === cursor.batches[cursor.batch]?.numRows) [cursor.batch, cursor.row] = [cursor.batch + 1, 0];
  const batch = cursor.batches[cursor.batch];
  const count = batch ? Math.min(CHUNK_ROWS, batch.numRows - cursor.row) : 0;
  duckdb.data_chunk_set_size(chunk, count);
  for (const [at, column] of batch ? cursor.columns.entries() : []) {
    const data = batch?.data.children[column];
    if (data) copy(duckdb, data, cursor.row, count, duckdb.data_chunk_get_vector(chunk, at));
  }
  cursor.row += count;
}

function copy(duckdb: Bindings, data: Data, from: number, count: number, vector: Vector): void {
  const put = (bytes: ArrayBufferView): void =>
    duckdb.copy_data_to_vector(vector, 0, bytes.buffer as ArrayBuffer, bytes.byteOffset, bytes.byteLength);
  // Arrow slices values and offsets, but leaves bitmaps whole.
  const firstBit = data.offset + from;
  if (data.nullCount > 0) {
    const valid = new Uint8Array(Math.ceil(count / 64) * 8);
    for (let row = 0; row < count; row++)
      valid[row >> 3] = (valid[row >> 3] as number) | (Number(hasBit(data.nullBitmap, firstBit + row)) << (row & 7));
    duckdb.vector_ensure_validity_writable(vector);
    duckdb.copy_data_to_vector_validity(vector, 0, valid.buffer, 0, valid.length);
  }
  if (Arrow.isBool(data.type)) put(new Uint8Array(count).map((_, row) => Number(hasBit(data.values, firstBit + row))));
  else if (data.valueOffsets) put(strings(duckdb, data, from, count, vector));
  else put(data.values.subarray(from, from + count));
}

const entries = new Uint32Array(CHUNK_ROWS * 4);
const entryBytes = new Uint8Array(entries.buffer);

/** The vector takes all the bytes as one string, and each entry then points at its part of them. */
function strings(duckdb: Bindings, data: Data, from: number, count: number, vector: Vector): Uint32Array {
  const offsets = (data.valueOffsets as Int32Array).subarray(from, from + count + 1);
  const first = offsets[0] as number;
  const bytes = (data.values as Uint8Array).subarray(first, offsets[count]);
  const isText = Arrow.isUtf8(data.type);
  if (isText && !isUtf8(bytes)) throw damaged();
  let address = 0;
  if (bytes.length > STRING.inline) {
    duckdb.vector_assign_string_element_len(vector, 0, bytes);
    const stored = duckdb.vector_get_data(vector, STRING.width);
    address = Number(new DataView(stored.buffer, stored.byteOffset).getBigUint64(STRING.address, true));
  }
  entries.fill(0, 0, count * 4);
  for (let row = 0; row < count; row++) {
    const start = (offsets[row] as number) - first;
    const length = (offsets[row + 1] as number) - first - start;
    // The engine trusts these addresses.
    if (length < 0 || start + length > bytes.length || (isText && ((bytes[start] ?? 0) & 0xc0) === 0x80))
      throw damaged();
    entries[row * 4] = length;
    const kept = length > STRING.inline ? 4 : length;
    for (let byte = 0; byte < kept; byte++) entryBytes[row * STRING.width + 4 + byte] = bytes[start + byte] as number;
    if (length <= STRING.inline) continue;
    entries[row * 4 + 2] = (address + start) >>> 0;
    entries[row * 4 + 3] = (address + start) / 2 ** 32;
  }
  return entries.subarray(0, count * 4);
}

function damaged(): Error {
  return new Error("A string column of the Arrow data is not UTF-8, or its offsets are wrong. Build it again.");
}
