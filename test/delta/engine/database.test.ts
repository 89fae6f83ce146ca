import { expect, test } from "vitest";
import { Engine } from "../../../lib/delta/engine/engine.ts";

test("a COPY that fails part way ends, since DuckDB has no asynchronous writer to deadlock in", async () => {
  await using engine = await Engine.open({ engine: { threads: 2 } });
  expect(await engine.rows("SELECT current_setting('async_threads')::INT")).toEqual([[0]]);
  const input = engine.newPath();
  await engine.run(`COPY (SELECT id, md5(id::TEXT) AS text FROM range(300000) r(id)) TO '${input}' (FORMAT csv)`);
  for (let failAt = 250_000; failAt < 300_000; failAt += 12_007) {
    const rows = `SELECT *, CASE id WHEN ${failAt} THEN error('a bad row') ELSE 1 END FROM read_csv('${input}')`;
    const options = "FORMAT parquet, FILE_SIZE_BYTES '100MB', ROW_GROUP_SIZE 20000";
    await expect(engine.run(`COPY (${rows}) TO '${engine.newPath()}' (${options})`)).rejects.toThrow("a bad row");
  }
});
