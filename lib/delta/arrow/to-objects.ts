/** Arrow batches as plain objects. docs/library.md has the mapping, in which no value loses a digit. */

import { type Data, DataType, type RecordBatch } from "apache-arrow";
import { decimalText } from "../protocol/statistics.ts";
import { PreciseDate } from "./precise-date.ts";

const DAY_MS = 86_400_000;

type Reader = (row: number) => unknown;

export function* objectsOf(batch: RecordBatch): Generator<Record<string, unknown>> {
  const read = readerOf(batch.data);
  for (let row = 0; row < batch.numRows; row++) yield read(row) as Record<string, unknown>;
}

function readerOf(data: Data): Reader {
  if (DataType.isNull(data.type)) return () => null;
  const read = valueReaderOf(data);
  return data.nullCount === 0 ? read : (row) => (data.getValid(row) ? read(row) : null);
}

function valueReaderOf({ type, values, valueOffsets, children, offset }: Data): Reader {
  const span = (row: number): [number, number] => [valueOffsets[row], valueOffsets[row + 1]];
  const items = <Item>(row: number, read: (at: number) => Item): Item[] => {
    const [from, to] = span(row);
    return Array.from({ length: to - from }, (_, at) => read(from + at));
  };
  if (DataType.isStruct(type)) {
    const members = children.map((child, at) => [type.children[at]?.name as string, readerOf(child)] as const);
    return (row) => Object.fromEntries(members.map(([name, read]) => [name, read(row)]));
  }
  if (DataType.isList(type)) {
    const element = readerOf(children[0] as Data);
    return (row) => items(row, element);
  }
  if (DataType.isMap(type)) {
    const [key, value] = (children[0] as Data).children.map(readerOf) as [Reader, Reader];
    return (row) => new Map(items(row, (at) => [key(at), value(at)]));
  }
  if (DataType.isUtf8(type)) {
    // Arrow's own decoder would drop a leading byte order mark.
    const bytes = Buffer.from(values.buffer, values.byteOffset, values.byteLength);
    return (row) => bytes.toString("utf8", ...span(row));
  }
  if (DataType.isBinary(type)) return (row) => new Uint8Array(values.subarray(...span(row)));
  if (DataType.isBool(type)) return (row) => ((values[(offset + row) >> 3] >> ((offset + row) & 7)) & 1) === 1;
  if (DataType.isDecimal(type)) return (row) => decimalText(int128(values.subarray(row * 4, row * 4 + 4)), type.scale);
  if (DataType.isDate(type)) return (row) => new Date(values[row] * DAY_MS).toISOString().split("T")[0];
  if (!DataType.isTimestamp(type)) return (row) => values[row];
  return type.timezone ? (row) => dateOf(values[row]) : (row) => dateOf(values[row]).toISOString().slice(0, -1);
}

/** `words` are the four of a 128-bit integer, the lowest first. */
function int128(words: Uint32Array): bigint {
  return BigInt.asIntN(
    128,
    words.reduceRight((high, word) => (high << 32n) | BigInt(word), 0n),
  );
}

function dateOf(epochMicroseconds: bigint): Date {
  const rest = ((epochMicroseconds % 1000n) + 1000n) % 1000n;
  const milliseconds = Number((epochMicroseconds - rest) / 1000n);
  return rest === 0n ? new Date(milliseconds) : new PreciseDate(milliseconds, Number(rest));
}
