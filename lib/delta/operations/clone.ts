import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { ProgressMeter } from "../engine/progress.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { checkFilesExist, objectAt } from "../log/readability.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type AddFile, totalSize } from "../protocol/actions.ts";
import { vectorPath } from "../protocol/deletion-vector.ts";
import { checkWritable } from "../protocol/features.ts";
import { READERS, readersOf } from "../protocol/lockouts.ts";
import { decodePath, encodePath, locationOf } from "../protocol/paths.ts";
import { SHALLOW_CLONE } from "../protocol/readers.ts";
import { TableDefinition } from "../protocol/table-definition.ts";
import { type Transacted, transact } from "../transaction/transact.ts";
import type { OperationOptions } from "./operate.ts";

const PARALLEL_COPIES = 4;
/** Properties that tell of the source's own commits, or of the service that keeps it. */
const NOT_CLONED = /^delta\.inCommitTimestampEnablement|^alluvium\./;

export interface CloneRequest extends OperationOptions {
  /** Refers to the source's files, and so breaks when the source's vacuum or erase deletes them. @default false */
  readonly shallow?: boolean;
  /** @default "error" */
  readonly ifExists?: "error" | "ignore";
}

export type CloneMetrics = Readonly<
  Record<"sourceNumOfFiles" | "sourceTableSize" | "numCopiedFiles" | "copiedFilesSize", number>
>;

/** Makes a new table that equals one version of another. */
export function clone(
  source: DeltaLog,
  snapshot: Snapshot,
  target: DeltaLog,
  request: CloneRequest,
): Promise<Transacted<CloneMetrics>> {
  const { shallow = false, ifExists } = request;
  checkWritable(snapshot.protocol);
  return transact(target, request, async (existing) => {
    if (existing && ifExists === "ignore") return undefined;
    if (existing)
      throw new AlluviumError(
        "TABLE_EXISTS",
        `There is already a table at ${target.store.location}. Clone to a new place.`,
      );
    const files = [...(await snapshot.files())];
    await checkFilesExist(source, snapshot.version, files);
    // A table reads the files of another only in a store of its own kind.
    if (shallow) target.store.sibling(source.store.location);
    const cloned = shallow
      ? files.map((file) => referenceTo(source.store, file))
      : await copiesOf(files, source.store, target.store, request);
    const size = totalSize(files);
    return {
      operation: "CLONE",
      parameters: { source: source.store.location, sourceVersion: snapshot.version, isShallow: shallow },
      metrics: {
        sourceNumOfFiles: files.length,
        sourceTableSize: size,
        numCopiedFiles: shallow ? 0 : files.length,
        copiedFilesSize: shallow ? 0 : size,
      },
      definition: asNewTable(snapshot.definition, shallow),
      actions: cloned.map((file) => ({
        add: { ...file, dataChange: true, defaultRowCommitVersion: file.baseRowId === undefined ? undefined : 0 },
      })),
    };
  });
}

function asNewTable({ protocol, metadata, domains }: TableDefinition, isShallow: boolean): TableDefinition {
  const configuration = Object.fromEntries(
    Object.entries(metadata.configuration).filter(([key]) => !NOT_CLONED.test(key)),
  );
  // The list is a promise, so it names only the readers that can read the clone.
  const readers = readersOf(metadata.configuration).filter(
    (name) => !(isShallow && SHALLOW_CLONE.stops.includes(name)),
  );
  if (readers.length > 0) configuration[READERS] = readers.join();
  return new TableDefinition(
    protocol,
    { ...metadata, id: randomUUID(), name: undefined, createdTime: Date.now(), configuration },
    domains,
  );
}

/** A log path that leads to one of a store's objects from anywhere. */
function absolute({ location }: ObjectStore, path: string): string {
  if (locationOf(path).root !== undefined) return path;
  const [, scheme = "file:", rest = ""] = /^(\w+:\/\/)?(.*)$/s.exec(location) ?? [];
  // Spark cannot write a deletion vector for an absolute path in which a character beyond ASCII is escaped.
  return `${scheme}${encodePath(rest)}/${path}`.replace(/(?:%[89a-f][\da-f])+/gi, decodePath);
}

function withPaths(file: AddFile, path: string, vector: string | undefined): AddFile {
  const old = file.deletionVector;
  return { ...file, path, deletionVector: old && vector ? { ...old, storageType: "p", pathOrInlineDv: vector } : old };
}

function referenceTo(store: ObjectStore, file: AddFile): AddFile {
  const vector = file.deletionVector && vectorPath(file.deletionVector);
  return withPaths(file, absolute(store, file.path), vector && absolute(store, vector));
}

async function copiesOf(
  files: readonly AddFile[],
  source: ObjectStore,
  target: ObjectStore,
  { engine, signal, onProgress }: OperationOptions,
): Promise<AddFile[]> {
  const progress = new ProgressMeter(onProgress);
  const folder = await mkdtemp(join(engine?.scratchFolder ?? tmpdir(), "alluvium-clone-"));
  const copied = new Map<string, Promise<string>>();
  const transfer = async (path: string): Promise<string> => {
    const [{ store, key }, local] = [objectAt(source, path), join(folder, randomUUID())];
    // The source is itself a shallow clone, whose files may share a name.
    const own = store === source ? key : `${randomUUID()}-${key}`;
    await store.download(key, local);
    await target.upload(local, own);
    return store === source ? path : encodePath(own);
  };
  // Many files share one file of deletion vectors.
  const copy = (path: string): Promise<string> =>
    copied.set(path, copied.get(path) ?? transfer(path)).get(path) as Promise<string>;
  return mapConcurrently(files, PARALLEL_COPIES, async (file) => {
    if (signal?.aborted) throw new AlluviumError("CANCELLED", "The clone was stopped, and nothing was committed.");
    const vector = file.deletionVector && vectorPath(file.deletionVector);
    const [path, moved] = [await copy(file.path), vector && (await copy(vector))];
    progress.add({ filesRead: 1, filesWritten: 1 });
    return withPaths(file, path, moved && moved !== vector ? absolute(target, moved) : undefined);
  }).finally(() => rm(folder, { recursive: true, force: true }));
}
