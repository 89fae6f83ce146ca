// Whether a commit costs more as the log grows: 1,010 small appends to one local table.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { tableFromArrays } from "apache-arrow";
import { DeltaTable } from "../lib/index.ts";

const folder = await mkdtemp(join(tmpdir(), "alluvium-bench-"));
const table = await DeltaTable.create(folder, { columns: { id: "int" } });
const times: number[] = [];
for (let commit = 0; commit < 1010; commit++) {
  const start = performance.now();
  await table.append(tableFromArrays({ id: Int32Array.of(commit) }));
  times.push(performance.now() - start);
}
await rm(folder, { recursive: true });
const around = (commit: number): number => times.slice(commit - 8, commit + 9).sort((a, b) => a - b)[8] as number;
console.log(`The 1,000th commit costs ${(around(1000) / around(10)).toFixed(2)} times the 10th.`);
