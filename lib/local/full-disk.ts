/**
 * dynalite ends the process when a write to its database fails, and has no option for it, so this reaches into the store
 * that it makes. `test/local/full-disk.test.ts` fails if a new dynalite makes it another way.
 */

import { statfsSync } from "node:fs";
import type { Server } from "node:http";
import dynalite from "dynalite";
import stores, { type Write } from "dynalite/db/index.js";
import { messageOf } from "../errors.ts";

/** Room for LevelDB to turn its log into a table. */
const LEAST_FREE_BYTES = 2 * 2 ** 20;

/** A dynalite on `folder` that answers a write with an error while the disk is full. */
export function dynaliteOnDisk(folder: string): Server {
  let failure: string | undefined;
  const refusal = (): string | undefined => {
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize < LEAST_FREE_BYTES
      ? `The disk of ${folder} is full. Free some space, and the work goes on.`
      : failure;
  };
  const answer = (message: string): object => ({ statusCode: 400, body: { __type: "DiskFullException", message } });
  const guarded =
    (write: Write): Write =>
    (...args) => {
      const done = args.pop() as (error?: unknown) => void;
      const refused = refusal();
      if (refused) return void setImmediate(done, answer(refused));
      write(...args, (error: unknown) => {
        // LevelDB may lose what is written after a part of a record, until it is opened again.
        if (error) failure = `${messageOf(error)}. Free some space, and start alluvium again.`;
        done(error && answer(failure as string));
      });
    };

  const { create } = stores;
  stores.create = (options) => {
    const store = create(options);
    for (const name of ["put", "del", "batch"] as const) store.db[name] = guarded(store.db[name]);
    return store;
  };
  try {
    return dynalite({ path: folder, createTableMs: 0 });
  } finally {
    stores.create = create;
  }
}
