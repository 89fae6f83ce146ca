import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

test.each([true, false])("each operation counts its own work, with copyPages %s", async (copyPages) => {
  const reports = [];
  const table = await DeltaTable.create(temporaryFolder(), { columns: { id: "int" }, engine: { copyPages } });
  const lastOf = async (run) => {
    await run({ onProgress: (progress) => reports.push(progress) });
    return reports.splice(0).at(-1);
  };
  await table.append([{ id: 1 }]);
  expect(await lastOf((options) => table.append([{ id: 2 }, { id: 3 }], options))).toMatchObject({
    filesWritten: 1,
    rowsWritten: 2,
  });
  expect(await lastOf((options) => table.scan(options).toArray())).toMatchObject({ filesRead: 2, filesWritten: 0 });
  expect(await lastOf((options) => table.compact(options))).toMatchObject({
    filesRead: 2,
    filesWritten: 1,
    rowsWritten: 3,
  });
  expect(await lastOf((options) => table.clone(temporaryFolder(), options))).toMatchObject({ filesWritten: 1 });
  expect(await lastOf((options) => table.vacuum({ ...options, retain: "0s", force: true }))).toMatchObject({
    filesDeleted: 2,
  });
});
