/** The same row work as listed-rows.ts, done by the real engine on real Parquet files. */

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tableFromArrays } from "apache-arrow";
import { DeltaTable } from "../../lib/delta/table.ts";

const scratchFolder = join(import.meta.dirname, `scratch-${process.pid}`);
const open = (log, version) => DeltaTable.fromLog(log, { version, engine: { scratchFolder, threads: 1 } });
const rowOf = (id, n) => tableFromArrays({ id: BigInt64Array.of(BigInt(id)), n: BigInt64Array.of(BigInt(n)) });

export const engineRows = {
  realEngine: true,
  scratchFolder,
  disk: {
    write: writeFileSync,
    take(path) {
      const bytes = readFileSync(path);
      rmSync(path);
      return bytes;
    },
  },
  clean: () => rmSync(scratchFolder, { recursive: true, force: true }),
  append: async (log, id) => (await open(log)).append(rowOf(id, 0)),
  increment: async (log, id) =>
    (await open(log))
      .merge(rowOf(id, 1), { on: "target.id = source.id" })
      .whenMatchedUpdate({ set: { n: "target.n + 1" } })
      .whenNotMatchedInsertAll()
      .execute(),
  async read(log, { version }) {
    const rows = [];
    for await (const batch of (await open(log, version)).scan())
      for (const { id, n } of batch) rows.push({ id: Number(id), n: Number(n) });
    return rows;
  },
};
