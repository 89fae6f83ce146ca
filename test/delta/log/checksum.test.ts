import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { DeltaTable } from "../../../lib/index.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { logFile, select, tableOf } from "../tables.ts";

test("a checkpoint's checksum gives the same head without it, and one that is damaged or partial is passed over", async () => {
  const t = await tableOf("CREATE TABLE t (id INT) CLUSTER BY (id)");
  const table = await DeltaTable.open(t);
  await table.append(select("SELECT 1 AS id"), { transaction: { appId: "app", version: 2n ** 62n + 1n } });
  await table.checkpoint();
  const [checksum, checkpoint] = [".crc", ".checkpoint.parquet"].map((kind) => logFile(t, 1).replace(".json", kind));
  const written = readFileSync(checksum, "utf8");
  expect(JSON.parse(written)).toMatchObject({ numFiles: 1, tableSizeBytes: (await table.detail()).sizeInBytes });
  const head = async () => {
    const { definition, transactions } = await new DeltaLog(new LocalStore(t)).snapshot();
    return [definition.schema, definition.clusteringColumns, transactions.get("app").version];
  };
  const expected = [expect.objectContaining({ fields: [expect.anything()] }), [["id"]], 2n ** 62n + 1n];
  for (const text of [
    "{",
    written.replace("setTransactions", "other"),
    ...[{ metadata: {} }, { protocol: {} }, { metadata: { schemaString: "{" } }].map((part) =>
      JSON.stringify({ ...JSON.parse(written), ...part }),
    ),
  ]) {
    writeFileSync(checksum, text);
    expect(await head()).toEqual(expected);
  }
  writeFileSync(checksum, written);
  rmSync(checkpoint);
  writeFileSync(checkpoint, "not read");
  expect(await head()).toEqual(expected);
});
