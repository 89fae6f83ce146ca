import { Level } from "level";
import { expect, onTestFinished, test, vi } from "vitest";
import { INBOX_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { LocalQueues } from "../../lib/local/queues.ts";
import { RecordTable } from "../../lib/service/records/record-table.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const disk = vi.hoisted(() => ({ bavail: 2 ** 30, bsize: 1 }));
vi.mock("node:fs", async (original) => ({ ...(await original()), statfsSync: () => disk }));
vi.mock("node:timers/promises", async (original) => ({ ...(await original()), setTimeout: async () => undefined }));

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

test("files that land during an outage are registered after it, in their order", async () => {
  const registered = [];
  let failures = 20;
  const register = async (_, { Records }) => {
    if (failures-- > 0) throw new Error("The disk is full.");
    registered.push(/t\/\d/.exec(Records[0].body)[0]);
    return { batchItemFailures: [] };
  };
  const queues = new LocalQueues(register, undefined, new AbortController().signal, true);
  for (const key of ["t/1", "t/2"]) queues.announce([{ key, versionId: "v", etag: "e", size: 1, landedAt: 0 }]);
  await queues.idle();
  expect(registered).toEqual(["t/1", "t/2"]);
});
