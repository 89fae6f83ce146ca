import { Level } from "level";
import { expect, onTestFinished, test, vi } from "vitest";
import { INBOX_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { RecordTable } from "../../lib/service/records/record-table.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const disk = vi.hoisted(() => ({ bavail: 2 ** 30, bsize: 1 }));
vi.mock("node:fs", async (original) => ({ ...(await original()), statfsSync: () => disk }));

const address = { pk: "a", sk: "b" };

async function inbox() {
  const dynamodb = await startDynamoDb(temporaryFolder());
  onTestFinished(() => dynamodb.close());
  const records = new RecordTable(dynamodb.client, INBOX_TABLE);
  await records.put(address, 1);
  return records;
}

test("the local inbox refuses writes while the disk is full, serves reads, and goes on afterwards", async () => {
  const records = await inbox();
  disk.bavail = 0;
  await expect(records.put(address, 2)).rejects.toMatchObject({
    message: expect.stringContaining("is full"),
    retryable: true,
  });
  expect(await records.get(address)).toBe(1);
  disk.bavail = 2 ** 30;
  await records.put(address, 3);
  expect(await records.get(address)).toBe(3);
});

test("a write that fails all the same does not end the process, and no other follows it", async () => {
  const records = await inbox();
  vi.spyOn(Level.prototype, "_put").mockRejectedValueOnce(new Error("No space left on device"));
  for (const value of [2, 3])
    await expect(records.put(address, value)).rejects.toThrow(/No space left.*start alluvium again/);
  expect(await records.get(address)).toBe(1);
});
