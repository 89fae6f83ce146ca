/** Decodes flat columns straight into Arrow's buffers. */

import { DataType as Arrow, type Data, makeData, RecordBatch, type Schema, Struct } from "apache-arrow";
import { allFinished, mapAhead } from "../../../concurrently.ts";
import { type ParquetFile, type RowGroup, sizeOf } from "../../../parquet/file.ts";
import { expectWork, schedule } from "../../../parquet/threads.ts";
import type { Vector } from "../../../parquet/vectors.ts";
import { flatBatches } from "../../engine/arrow/batches-out.ts";
import { partitionRows, positionColumns } from "../../engine/parquet/scan-files.ts";
import type { Relation } from "../../engine/relation.ts";
import { column, compare, typedLiteral } from "../../expression/ast.ts";
import { type AddFile, totalSize } from "../../protocol/actions.ts";
import { partitionValues } from "../../protocol/partition-values.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructField } from "../../protocol/types.ts";
import { readFiles } from "../read-files.ts";
import type { StoredColumns } from "../row-plan.ts";
import { findColumns } from "./columns.ts";
import { openDataFile, unlessUnsupported } from "./files.ts";
import { integerBytesOf } from "./from-arrow.ts";
import { isTooLarge } from "./row-groups.ts";
import { bytesAhead } from "./write.ts";

const BATCH_ROWS = 65_536;
const FILES_AHEAD = 8;
/** So that tiny row groups are not all asked for at once. */
const MIN_WEIGHT = 2 ** 20;

interface FoundGroup {
  /** Its file's place in the list. */
  readonly id: number;
  readonly file: ParquetFile;
  readonly group: RowGroup;
  readonly leaves: readonly number[];
}

/** Every row of the files. What the page layer cannot read comes last, from the engine. */
export async function* batchesFromPages(stored: StoredColumns, schema: Schema): AsyncGenerator<RecordBatch> {
  const { work, definition, files, fields } = stored;
  /** For each file that the engine must read, the row to start at. */
  const left = new Map<number, number>();
  expectWork(totalSize(files), work.engine.threads);
  const constantsOf = partitionReader(stored, schema);
  const decoded = mapAhead(
    groupsIn(stored, left),
    bytesAhead(work),
    ({ group, leaves }) => Math.max(MIN_WEIGHT, sizeOf(group, leaves)),
    async (found) => ({ ...found, columns: await unlessUnsupported(work, decode(stored, found, schema)) }),
  );
  for await (const { id, group, columns } of decoded) {
    if (!columns && !left.has(id)) left.set(id, group.firstRow);
    if (!columns || left.has(id)) continue;
    const constants = await constantsOf(files[id] as AddFile);
    for (const [at, { length }] of (columns[0] ?? []).entries()) {
      let next = 0;
      const children = fields.map((field) => {
        const constant = constants.get(field);
        return constant ? repeated(constant, length) : (columns[next++]?.[at] as Data);
      });
      yield new RecordBatch(schema, makeData({ type: new Struct(schema.fields), length, children }));
    }
  }

  const names = fields.map(({ name }) => name);
  const [, row] = positionColumns(work.engine);
  for (const [start, ids] of filesByStart(left)) {
    const rest = (part: Relation): Relation =>
      part.where(compare(">=", column(row), typedLiteral("long", String(start))));
    for await (const part of readFiles(work, definition, files, { ids, columns: names }))
      yield* flatBatches((start > 0 ? rest(part) : part).pick(names), schema);
  }
}

function filesByStart(left: ReadonlyMap<number, number>): Map<number, number[]> {
  const byStart = new Map<number, number[]>();
  for (const [id, start] of left) if (!byStart.get(start)?.push(id)) byStart.set(start, [id]);
  return byStart;
}

function isStored(definition: TableDefinition, field: StructField): boolean {
  return !definition.partitionFields.includes(field);
}

async function* groupsIn(
  { work, definition, files, fields }: StoredColumns,
  left: Map<number, number>,
): AsyncGenerator<FoundGroup> {
  const wanted = fields.filter((field) => isStored(definition, field));
  const open = async ([id, add]: [number, AddFile]): Promise<[number, ParquetFile | undefined]> => [
    id,
    add.deletionVector ? undefined : await unlessUnsupported(work, openDataFile(work, add)),
  ];
  for await (const [id, file] of mapAhead(files.entries(), FILES_AHEAD, () => 1, open)) {
    const leaves = file && findColumns(file, wanted, definition.mapping)?.leaves;
    if (!leaves || file.groups.some((group) => isTooLarge(group, leaves))) left.set(id, 0);
    else for (const group of file.groups) yield { id, file, group, leaves };
  }
}

/** For each stored column, its part of each batch. */
async function decode(
  { work, definition, fields }: StoredColumns,
  found: FoundGroup,
  schema: Schema,
): Promise<Data[][]> {
  work.engine.checkNotStopped();
  const { file, group, leaves } = found;
  const types = schema.fields
    .filter((_, at) => isStored(definition, fields[at] as StructField))
    .map(({ type }) => type);
  const count = Math.ceil(group.rows / BATCH_ROWS);
  const bounds = Array.from({ length: count + 1 }, (_, at) => Math.min(group.rows, at * BATCH_ROWS));
  return allFinished(
    (await file.read(group, leaves)).map(async (chunk, at) => {
      const vectors = await schedule("readChunk", { chunk, bounds, integerBytes: integerBytesOf(types[at]) });
      return vectors.map((vector) => dataOf(vector, types[at]));
    }),
  );
}

function dataOf({ length, nullCount, validity, values, offsets }: Vector, type: Arrow): Data {
  return makeData({ type, length, nullCount, nullBitmap: validity, valueOffsets: offsets, data: values } as never);
}

/** Gives a file's partition values as Arrow data of one row. The engine says what their text means. */
function partitionReader(
  { work, definition, fields }: StoredColumns,
  schema: Schema,
): (file: AddFile) => Promise<Map<StructField, Data>> {
  const wanted = fields.filter((field) => !isStored(definition, field));
  const known = new Map<string, Map<StructField, Data>>();
  return async (file) => {
    const values = partitionValues(definition, file);
    const found = known.get(JSON.stringify(values)) ?? new Map();
    if (found.size === wanted.length) return found;
    const names = wanted.map(({ name }) => name);
    const rows = partitionRows(work.engine, definition.partitionFields, [values], work.engine.hidden("partition"));
    for await (const { data } of flatBatches(
      rows.pick(names),
      schema.selectAt(wanted.map((each) => fields.indexOf(each))),
    ))
      for (const [at, field] of wanted.entries()) found.set(field, data.children[at]);
    known.set(JSON.stringify(values), found);
    return found;
  };
}

function repeated(one: Data, length: number): Data {
  const { type, nullCount, valueOffsets } = one;
  const bitmapBytes = Math.ceil(length / 8);
  const size = valueOffsets ? valueOffsets[1] : one.values.byteLength;
  const value = new Uint8Array(one.values.buffer, one.values.byteOffset, size);
  const values = Arrow.isBool(type)
    ? new Uint8Array(bitmapBytes).fill((value[0] as number) & 1 ? 255 : 0)
    : Buffer.alloc(size * length, size > 0 ? value : undefined);
  const offsets = valueOffsets && new Int32Array(length + 1).map((_, row) => row * size);
  const validity = nullCount > 0 ? new Uint8Array(bitmapBytes) : undefined;
  return dataOf({ length, nullCount: nullCount * length, validity, values, offsets }, type);
}
