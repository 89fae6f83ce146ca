import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { sql } from "../tables.ts";

test("a restore looks for each file once, and a repeat is skipped though the files are gone", async () => {
  const location = temporaryFolder();
  await sql(location, "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "DELETE FROM t");
  const table = await DeltaTable.open(location);
  const transaction = { appId: "job", version: 1 };
  const head = vi.spyOn(LocalStore.prototype, "head");
  expect(await table.restore({ version: 1, transaction })).toMatchObject({ committed: true, version: 3 });
  const files = head.mock.calls.map(([key]) => key).filter((key) => key.endsWith(".parquet"));
  head.mockRestore();
  expect(files).toHaveLength(1);

  await sql(location, "DELETE FROM t");
  rmSync(join(location, files[0]));
  expect(await table.restore({ version: 1, transaction })).toMatchObject({ committed: false, version: 4 });
  await expect(table.restore({ version: 1 })).rejects.toMatchObject({ code: "VERSION_UNREADABLE" });
});
