// Appends a row for each id that it reads, with the built library, and prints the version of each.
import { createInterface } from "node:readline";
import { tableFromArrays } from "apache-arrow";
import { DeltaTable } from "../../../dist/lib/index.js";

const { location, connection } = JSON.parse(process.argv[2]);
const table = await DeltaTable.open(location, { ...connection, engine: { threads: 1 } });
console.log("ready");
for await (const line of createInterface({ input: process.stdin })) {
  const id = Number(line);
  const { version } = await table.append(tableFromArrays({ id: Int32Array.of(id) }));
  console.log(JSON.stringify({ id, version }));
}
