/** Encodes Arrow batches straight from their buffers, if they have just the table's columns and types. */

import { DataType as Arrow, type Data, type RecordBatch } from "apache-arrow";
import type { Vector } from "../../../parquet/vectors.ts";
import type { Relation } from "../../engine/relation.ts";
import type { AddFile } from "../../protocol/actions.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructType } from "../../protocol/types.ts";
import type { Workspace } from "../workspace.ts";
import { nodeFor, storedLeaf } from "./columns.ts";
import { unlessUnsupported } from "./files.ts";
import { GROUP_ROWS } from "./row-groups.ts";
import { type PlannedGroup, writeGroups } from "./write.ts";

const GROUP_BYTES = 2 ** 26;

export interface ArrowSource {
  /** The Delta types of their columns, whose buffers are known to be whole. */
  readonly schema: StructType;
  readonly batches: readonly RecordBatch[];
}

type Slice = readonly [batch: RecordBatch, from: number, to: number];

/** `checked` are the same rows, which fail when read if one breaks a constraint. Undefined if none can. */
export async function writeFromArrow(
  work: Workspace,
  definition: TableDefinition,
  { schema, batches }: ArrowSource,
  checked: Relation | undefined,
): Promise<AddFile[] | undefined> {
  const { fields } = definition.schema;
  const given = fields.flatMap((field) => {
    const at = schema.fields.findIndex(({ name, type }) => name === field.name && type === field.type);
    const stored = storedLeaf(field.type);
    return at >= 0 && stored ? { at, node: nodeFor(field, definition.mapping, stored, false) } : [];
  });
  if (given.length < fields.length) return undefined;
  await checked?.count();
  const destination = { columns: given.map(({ node }) => node), partitionValues: [] };
  const groups = [...groupsOf(batches)].map(
    ({ slices, bytes }): PlannedGroup => ({
      destination,
      bytes,
      contents: async () =>
        given.map(({ at }) => {
          const vectors = slices.map(([batch, from, to]) => vectorOf(batch.data.children[at] as Data, from, to));
          return { rows: { vectors, integerBytes: integerBytesOf(batches[0]?.schema.fields[at]?.type) } };
        }),
    }),
  );
  const expectedBytes = groups.reduce((sum, { bytes }) => sum + bytes, 0);
  return unlessUnsupported(work, writeGroups(work, definition, groups, { expectedBytes }));
}

/** Arrow's width for an integer or a decimal, which Parquet may store with another. */
export function integerBytesOf(type: Arrow): number | undefined {
  return Arrow.isInt(type) || Arrow.isDecimal(type) ? type.bitWidth / 8 : undefined;
}

/** On average. A slice of strings keeps the bytes of all the others, so its own size would mislead. */
function rowBytesOf({ valueOffsets, length, type }: Data): number {
  if (!valueOffsets) return Arrow.isBool(type) ? 1 : type.ArrayType.BYTES_PER_ELEMENT;
  return 4 + Math.max(0, valueOffsets[length] - valueOffsets[0]) / length;
}

function* groupsOf(batches: readonly RecordBatch[]): Generator<{ slices: Slice[]; bytes: number }> {
  let group = { slices: [] as Slice[], rows: 0, bytes: 0 };
  for (const batch of batches) {
    if (batch.numRows === 0) continue;
    const rowBytes = batch.data.children.reduce((sum, data) => sum + rowBytesOf(data), 0);
    for (let from = 0; from < batch.numRows; ) {
      const room = Math.min(GROUP_ROWS - group.rows, Math.ceil((GROUP_BYTES - group.bytes) / rowBytes));
      const count = Math.min(room, batch.numRows - from);
      group.slices.push([batch, from, from + count]);
      group = { ...group, rows: group.rows + count, bytes: group.bytes + count * rowBytes };
      from += count;
      if (count < room) continue;
      yield group;
      group = { slices: [], rows: 0, bytes: 0 };
    }
  }
  if (group.rows > 0) yield group;
}

/** Arrow slices values and offsets, but leaves bitmaps whole. */
function vectorOf(data: Data, from: number, to: number): Vector {
  const [firstBit, endBit] = [data.offset + from, data.offset + to];
  const bits = (bitmap: Uint8Array): Uint8Array => bitmap.subarray(firstBit >> 3, Math.ceil(endBit / 8));
  const common = {
    length: to - from,
    firstBit: firstBit & 7,
    validity: data.nullCount > 0 ? bits(data.nullBitmap) : undefined,
  };
  if (Arrow.isBool(data.type)) return { ...common, values: bits(data.values) };
  const offsets = (data.valueOffsets as Int32Array | undefined)?.subarray(from, to + 1);
  const words = Arrow.isDecimal(data.type) ? 4 : 1;
  const [start, end] = offsets ? [offsets[0], offsets.at(-1)] : [from * words, to * words];
  const { buffer, byteOffset, byteLength } = data.values.subarray(start, end);
  return { ...common, offsets, values: new Uint8Array(buffer, byteOffset, byteLength) };
}
