import { expect, test } from "vitest";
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
