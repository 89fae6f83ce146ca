import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { LocalStore } from "../../lib/storage/local.ts";
import { storeContract } from "./contract.ts";
import { temporaryFolder } from "./temporary-folder.ts";

storeContract(() => new LocalStore(temporaryFolder()));

test("a key cannot leave the folder", async () => {
  const store = new LocalStore(temporaryFolder()).child("inner");
  await expect(store.put("a/../../b", Buffer.from("x"))).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("a file where a folder should be is a failure, not a lost race", async () => {
  const store = new LocalStore(temporaryFolder());
  await store.put("a", Buffer.from("x"));
  await expect(store.put("a/b", Buffer.from("x"), { ifAbsent: true })).rejects.toMatchObject({
    code: "STORAGE_FAILED",
  });
});

test("a stream that fails while its file is being opened leaves no file", async () => {
  const folder = temporaryFolder();
  const { open } = fs;
  let opened: Promise<void>;
  vi.spyOn(fs, "open").mockImplementationOnce((path, flags, mode, done) => {
    opened = sleep(20).then(async () => done(null, await promisify(open)(path, flags, mode)));
  });
  const bytes = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error("A damaged page")) }) };
  await expect(new LocalStore(folder).putStream("a", bytes)).rejects.toThrow("A damaged page");
  expect(opened).toBeDefined();
  await opened;
  expect(fs.readdirSync(folder)).toEqual([]);
});
