import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { select } from "../../delta/tables.ts";
import { start } from "../served.ts";

test("an export of changes, cut into tasks, gives old rows under the newest definition", async () => {
  const { post, job, folder } = await start(
    { t: { properties: { "delta.enableChangeDataFeed": "true" } } },
    { taskBytes: 1 },
  );
  await post("id,day\n1,mon\n");
  const table = await DeltaTable.open(join(folder.lake, "t"));
  await table.write(select("SELECT 'b' AS id, 'tue' AS day"), {
    mode: "overwrite",
    schemaMode: "overwrite",
    partitionBy: ["day"],
  });
  const { files } = await job("exports", { format: "jsonl", from: 1 });
  expect(await Promise.all(files.map(async ({ url }) => (await fetch(url)).json()))).toMatchObject([
    { id: "1", day: "mon", _change_type: "delete" },
    { id: "b", day: "tue", _change_type: "insert" },
  ]);
});
