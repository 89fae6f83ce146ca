import { type Data, makeData, RecordBatch, type Struct, util } from "apache-arrow";
import { type DataType, decimalOf, field, type StructType, struct } from "../protocol/types.ts";
import { arrowSchema, arrowType } from "./types.ts";

/** A batch from rows shaped like the log's JSON, in which numbers may also be given as their digits. */
export function buildBatch(schema: StructType, rows: readonly object[]): RecordBatch {
  return new RecordBatch(arrowSchema(schema), buildColumn(schema, rows) as Data<Struct>);
}

function buildColumn(type: DataType, given: readonly unknown[]): Data {
  const scalar = typeof type === "string" ? scalarOf(type) : undefined;
  const values = scalar ? given.map((value) => (value == null ? undefined : scalar(value))) : given;
  const nullBitmap = new Uint8Array(Math.ceil(values.length / 64) * 8);
  let nullCount = 0;
  values.forEach((value, row) => {
    if (value == null) nullCount++;
    else nullBitmap[row >> 3] = (nullBitmap[row >> 3] as number) | (1 << (row & 7));
  });
  const common = { type: arrowType(type), length: values.length, nullBitmap, nullCount };
  return makeData({ ...common, ...buffersOf(type, values, common.type.ArrayType) } as never);
}

function buffersOf(type: DataType, values: readonly unknown[], ArrayType: Float64ArrayConstructor): object {
  if (type === "string" || type === "binary") {
    const texts = values as (string | undefined)[];
    const valueOffsets = offsetsOf(texts.map((text) => (text ? Buffer.byteLength(text) : 0)));
    const data = Buffer.alloc(valueOffsets.at(-1) as number);
    for (const [row, text] of texts.entries()) if (text) data.write(text, valueOffsets[row] as number);
    return { valueOffsets, data };
  }
  if (type === "boolean") return { data: util.packBools(values) };
  if (decimalOf(type)) {
    const halves = (values as (bigint | undefined)[]).flatMap((value = 0n) => [value, value >> 64n]);
    return { data: new Uint32Array(BigInt64Array.from(halves).buffer) };
  }
  if (typeof type === "string") {
    const data = new ArrayType(values.length);
    for (const [row, value] of values.entries()) if (value !== undefined) data[row] = value as number;
    return { data };
  }
  if (type.type === "struct") {
    const rows = values as (Record<string, unknown> | undefined)[];
    const childOf = (name: string): unknown[] => rows.map((row) => row?.[name]);
    return { children: type.fields.map((each) => buildColumn(each.type, childOf(each.name))) };
  }
  const lists = values.map((value): unknown[] =>
    type.type === "array"
      ? ((value ?? []) as unknown[])
      : Object.entries(value ?? {}).map(([key, value]) => ({ key, value })),
  );
  const element =
    type.type === "array" ? type.elementType : struct([field("key", type.keyType), field("value", type.valueType)]);
  return { valueOffsets: offsetsOf(lists.map((list) => list.length)), child: buildColumn(element, lists.flat()) };
}

function offsetsOf(lengths: readonly number[]): Int32Array {
  const offsets = new Int32Array(lengths.length + 1);
  for (const [row, length] of lengths.entries()) offsets[row + 1] = (offsets[row] as number) + length;
  return offsets;
}

/** Turns a JSON value into what the type's buffer holds. Undefined where it has no exact form. */
function scalarOf(type: DataType): (value: unknown) => unknown {
  const size = decimalOf(type);
  if (size) return (value) => scaled(String(value), size.scale);
  switch (type) {
    case "string":
    case "binary":
      return String;
    case "boolean":
      return (value) => String(value) === "true";
    case "long":
      return (value) => (typeof value === "number" ? BigInt(value) : scaled(String(value), 0));
    case "date":
      return (value) => Date.parse(String(value)) / 86_400_000 || (String(value) === "1970-01-01" ? 0 : undefined);
    case "timestamp":
    case "timestamp_ntz":
      return (value) => microseconds(String(value));
    default:
      return (value) => Number(String(value));
  }
}

/** A number's digits with the point moved `scale` places. Undefined if some would be lost. */
export function scaled(text: string, scale: number): bigint | undefined {
  const [, whole, fraction = "", exponent = "0"] = /^(-?\d+)(?:\.(\d*))?(?:e([+-]?\d{1,2}))?$/i.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const [digits, shift] = [BigInt(whole + fraction), BigInt(scale + Number(exponent) - fraction.length)];
  if (shift >= 0n) return digits * 10n ** shift;
  return digits % 10n ** -shift === 0n ? digits / 10n ** -shift : undefined;
}

function microseconds(text: string): bigint | undefined {
  const [, day, time = "00:00:00", fraction = "", zone] =
    /^(\S{10})(?:[T ]([\d:]+)(?:\.(\d+))?)?(.*)$/.exec(text) ?? [];
  const whole = Date.parse(`${day}T${time}${zone || "Z"}`);
  return Number.isNaN(whole) ? undefined : BigInt(whole) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
}
