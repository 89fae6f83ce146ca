/** Puts the leaves of a nested column together as plain objects, one row at a time. */

import type { NestedVector } from "./read-chunk.ts";
import type { Leaf, SchemaNode } from "./schema.ts";

export interface LeafData {
  readonly leaf: Leaf;
  readonly vector: NestedVector;
}

/** Makes the reader of a leaf's values, which is asked only for slots that have one. */
export type Decoder = (data: LeafData) => (slot: number) => unknown;

/** Undefined stands for null. */
export type RowReader = (row: number) => unknown;

interface Cursor extends LeafData {
  slot: number;
}

function levelAt({ leaf, vector: { definition, validity } }: LeafData, slot: number): number {
  if (definition) return definition[slot] as number;
  return validity ? ((validity[slot >> 3] as number) >> (slot & 7)) & 1 : leaf.maxDefinition;
}

/** Whether any row has the node at this depth of a leaf's path, where the top-level column's is 0. */
export function isEverPresent({ leaf, vector }: LeafData, depth: number): boolean {
  const { definition, nullCount = 0, length } = vector;
  if (nullCount < length || !definition) return nullCount < length;
  const levels = Buffer.from(definition.buffer, definition.byteOffset, definition.length);
  for (let level = levelOf(leaf, depth); level < leaf.maxDefinition; level++) if (levels.includes(level)) return true;
  return false;
}

function levelOf({ repetitions }: Leaf, depth: number): number {
  return repetitions.slice(0, depth + 1).filter((each) => each !== "required").length;
}

/** Reads a node that is in no list. `leaves` are all those under it, and `depth` is its place in their paths. */
export function rowReader(node: SchemaNode, depth: number, leaves: readonly LeafData[], decoder: Decoder): RowReader {
  const [first] = leaves as [LeafData];
  if (!isEverPresent(first, depth)) return () => undefined;
  const level = levelOf(first.leaf, depth);
  if (node.repetition === "repeated" || (node.children && node.annotation !== "none")) {
    const cursors = leaves.map((data) => ({ ...data, slot: 0 }));
    const starts = leaves.map(({ vector }) => rowStartsOf(vector));
    const read = cursorReader(node, depth, cursors, decoder);
    return (row) => {
      for (let at = 0; at < cursors.length; at++) (cursors[at] as Cursor).slot = starts[at]?.[row] ?? row;
      return read();
    };
  }
  if (!node.children) {
    const value = decoder(first);
    return (row) => (levelAt(first, row) < level ? undefined : value(row));
  }
  const members = membersOf(node, depth, leaves)
    .filter(([, under]) => isEverPresent(under[0] as LeafData, depth + 1))
    .map(([child, under]) => ({ name: child.name, read: rowReader(child, depth + 1, under, decoder) }));
  return (row) => (levelAt(first, row) < level ? undefined : objectOf(members, row));
}

function objectOf(members: readonly { name: string; read: RowReader }[], row: number): Record<string, unknown> {
  const object: Record<string, unknown> = {};
  for (const { name, read } of members) {
    const value = read(row);
    if (value !== undefined) object[name] = value;
  }
  return object;
}

function membersOf<Data extends LeafData>(
  node: SchemaNode,
  depth: number,
  leaves: readonly Data[],
): [SchemaNode, Data[]][] {
  return (node.children ?? []).map((child) => [
    child,
    leaves.filter(({ leaf }) => leaf.path[depth + 1] === child.name),
  ]);
}

/** Undefined where each row has one slot. */
function rowStartsOf({ repetition }: NestedVector): number[] | undefined {
  if (!repetition) return undefined;
  const starts: number[] = [];
  for (let slot = 0; slot < repetition.length; slot++) if (repetition[slot] === 0) starts.push(slot);
  return starts;
}

/** Each call reads one value of the node, and moves the cursors past it. */
function cursorReader(node: SchemaNode, depth: number, cursors: readonly Cursor[], decoder: Decoder): () => unknown {
  const [first] = cursors as [Cursor];
  const level = levelOf(first.leaf, depth);
  const present = presentReader(node, depth, cursors, decoder);
  const isAbsent = (): boolean => {
    if (levelAt(first, first.slot) >= level) return false;
    for (const cursor of cursors) cursor.slot++;
    return true;
  };
  if (node.repetition !== "repeated") return () => (isAbsent() ? undefined : present());
  const nesting = first.leaf.repetitions.slice(0, depth + 1).filter((each) => each === "repeated").length;
  return () => {
    if (isAbsent()) return [];
    const items = [present()];
    while (first.vector.repetition?.[first.slot] === nesting) items.push(present());
    return items;
  };
}

function presentReader(node: SchemaNode, depth: number, cursors: readonly Cursor[], decoder: Decoder): () => unknown {
  const [first] = cursors as [Cursor];
  if (!node.children) {
    const value = decoder(first);
    return () => value(first.slot++);
  }
  const members = membersOf(node, depth, cursors).map(([child, under]) => ({
    name: child.name,
    read: cursorReader(child, depth + 1, under, decoder),
  }));
  const [repeated] = node.children as [SchemaNode];
  if (node.annotation === "none" || repeated.repetition !== "repeated") return () => objectOf(members, 0);
  const items = members[0]?.read as () => Record<string, unknown>[];
  const [one = "", other] = repeated.children?.map(({ name }) => name) ?? [];
  if (node.annotation !== "list")
    return () => Object.fromEntries(items().map((entry) => [entry[one], entry[other ?? ""] ?? null]));
  // In the older layouts, the repeated node is itself the element.
  const isWrapped = one !== "" && other === undefined && !/^array$|_tuple$/.test(repeated.name);
  return isWrapped ? () => items().map((item) => item[one]) : items;
}
