import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { queryTables, writeDelta } from "../../lib/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

export async function parquetOf(select) {
  const folder = temporaryFolder();
  await writeDelta(folder, queryTables(select, {}), { writer: { rowGroupSize: 2048 } });
  return readFileSync(
    join(
      folder,
      readdirSync(folder).find((name) => name.endsWith(".parquet")),
    ),
  );
}
