/** A Parquet checkpoint's columns, by row group. All are decoded once, so that damage shows when it is opened. */

import { availableParallelism } from "node:os";
import { allFinished, mapAhead } from "../../concurrently.ts";
import { isUnsupported } from "../../parquet/errors.ts";
import { type Chunk, ParquetFile, sizeOf, sourceOf } from "../../parquet/file.ts";
import type { ChunkReading, NestedVector } from "../../parquet/read-chunk.ts";
import { isEverPresent, type LeafData } from "../../parquet/records.ts";
import type { SchemaNode } from "../../parquet/schema.ts";
import { runTask } from "../../parquet/tasks.ts";

/** A larger checkpoint stays compressed, and each row group is decoded again when it is read. */
const KEPT_BYTES = 2 ** 26;

/** One kind of action in one row group, which has at least one of it. */
export interface ActionColumn {
  readonly node: SchemaNode;
  readonly rows: number;
  leaves(): readonly LeafData[];
}

export async function actionColumns(bytes: Uint8Array, key: string): Promise<ActionColumn[]> {
  try {
    return await columnsOf(bytes, key, true);
  } catch (error) {
    if (!isUnsupported(error)) throw error;
  }
  const columns: ActionColumn[] = [];
  const { plainRowGroups } = await import("../arrow/parquet.ts");
  for await (const plain of plainRowGroups(bytes))
    columns.push(...(await columnsOf(plain, key, bytes.length < KEPT_BYTES / 8)));
  return columns;
}

async function columnsOf(bytes: Uint8Array, key: string, mayKeep: boolean): Promise<ActionColumn[]> {
  const file = await ParquetFile.open(sourceOf(key, bytes));
  const wanted = [...file.leaves.keys()].filter((at) => file.leaves[at]?.path[1] !== "partitionValues_parsed");
  const keeps = mayKeep && file.groups.reduce((sum, group) => sum + sizeOf(group, wanted), 0) <= KEPT_BYTES;
  const decode = await decoderFor(bytes.length);
  const groups = mapAhead(
    file.groups,
    2,
    () => 1,
    async (group) => {
      const chunks = await file.read(group, wanted);
      const decoded = await allFinished(chunks.map(async (chunk) => dataOf(chunk, await decode(readingOf(chunk)))));
      if (decoded.some(hasZeroedText)) throw new Error("its text holds zero bytes");
      return file.columns.flatMap((node): ActionColumn[] => {
        const own = decoded.filter(({ leaf }) => leaf.path[0] === node.name);
        if (!own[0] || !isEverPresent(own[0], 0)) return [];
        const stored = chunks.filter(({ leaf }) => leaf.path[0] === node.name);
        return [{ node, rows: group.rows, leaves: keeps ? constant(own) : decodingAgain(stored) }];
      });
    },
  );
  const columns: ActionColumn[] = [];
  for await (const some of groups) columns.push(...some);
  return columns;
}

// Made out here, so that neither holds what the other does.
const constant = (leaves: readonly LeafData[]) => (): readonly LeafData[] => leaves;
const decodingAgain = (chunks: readonly Chunk[]) => (): readonly LeafData[] =>
  chunks.map((chunk) => dataOf(chunk, runTask("readChunk", readingOf(chunk))));

async function decoderFor(bytes: number): Promise<(reading: ChunkReading) => NestedVector[] | Promise<NestedVector[]>> {
  if (bytes < KEPT_BYTES / 4) return (reading) => runTask("readChunk", reading);
  const { expectWork, schedule } = await import("../../parquet/threads.ts");
  expectWork(bytes, availableParallelism());
  return (reading) => schedule("readChunk", reading);
}

function readingOf(chunk: Chunk): ChunkReading {
  return { chunk, bounds: [0, chunk.rows] };
}

function dataOf({ leaf }: Chunk, [vector]: readonly NestedVector[]): LeafData {
  return { leaf, vector: vector as NestedVector };
}

/** Zeroed bytes within a page can still decode. These members are URIs or JSON, which never hold one. */
function hasZeroedText({ leaf, vector: { values } }: LeafData): boolean {
  const isChecked =
    leaf.type === "bytes" && leaf.path.length === 2 && /^(path|stats|schemaString)$/.test(leaf.path[1] as string);
  return isChecked && Buffer.from(values.buffer, values.byteOffset, values.length).includes(0);
}
