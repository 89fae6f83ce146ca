import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadFiles } from "../lib/index.ts";
import { failure, read } from "./delta/tables.ts";
import { temporaryFolder } from "./storage/temporary-folder.ts";

function file(text) {
  const path = join(temporaryFolder(), "a.csv");
  writeFileSync(path, text);
  return path;
}

test("merges files under a table's settings, once for each transaction", async () => {
  const location = temporaryFolder();
  const options = { mode: "merge", keys: ["id"], columns: { total: "decimal(10,2)" } };
  await loadFiles(location, [file("id;total\n1;2,50\n2;3\n")], options);
  const again = () =>
    loadFiles(location, [file("id,total\n1,9\n")], { ...options, transaction: { appId: "a", version: 1 } });
  expect(await again()).toMatchObject({
    version: 1,
    committed: true,
    files: [{ state: "loaded", rows: { applied: 1 } }],
  });
  expect(await again()).toMatchObject({ version: 1, committed: false, files: [] });
  expect(await read(location)).toEqual([
    { id: 1n, total: "9.00" },
    { id: 2n, total: "3.00" },
  ]);
});

test.each([
  [["id\n2\n", "id\nx\n"], {}, "BAD_VALUE", /a\.csv: In line 2.*\nNothing was written/s],
  [["id\n2\n"], { mode: "merge", key: ["id"] }, "INVALID_SETTINGS", /key: Unknown key/],
  [["id\n2\n"], { onDelete: "unload" }, "INVALID_SETTINGS", /needs the service/],
  [[], {}, "INVALID_ARGUMENT", /array of paths/],
])("%j with %j loads nothing", async (texts, options, code, message) => {
  const location = temporaryFolder();
  await loadFiles(location, [file("id\n1\n")]);
  await expect(loadFiles(location, texts.map(file), options)).rejects.toMatchObject(failure(code, message));
  expect(await read(location)).toEqual([{ id: 1n }]);
});

test("runs checks, on the tables beside it or those that it is given", async () => {
  const [lake, elsewhere] = [temporaryFolder(), temporaryFolder()];
  await loadFiles(join(lake, "people"), [file("id\n1\n")]);
  await loadFiles(elsewhere, [file("id\n2\n")]);
  const orders = join(lake, "orders");
  const checks = { known: { references: { who: "people.id" } }, once: { unique: ["who"], onFail: "warn" } };
  await expect(loadFiles(orders, [file("who\n1\n"), file("who\n2\n")], { checks })).rejects.toMatchObject(
    failure("CHECK_FAILED", /known.*who = 2.*\nNothing was written/s),
  );
  expect(await loadFiles(orders, [file("who\n2\n2\n")], { checks, tables: { people: elsewhere } })).toMatchObject({
    version: 0,
    files: [{ notes: [expect.stringContaining("The check once fails")] }],
  });
});
