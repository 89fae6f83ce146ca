import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { EarlyUploads } from "../../../lib/delta/data/early-uploads.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

const START = Buffer.alloc(9 * 2 ** 20, "a");

/** A write of one large file and one small, of which the store has had the large one's start. */
async function halfWritten() {
  const [output, table] = [join(temporaryFolder(), "output"), temporaryFolder()];
  const [large, small] = [join(output, "large"), join(output, "small")];
  let received = 0;
  async function* counted(chunks) {
    for await (const chunk of chunks) {
      received += chunk.length;
      yield chunk;
    }
  }
  const store = { putStream: (key, chunks) => new LocalStore(table).putStream(key, counted(chunks)) };
  const ends = {};
  const writing = new Promise((succeed, fail) => Object.assign(ends, { succeed, fail }));
  const uploads = new EarlyUploads(store, output, writing, () => "part");
  mkdirSync(output);
  writeFileSync(large, START);
  writeFileSync(small, "a");
  await vi.waitFor(() => expect(received).toBe(START.length), 60_000);
  return { uploads, large, small, stored: join(table, "part"), ...ends };
}

test("a large file goes up while it is written, and a small one is left to the caller", async () => {
  const { uploads, large, small, stored, succeed } = await halfWritten();
  appendFileSync(large, "end");
  succeed();
  expect([uploads.keyOf(large), uploads.keyOf(small)]).toEqual(["part", undefined]);
  await uploads.finish(large);
  expect([readFileSync(stored, "utf8") === `${START}end`, existsSync(large)]).toEqual([true, false]);
});

test("a write that fails leaves no object", async () => {
  const { uploads, stored, fail } = await halfWritten();
  fail(new Error("A bad row"));
  await uploads[Symbol.asyncDispose]();
  expect(existsSync(stored)).toBe(false);
});

test("a file whose start has changed since it was sent leaves no object", async () => {
  const { uploads, large, stored, succeed } = await halfWritten();
  writeFileSync(large, "b", { flag: "r+" });
  succeed();
  await expect(uploads.finish(large)).rejects.toThrow("changed a part of a file");
  expect(existsSync(stored)).toBe(false);
});
