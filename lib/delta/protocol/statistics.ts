import { LosslessNumber, parse, stringify } from "lossless-json";
import type { AddFile } from "./actions.ts";
import { type DataType, isFloating, isNumeric } from "./types.ts";

/** § Per-file Statistics. */

const MAX_STRING_LENGTH = 32;
const HIGHEST_CHARACTER = "\u{10FFFF}";

/** What a Parquet writer saw of one column. Times are `2026-01-31 12:00:00.123456`, in UTC. */
export interface ColumnSummary {
  readonly path: readonly string[];
  readonly type: DataType;
  readonly min?: string;
  readonly max?: string;
  readonly nullCount?: number;
  readonly hasNaN: boolean;
}

type Tree = { [name: string]: unknown };

export function serializeStatistics(numRecords: number, columns: readonly ColumnSummary[]): string {
  const [minValues, maxValues, nullCount] = [{}, {}, {}].map(() => Object.create(null)) as [Tree, Tree, Tree];
  for (const column of columns) {
    const min = column.min === undefined ? undefined : boundOf(column.type, column.min, "min");
    const max = column.max === undefined ? undefined : boundOf(column.type, column.max, "max");
    // NaN sorts highest in Spark and lies outside Parquet's bounds.
    if (min !== undefined && max !== undefined && !column.hasNaN) {
      plant(minValues, column.path, min);
      plant(maxValues, column.path, max);
    }
    if (column.nullCount !== undefined) plant(nullCount, column.path, column.nullCount);
  }
  return stringify({ numRecords, minValues, maxValues, nullCount }) as string;
}

function plant(tree: Tree, [name, ...rest]: readonly string[], value: unknown): void {
  if (rest.length === 0) tree[name as string] = value;
  else {
    tree[name as string] ??= Object.create(null);
    plant(tree[name as string] as Tree, rest, value);
  }
}

/** Undefined where JSON has no safe spelling of the bound. */
function boundOf(type: DataType, text: string, side: "min" | "max"): unknown {
  if (type === "string") return stringBound(text, side);
  if (isFloating(type)) {
    // A float's exact value stays a true bound after the column is widened to a double.
    const value = type === "float" ? Math.fround(Number(text)) : Number(text);
    return Number.isFinite(value) ? value : undefined;
  }
  if (isNumeric(type)) return new LosslessNumber(text.replace(/^(-?)\./, "$10."));
  if (type === "date") return /^\d{4}-\d\d-\d\d$/.test(text) ? text : undefined;
  if (type === "timestamp" || type === "timestamp_ntz") return timeBound(text, side, type === "timestamp" ? "Z" : "");
  return undefined;
}

function stringBound(text: string, side: "min" | "max"): string | undefined {
  const characters = [...text.slice(0, 2 * MAX_STRING_LENGTH + 2)];
  if (characters.length <= MAX_STRING_LENGTH) return text;
  const prefix = characters.slice(0, MAX_STRING_LENGTH).join("");
  if (side === "min") return prefix;
  return characters[MAX_STRING_LENGTH] === HIGHEST_CHARACTER ? undefined : prefix + HIGHEST_CHARACTER;
}

/** In milliseconds, rounded outward, since not every reader widens a maximum itself. */
function timeBound(text: string, side: "min" | "max", zone: string): string | undefined {
  const [, day, time, fraction = ""] = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(?:\.(\d+))?(?:\+00)?$/.exec(text) ?? [];
  if (!day) return undefined;
  const micros = Number(fraction.padEnd(6, "0"));
  const iso = new Date(
    Date.parse(`${day}T${time}Z`) + Math[side === "min" ? "floor" : "ceil"](micros / 1000),
  ).toISOString();
  return iso.startsWith("+") ? undefined : iso.slice(0, -1) + zone;
}

/** Statistics are only a hint, so text that is not JSON, such as a bare NaN, counts as none. */
export function parseStatistics<Shape extends object>(
  stats: string | undefined,
  read: (text: string) => unknown = JSON.parse,
): Partial<Shape> {
  try {
    return (read(stats || "{}") as Shape | null) ?? {};
  } catch {
    return {};
  }
}

/** Rows in the Parquet file, deleted ones included. */
export function physicalRows(file: Pick<AddFile, "stats">): number | undefined {
  if (!file.stats) return undefined;
  const leading = /^\{"numRecords":(\d+)[,}]/.exec(file.stats);
  return leading ? Number(leading[1]) : (parseStatistics<{ numRecords: number }>(file.stats).numRecords ?? undefined);
}

export function liveRows(file: Pick<AddFile, "stats" | "deletionVector">): number | undefined {
  const rows = physicalRows(file);
  return rows === undefined ? undefined : rows - (file.deletionVector?.cardinality ?? 0);
}

/** Undefined when a file has no count. */
export function totalRows(files: Iterable<AddFile>): number | undefined {
  let total = 0;
  for (const file of files) total += liveRows(file) ?? Number.NaN;
  return Number.isNaN(total) ? undefined : total;
}

/** Another writer's statistics, with every digit kept and `changes` on top. */
export function amendStatistics(
  stats: string | undefined,
  changes: { numRecords: number; tightBounds?: false },
): string {
  return stringify({ ...parseStatistics(stats, parse), ...changes }) as string;
}

export function decimalText(unscaled: bigint, scale: number): string {
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, point)}${scale > 0 ? "." : ""}${digits.slice(point)}`;
}

/** The same file with only its row count for statistics, for a plan that holds very many and will add none again. */
export function withoutBounds(file: AddFile): AddFile {
  const rows = physicalRows(file);
  return { ...file, stats: rows === undefined ? undefined : JSON.stringify({ numRecords: rows }) };
}
