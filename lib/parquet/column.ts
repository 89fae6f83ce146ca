/** A leaf's rows in the kernel's memory, and the ways to cut and combine them. */

import { unsupported } from "./errors.ts";
import { copyIn, kernel, newBytes, newNumbers, numbersOf } from "./memory.ts";
import type { Leaf } from "./schema.ts";

export interface Column {
  readonly leaf: Leaf;
  readonly rows: number;
  /** An entry is a value, a null or an empty list. A row outside any list has one. */
  readonly entries: number;
  /** For each entry. Absent outside lists. */
  readonly repetition?: Uint32Array;
  /** For each entry. Absent if all are values. */
  readonly definition?: Uint32Array;
  /** Without `indexes`, the values in order. With them, it may hold values that no row has. */
  readonly pool: Uint8Array;
  /** For each value, its position in `pool`. */
  readonly indexes?: Uint32Array;
}

export function valueCountOf({ pool, indexes, leaf }: Column): number {
  return indexes?.length ?? pool.length / leaf.width;
}

export function gather(pool: Uint8Array, width: number, indexes: Uint32Array): Uint8Array {
  const values = newBytes(indexes.length * width);
  kernel("gather", pool, width, indexes, indexes.length, values);
  return values;
}

/** The values in order. */
export function valuesOf({ pool, indexes, leaf }: Column): Uint8Array {
  return indexes ? gather(pool, leaf.width, indexes) : pool;
}

export function definitionOf({ definition, entries, leaf }: Column): Uint32Array {
  return definition ?? newNumbers(entries).fill(leaf.maxDefinition);
}

/** For each entry, its value's position in the pool. One with no value gets a position at which `gather` finds zeros. */
export function entryIndexes({ definition, indexes, entries, leaf }: Column): Uint32Array | undefined {
  if (!definition) return indexes;
  const spread = newNumbers(entries);
  kernel("spreadIndexes", definition, entries, leaf.maxDefinition, indexes, spread);
  return spread;
}

export function positionsOf(numbers: Uint32Array, value: number): Uint32Array {
  const positions = newNumbers(numbers.length + 1);
  return positions.subarray(0, kernel("positionsOf", numbers, numbers.length, value, positions));
}

/** Takes at least one column, all of one leaf. */
export function concatenate(columns: readonly Column[]): Column {
  const [first] = columns as [Column];
  if (columns.length === 1) return first;
  const { leaf } = first;
  const sum = (count: (column: Column) => number): number => columns.reduce((total, each) => total + count(each), 0);
  // Pages that share a dictionary share a pool.
  const starts = new Map<Uint8Array, number>();
  let pooled = 0;
  for (const { pool } of columns) {
    if (starts.has(pool)) continue;
    starts.set(pool, pooled);
    pooled += pool.length / leaf.width;
  }
  const isIndexed = starts.size < columns.length || columns.some(({ indexes }) => indexes);
  const indexes = isIndexed ? newNumbers(sum(valueCountOf)) : undefined;
  let at = 0;
  for (const column of indexes ? columns : []) {
    kernel("shiftIndexes", column.indexes, valueCountOf(column), starts.get(column.pool), indexes?.subarray(at));
    at += valueCountOf(column);
  }
  return {
    leaf,
    rows: sum(({ rows }) => rows),
    entries: sum(({ entries }) => entries),
    repetition: first.repetition && numbersOf(copyIn(columns.map(({ repetition }) => repetition as Uint32Array))),
    definition: columns.some(({ definition }) => definition) ? numbersOf(copyIn(columns.map(definitionOf))) : undefined,
    pool: starts.size === 1 ? first.pool : copyIn([...starts.keys()]),
    indexes,
  };
}

