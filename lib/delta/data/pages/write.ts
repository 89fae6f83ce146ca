/** Builds row groups ahead of the file that is being written, and streams each file to the store as it fills. */

import { allFinished, mapAhead } from "../../../concurrently.ts";
import type { BuiltChunk, ChunkRecipe } from "../../../parquet/build-chunk.ts";
import type { Codec } from "../../../parquet/format.ts";
import { type Leaf, leavesOf, type SchemaNode } from "../../../parquet/schema.ts";
import { expectWork, schedule } from "../../../parquet/threads.ts";
import { ParquetWriter } from "../../../parquet/writer.ts";
import { putStream } from "../../../storage/put-stream.ts";
import type { AddFile } from "../../protocol/actions.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import {
  addOf,
  newDataFile,
  summarisedLeaves,
  targetFileBytes,
  type WriteFilesOptions,
  writerFor,
} from "../new-files.ts";
import type { Workspace } from "../workspace.ts";
import { columnSummaries } from "./statistics.ts";

/** Files whose last bytes are still on their way to the store. */
const FILES_CLOSING = 2;

/** Row groups share a file only if they have the same object here. */
export interface Destination {
  readonly columns: readonly SchemaNode[];
  readonly partitionValues: readonly (string | null)[];
}

export interface PlannedGroup {
  readonly destination: Destination;
  /** Uncompressed. */
  readonly bytes: number;
  /** Fetches what each leaf is made from. */
  contents(): Promise<readonly Pick<ChunkRecipe, "rows">[]>;
}

interface BuiltGroup {
  readonly destination: Destination;
  readonly chunks: readonly BuiltChunk[];
}

/** The uncompressed bytes of row groups that are fetched and worked on at once. A bucket needs more to stay busy. */
export function bytesAhead({ store }: Workspace): number {
  return store.localPath ? 3 * 2 ** 23 : 3 * 2 ** 24;
}

/** If it fails, it takes its files away again. */
export async function writeGroups(
  work: Workspace,
  definition: TableDefinition,
  groups: Iterable<PlannedGroup> | AsyncIterable<PlannedGroup>,
  options: WriteFilesOptions & { readonly expectedBytes: number },
): Promise<AddFile[]> {
  const { engine, store } = work;
  const codec = writerFor(work, definition).compression as Codec;
  const targetBytes = options.targetBytes ?? targetFileBytes(work, definition);
  const built = buildGroups(work, groups, codec, options.expectedBytes);
  const keys: string[] = [];
  const files: Promise<AddFile>[] = [];
  try {
    let next = await built.next();
    while (!next.done) {
      const { destination } = next.value;
      const writer = new ParquetWriter(destination.columns, codec);
      const { key, ...file } = newDataFile(definition, destination.partitionValues);
      keys.push(key);
      await new Promise<void>((whenSent, whenFailed) => {
        async function* bytes(): AsyncGenerator<Uint8Array> {
          yield writer.start();
          while (!next.done && next.value.destination === destination) {
            yield* writer.addGroup(next.value.chunks);
            engine.progress.add({ rowsWritten: next.value.chunks[0]?.rows ?? 0 });
            next = await built.next();
            if (writer.size >= targetBytes) break;
          }
          yield writer.finish();
          whenSent();
        }
        const stored = putStream(store, key, bytes(), () => engine.newPath()).then(() => {
          const columns = columnSummaries(summarisedLeaves(definition), writer.leaves, writer.summaries);
          engine.progress.add({ filesWritten: 1 });
          return addOf({ ...file, size: writer.size }, { rows: writer.rows, columns }, options.dataChange);
        });
        stored.catch(whenFailed);
        files.push(stored);
      });
      await files.at(-1 - FILES_CLOSING);
    }
    return await allFinished(files);
  } catch (error) {
    await Promise.allSettled([built.return(undefined), ...files]);
    // Vacuum takes what a role that may not delete leaves here.
    await store.delete(keys).catch(() => {});
    throw error;
  }
}

/** `expectedBytes` decides only how many threads help. */
export function buildGroups(
  work: Workspace,
  groups: Iterable<PlannedGroup> | AsyncIterable<PlannedGroup>,
  codec: Codec,
  expectedBytes: number,
): AsyncGenerator<BuiltGroup> {
  expectWork(expectedBytes, work.engine.threads);
  return mapAhead(
    groups,
    bytesAhead(work),
    ({ bytes }) => bytes,
    (group) => build(work, group, codec),
  );
}

async function build({ engine }: Workspace, group: PlannedGroup, codec: Codec): Promise<BuiltGroup> {
  engine.checkNotStopped();
  const { destination } = group;
  const leaves = leavesOf(destination.columns);
  const recipes = (await group.contents()).map((content, at) => ({ ...content, leaf: leaves[at] as Leaf, codec }));
  return { destination, chunks: await allFinished(recipes.map((recipe) => schedule("buildChunk", recipe))) };
}
