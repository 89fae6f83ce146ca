import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { VOLATILE } from "../../../../lib/delta/engine/query/obstacles.ts";

/** These fail, wait, log or read what is the same in every refresh. */
const HARMLESS = ["error", "sleep_ms", "write_log", "in_search_path", "getvariable"];

test("every function that DuckDB does not call consistent is known to change by itself", async () => {
  const instance = await DuckDBInstance.create(":memory:");
  const unstable =
    "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'scalar' AND stability <> 'CONSISTENT'";
  const names = (await (await instance.connect()).runAndReadAll(unstable)).getRows().flat();
  instance.closeSync();
  expect(names).toContain("random");
  expect(names.filter((name) => !VOLATILE.test(name) && !HARMLESS.includes(name))).toEqual([]);
});
