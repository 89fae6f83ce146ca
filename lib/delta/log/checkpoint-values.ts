/** Reads a checkpoint's values as the log's JSON would hold them. */

import { LosslessNumber } from "lossless-json";
import type { LeafData } from "../../parquet/records.ts";
import { decimalSizeOf } from "../../parquet/schema.ts";
import { decimalText } from "../protocol/statistics.ts";

const MS_PER_DAY = 86_400_000;

export function jsonValues({ leaf, vector: { values, offsets } }: LeafData): (slot: number) => unknown {
  const { type, annotation, width, path } = leaf;
  const bytes = Buffer.from(values.buffer, values.byteOffset, values.length);
  const scale = decimalSizeOf(annotation)?.scale;
  const integer = (slot: number): bigint => {
    if (type === "int32") return BigInt(bytes.readInt32LE(slot * 4));
    if (type === "int64") return bytes.readBigInt64LE(slot * 8);
    const [start, end] = offsets
      ? [offsets[slot] as number, offsets[slot + 1] as number]
      : [slot * width, (slot + 1) * width];
    return BigInt.asIntN(8 * (end - start), BigInt(`0x0${bytes.toString("hex", start, end)}`));
  };
  if (scale !== undefined) return (slot) => new LosslessNumber(decimalText(integer(slot), scale));
  if (type === "boolean") return (slot) => (((bytes[slot >> 3] as number) >> (slot & 7)) & 1) === 1;
  // A binary column's bounds have no spelling.
  if (offsets && (annotation === "string" || !path.includes("stats_parsed")))
    return (slot) => bytes.toString("utf8", offsets[slot], offsets[slot + 1]);
  if (type === "float" || type === "double") {
    const numbers = new (type === "float" ? Float32Array : Float64Array)(values.buffer as ArrayBuffer);
    return (slot) => (Number.isFinite(numbers[slot]) ? numbers[slot] : undefined);
  }
  // INT96 and nanoseconds may have wrapped round. No bound is better than a false one.
  if ((type !== "int32" && type !== "int64") || annotation === "other") return () => undefined;
  if (annotation === "date") return (slot) => isoTime(Number(integer(slot)) * MS_PER_DAY)?.slice(0, 10);
  if (/^(utc|local) /.test(annotation)) {
    const perMillisecond = annotation.endsWith("micros") ? 1000n : 1n;
    return (slot) => {
      const time = integer(slot);
      const floor = (time - (time < 0n ? perMillisecond - 1n : 0n)) / perMillisecond;
      return isoTime(Number(floor))?.slice(0, annotation.startsWith("utc") ? undefined : -1);
    };
  }
  if (type === "int32") return (slot) => bytes.readInt32LE(slot * 4);
  return (slot) => {
    const number = bytes.readInt32LE(slot * 8 + 4) * 2 ** 32 + bytes.readUInt32LE(slot * 8);
    return Number.isSafeInteger(number) ? number : integer(slot);
  };
}

function isoTime(milliseconds: number): string | undefined {
  const iso = new Date(milliseconds).toJSON() as string | null;
  return iso?.length === 24 ? iso : undefined;
}
