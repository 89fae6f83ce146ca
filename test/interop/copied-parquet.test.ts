import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { landingTable } from "../load/lake.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python, readWithDeltalake } from "./peers/python.ts";
import { inSpark } from "./peers/spark-tables.ts";

// Each writer also stores its own Arrow schema, with types that Delta lacks.
const WRITE = `
import hashlib, decimal, polars, pyarrow as pa, pyarrow.parquet as pq
ids = range(40000)
rows = pa.table({
    "id": pa.array(ids, pa.int32()),
    "note": pa.array([hashlib.sha1(str(i).encode()).hexdigest() for i in ids], pa.large_string()),
    "kind": pa.array([str(i % 3) for i in ids]).dictionary_encode(),
    "cents": pa.array([decimal.Decimal(i) / 100 for i in ids], pa.decimal128(9, 2)),
    "at": pa.array(ids, pa.timestamp("us", "Europe/Paris")),
})
if args["writer"] == "polars": polars.from_arrow(rows).write_parquet(args["path"], compression="snappy")
else: pq.write_table(rows, args["path"])
result = None`;

test.each(["pyarrow", "polars"])(
  "Spark and deltalake read a file of %s that was copied into a table",
  async (writer) => {
    const path = join(temporaryFolder(), "a.parquet");
    await python(WRITE, { writer, path });
    const table = landingTable();
    await table.land(readFileSync(path), "a.parquet");
    const stored = readdirSync(table.location).find((name) => name.endsWith(".parquet"));
    expect(readFileSync(join(table.location, stored)).equals(readFileSync(path))).toBe(true);
    const row = { id: 7, kind: "1", cents: "0.07" };
    expect(await inSpark(table.location, "SELECT * FROM t WHERE cents = 0.07")).toMatchObject([
      { ...row, at: "1970-01-01T00:00:00.000007Z" },
    ]);
    const location = table.location;
    expect(await readWithDeltalake(location, { filters: [["id", "=", 7]] })).toMatchObject([
      { ...row, at: "1970-01-01 00:00:00.000007+00:00" },
    ]);
    const count = `import pyarrow\nfrom deltalake import DeltaTable, QueryBuilder
result = pyarrow.table(QueryBuilder().register("t", DeltaTable(args)).execute("SELECT * FROM t WHERE kind = '1'").read_all()).num_rows`;
    expect(await python(count, location)).toBe(13_333);
  },
);
