// The project in examples/shop, as docs/computed-tables.md runs it.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { alluvium } from "../local/command.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python } from "./peers/python.ts";

const READ = `
import duckdb, duckdb_extension_delta, glob, polars
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.load_extension(glob.glob(f"{duckdb_extension_delta.__path__[0]}/**/delta.duckdb_extension", recursive=True)[0])
result = [sorted(" ".join(map(str, row)) for row in rows)
    for rows in [polars.read_delta(args).rows(), connection.sql(f"FROM delta_scan('{args}')").fetchall()]]`;

test("takes three suppliers and a change stream to a revenue that Polars and DuckDB read", async () => {
  const folder = temporaryFolder();
  cpSync("examples/shop", folder, { recursive: true });
  const ingest = (table, file) => alluvium(folder, "ingest", table, file);
  const expectRevenue = async (...rows) =>
    expect(await python(READ, join(folder, ".alluvium/lake/revenue"))).toEqual([rows, rows]);

  for (const file of ["customers.csv", "north.csv", "south.csv", "web.json"])
    expect(await ingest(file.split(".")[0], `monday/${file}`)).toMatchObject({ code: 0 });
  await expectRevenue("2026-03-02 coast 3 189.89", "2026-03-02 hills 2 1285.50", "2026-03-02 unknown 1 15.00");
  expect((await alluvium(folder, "plan")).stdout).toMatch(/revenue is incremental\.\nsales is incremental\./);

  for (const table of ["north", "customers"])
    expect(await ingest(table, `tuesday/${table}.csv`)).toMatchObject({ code: 0 });
  expect(await ingest("north", "tuesday/north-again.csv")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("once"),
  });
  await expectRevenue(
    "2026-03-02 coast 3 189.89",
    "2026-03-02 hills 3 1300.50",
    "2026-03-03 coast 1 60.00",
    "2026-03-03 hills 1 80.00",
  );
  const { stdout } = await alluvium(folder, "status");
  expect(stdout).toMatch(/sales: version \d computed the affected values of \w+ again/);
  expect(stdout).toMatch(/revenue: version \d folded the changed rows into its totals/);
});
