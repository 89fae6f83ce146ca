import { type Data, DataType, type Field, TimeUnit, util, Vector } from "apache-arrow";
import { LosslessNumber } from "lossless-json";

/** Gives a row's value as the log's JSON would hold it, or undefined for null. */
export type ValueReader = (row: number) => unknown;

/** Several times faster than Arrow's own accessors, which build a proxy for every struct. */
export function valueReader(data: Data): ValueReader {
  if (data.nullCount === data.length) return () => undefined;
  const read = presentReader(data);
  return data.nullCount === 0 ? read : (row) => (data.getValid(row) ? read(row) : undefined);
}

function presentReader(data: Data): ValueReader {
  const { type, values, valueOffsets: offsets } = data;
  if (DataType.isUtf8(type)) {
    const bytes = Buffer.from(values.buffer, values.byteOffset, values.byteLength);
    return (row) => bytes.toString("utf8", offsets[row], offsets[row + 1]);
  }
  if (DataType.isInt(type))
    return (row) => (Number.isSafeInteger(Number(values[row])) ? Number(values[row]) : values[row]);
  if (DataType.isFloat(type)) return (row) => (Number.isFinite(values[row]) ? values[row] : undefined);
  if (DataType.isStruct(type)) return structReader(data);
  if (DataType.isList(type)) {
    const element = valueReader(data.children[0] as Data);
    return (row) => Array.from({ length: offsets[row + 1] - offsets[row] }, (_, at) => element(offsets[row] + at));
  }
  if (DataType.isMap(type)) {
    const [key, value] = (data.children[0] as Data).children.map(valueReader) as [ValueReader, ValueReader];
    return (row) => {
      if (offsets[row] === offsets[row + 1]) return {};
      const entries: [string, unknown][] = [];
      for (let at = offsets[row]; at < offsets[row + 1]; at++) entries.push([key(at) as string, value(at) ?? null]);
      return Object.fromEntries(entries);
    };
  }
  return rareReader(data);
}

function structReader(data: Data): ValueReader {
  const fields = (data.type.children as Field[])
    .map(({ name }, at) => ({ name, child: data.children[at] as Data }))
    .filter(({ child }) => child.nullCount < child.length)
    .map(({ name, child }) => ({ name, read: valueReader(child) }));
  return (row) => {
    const object: Record<string, unknown> = {};
    for (const { name, read } of fields) {
      const value = read(row);
      if (value !== undefined) object[name] = value;
    }
    return object;
  };
}

/** Types that only statistics have, and booleans. */
function rareReader(data: Data): ValueReader {
  const { type, values } = data;
  const vector = new Vector([data]);
  if (DataType.isDecimal(type)) {
    return (row) => {
      const [, sign, digits = ""] = /^(-?)(\d+)$/.exec(util.bigNumToString(util.BN.decimal(vector.get(row)))) ?? [];
      const padded = digits.padStart(type.scale + 1, "0");
      const point = padded.length - type.scale;
      return new LosslessNumber(`${sign}${padded.slice(0, point)}${type.scale > 0 ? "." : ""}${padded.slice(point)}`);
    };
  }
  if (DataType.isDate(type)) return (row) => isoTime(vector.get(row))?.slice(0, 10);
  if (DataType.isTimestamp(type)) {
    // INT96 arrives as nanoseconds, which wrap outside the years 1677 to 2262. No bound is better than a false one.
    if (type.unit === TimeUnit.NANOSECOND) return () => undefined;
    const perMillisecond = type.unit === TimeUnit.MICROSECOND ? 1000n : 1n;
    return (row) => {
      const floor = (values[row] - (values[row] < 0n ? perMillisecond - 1n : 0n)) / perMillisecond;
      return isoTime(Number(floor))?.slice(0, type.timezone ? undefined : -1);
    };
  }
  return DataType.isBinary(type) ? () => undefined : (row) => vector.get(row);
}

function isoTime(milliseconds: number): string | undefined {
  const iso = new Date(milliseconds).toJSON() as string | null;
  return iso?.length === 24 ? iso : undefined;
}
