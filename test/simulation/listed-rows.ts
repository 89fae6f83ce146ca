/** Row work with no engine: a data file is a JSON list of `{ id, n }`. */

import { mapConcurrently } from "../../lib/concurrently.ts";
import { removeOf } from "../../lib/delta/protocol/actions.ts";
import { field, struct } from "../../lib/delta/protocol/types.ts";
import { READS_EVERYTHING } from "../../lib/delta/transaction/change.ts";
import { transact } from "../../lib/delta/transaction/transact.ts";
import { AlluviumError } from "../../lib/errors.ts";
import { randomUUID } from "./standins/crypto.ts";
import { files as disk } from "./standins/disk.ts";

export const SCHEMA = struct([field("id", "long"), field("n", "long")]);

export async function writeRows(store, rows, dataChange = true) {
  const [path, bytes] = [`part-${randomUUID()}.parquet`, Buffer.from(JSON.stringify(rows))];
  await store.put(path, bytes);
  return { path, partitionValues: {}, size: bytes.length, modificationTime: Date.now(), dataChange };
}

function readEach(store, files) {
  return mapConcurrently(files, 16, async ({ path }) => {
    const bytes = await store.get(path);
    if (!bytes) throw new AlluviumError("VERSION_UNREADABLE", `The data file ${path} is gone.`);
    return JSON.parse(Buffer.from(bytes).toString());
  });
}

export const readRows = async (store, files) => (await readEach(store, files)).flat();

export async function appending(store, rows) {
  return { operation: "WRITE", metrics: {}, actions: [{ add: await writeRows(store, rows) }] };
}

/** Replaces all of a table's rows. */
export async function replacing(store, snapshot, rows) {
  const files = [...((await snapshot?.files()) ?? [])];
  const { actions, ...change } = await appending(store, rows);
  const removes = files.map((file) => ({ remove: removeOf(file, true) }));
  return { ...change, actions: [...removes, ...actions], read: { files, covers: READS_EVERYTHING } };
}

/** Rewrites the files that hold any of the ids. `update` makes the new row from the stored one. */
export async function upserting(store, snapshot, rows, update = (_stored, row) => row) {
  const files = [...((await snapshot?.files()) ?? [])];
  const contents = await readEach(store, files);
  const source = new Map(rows.map((row) => [row.id, row]));
  const touched = files.filter((_, at) => contents[at].some(({ id }) => source.has(id)));
  const stored = touched.flatMap((file) => contents[files.indexOf(file)]);
  const merged = [
    ...stored.map((row) => (source.has(row.id) ? update(row, source.get(row.id)) : row)),
    ...[...source.values()].filter((row) => !stored.some(({ id }) => id === row.id)),
  ];
  return {
    operation: "MERGE",
    metrics: {},
    actions: [...touched.map((file) => ({ remove: removeOf(file, true) })), { add: await writeRows(store, merged) }],
    read: { files, covers: READS_EVERYTHING },
  };
}

export const listedRows = {
  realEngine: false,
  scratchFolder: "/scratch",
  disk: { write: (path, bytes) => disk.set(path, bytes) },
  clean: () => disk.clear(),
  append: (log, id) => transact(log, {}, () => appending(log.store, [{ id, n: 0 }])),
  increment: (log, id) =>
    transact(log, {}, (snapshot) => upserting(log.store, snapshot, [{ id, n: 1 }], ({ n }) => ({ id, n: n + 1 }))),
  read: async (log, snapshot) => readRows(log.store, [...(await snapshot.files())]),
};
