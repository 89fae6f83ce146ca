import type { ObjectStore } from "../../storage/object-store.ts";
import type { Engine } from "../engine/engine.ts";
import type { WriterOptions } from "../engine/parquet/write.ts";
import type { CachedFiles } from "./file-cache.ts";
import { LocalCopies } from "./local-copies.ts";

/** What it takes to read and write one table's data files during one operation. */
export interface Workspace {
  readonly engine: Engine;
  readonly store: ObjectStore;
  readonly copies: LocalCopies;
  readonly writer: WriterOptions;
}

export function workspace(
  engine: Engine,
  store: ObjectStore,
  writer: WriterOptions = {},
  cache?: CachedFiles,
): Workspace {
  return { engine, store, copies: new LocalCopies(engine, store, cache), writer };
}

/** What an engine must be opened with, to read a table's files in place. */
export function localPathsOf(store: ObjectStore): string[] {
  return store.localPath ? [store.location] : [];
}