/** The rows between each of the ascending `bounds` and the next. It copies nothing. */
export function cut(column: Column, bounds: readonly number[]): Column[] {
  const { leaf, repetition, definition, pool, indexes } = column;
  const rowStarts = repetition && positionsOf(repetition, 0);
  const entryAt = (row: number): number => (rowStarts ? (rowStarts[row] ?? column.entries) : row);
  const valuesIn = (from: number, to: number): number =>
    definition ? kernel("countEqual", definition.subarray(from), to - from, leaf.maxDefinition) : to - from;
  let nextValue = valuesIn(0, entryAt(bounds[0] as number));
  return bounds.slice(1).map((end, at) => {
    const start = bounds[at] as number;
    const [from, to, firstValue] = [entryAt(start), entryAt(end), nextValue];
    nextValue += valuesIn(from, to);
    return {
      leaf,
      rows: end - start,
      entries: to - from,
      repetition: repetition?.subarray(from, to),
      definition: nextValue - firstValue < to - from ? definition?.subarray(from, to) : undefined,
      pool: indexes ? pool : pool.subarray(firstValue * leaf.width, nextValue * leaf.width),
      indexes: indexes?.subarray(firstValue, nextValue),
    };
  });
}

/** For each group above a leaf, a hash of where it is null and how long its lists are. Leaves under one group must agree. */
export function shapesOf(columns: readonly Column[]): number[] {
  const { repetitions } = (columns[0] as Column).leaf;
  let [repeats, defined] = [0, 0];
  return repetitions.slice(0, -1).map((group) => {
    const isList = group === "repeated";
    repeats += Number(isList);
    defined += Number(group !== "required");
    return columns.reduce((hash, { repetition, definition, entries }) => {
      const next = kernel("hashLevels", repetition, definition, entries, repeats, defined, isList, hash);
      return next < 0 ? unsupported("an item in a list that is null or empty") : next;
    }, 0);
  });
}

/** Whether pages written for one leaf mean the same under another. */
export function isStoredAlike(from: Leaf, to: Leaf): boolean {
  return from.type === to.type && from.width === to.width && from.repetitions.join() === to.repetitions.join();
}

/** The same rows under a leaf that differs in which of its levels may be null, or in the width of its integers. */
export function convert(column: Column, leaf: Leaf): Column {
  const from = column.leaf;
  if (isStoredAlike(from, leaf)) return { ...column, leaf };
  const isResized = from.type !== leaf.type || from.width !== leaf.width;
  const values = isResized ? resize(valuesOf(column), signedWidthOf(from), signedWidthOf(leaf)) : undefined;
  return {
    ...column,
    leaf,
    definition: convertLevels(column, leaf),
    ...(values && { pool: values, indexes: undefined }),
  };
}

function convertLevels({ definition, leaf: from }: Column, to: Leaf): Uint32Array | undefined {
  const listsOf = ({ repetitions }: Leaf): string => repetitions.map((each) => each === "repeated").join();
  if (listsOf(from) !== listsOf(to)) unsupported("columns of different shapes");
  if (!definition) return undefined;
  // Below the maximum, a level names the first node on the path that is null or empty.
  const levels = from.repetitions.flatMap((repetition, depth) => {
    if (repetition === "required") return [];
    if (to.repetitions[depth] === "required") return Number.NaN;
    return to.repetitions.slice(0, depth).filter((each) => each !== "required").length;
  });
  for (const [level, converted] of levels.entries())
    if (Number.isNaN(converted) && definition.includes(level)) unsupported("a null in a required column");
  return numbersOf(gather(copyIn([Uint32Array.from([...levels, to.maxDefinition])]), 4, definition));
}

/** As the kernel takes it: negative for big-endian. */
export function signedWidthOf({ type, width }: Leaf): number {
  if (type !== "int32" && type !== "int64" && type !== "fixed") unsupported(`${type} as an integer`);
  return type === "fixed" ? -width : width;
}

export function resize(values: Uint8Array, fromWidth: number, toWidth: number): Uint8Array {
  if (fromWidth === toWidth) return values;
  const count = values.length / Math.abs(fromWidth);
  const resized = newBytes(count * Math.abs(toWidth));
  if (!kernel("resizeIntegers", values, count, fromWidth, resized, toWidth))
    unsupported("a number too large for its type");
  return resized;
}
