// TPC-H's 22 queries as computed tables. Its rows come from tpchgen-cli, and its queries from DuckDB's extension.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { computedLake } from "../load/computed/lake.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python } from "./peers/python.ts";

const TABLES = ["region", "nation", "supplier", "part", "partsupp", "customer", "orders", "lineitem"];
const QUERIES = `
import duckdb, duckdb_extension_tpch, glob
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.load_extension(glob.glob(f"{duckdb_extension_tpch.__path__[0]}/**/tpch.duckdb_extension", recursive=True)[0])
result = [query for (query,) in connection.sql("SELECT query FROM tpch_queries() ORDER BY query_nr").fetchall()]`;

/** A table has no order, so it keeps all rows. At this scale, the part that query 17 asks for does not exist. */
const asTable = (query) =>
  query.replace(/\s+LIMIT \d+|;/g, "").replace(/p_container = 'MED BOX'/, "p_container LIKE 'MED%'");

test("each of TPC-H's queries equals a full recompute after every step", { timeout: 600_000 }, async () => {
  const folder = temporaryFolder();
  execFileSync(".peers/python/bin/tpchgen-cli", ["parquet", "--scale-factor", "0.01", "--output-dir", folder]);
  const lake = await computedLake();
  const rowsOf = (name) => join(folder, `${name}.parquet`);
  for (const name of TABLES) await lake.appendFile(name, rowsOf(name));
  const queries = (await python(QUERIES)).map(asTable);

  const again = async (name, where) => (await lake.open(name)).append((await lake.open(name)).scan({ where }));
  const steps = [
    async () => {},
    () => again("lineitem", "l_orderkey % 101 = 1"),
    async () => {
      await lake.sql("DELETE FROM orders WHERE o_orderkey % 53 = 2", "orders");
      await lake.sql("UPDATE lineitem SET l_discount = 0.06, l_quantity = 3 WHERE l_orderkey % 47 = 3", "lineitem");
    },
    async () => {
      await lake.sql("UPDATE customer SET c_nationkey = 7, c_acctbal = 9000 WHERE c_custkey % 31 = 4", "customer");
      await lake.sql("UPDATE partsupp SET ps_availqty = 9000 WHERE ps_partkey % 37 = 6", "partsupp");
      await lake.sql("UPDATE part SET p_size = 15, p_brand = 'Brand#23' WHERE p_partkey % 29 = 5", "part");
    },
  ];
  const recomputed = new Set();
  for (const [at, step] of steps.entries()) {
    await step();
    for (const [place, query] of queries.entries()) {
      const name = `q${place + 1}`;
      const { method } = (await lake.refresh(name, { query })) ?? {};
      const { stored, wanted } = await lake.compare(name, query);
      expect(stored, `${name} by ${method}, after step ${at}`).toEqual(wanted);
      expect(wanted.length, name).toBeGreaterThan(0);
      if (at > 0 && method === "full") recomputed.add(place + 1);
    }
  }
  // These compare with a total of all rows, divide two totals, or group by a count.
  expect([...recomputed].sort((a, b) => a - b)).toEqual([11, 13, 14, 15, 17, 22]);
});
