import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { GrowingFile } from "../../lib/storage/growing-file.ts";
import { temporaryFolder } from "./temporary-folder.ts";

function growing() {
  const file = new GrowingFile(join(temporaryFolder(), "file"));
  const ends = {};
  const chunks = file.chunks(new Promise((succeed, fail) => Object.assign(ends, { succeed, fail })));
  return { file, chunks, ...ends };
}

test("a reader gets only the bytes that are final, and the rest once the writer has ended", async () => {
  const { file, chunks, succeed } = growing();
  writeFileSync(file.path, "ab??");
  file.grewTo(2);
  expect(String((await chunks.next()).value)).toBe("ab");
  const rest = text(chunks);
  writeFileSync(file.path, "abcde");
  succeed();
  expect(await rest).toBe("cde");
});

test.each([0, 2])("a reader fails as the writer does, which has removed the file after %i bytes", async (length) => {
  const { file, chunks, fail } = growing();
  writeFileSync(file.path, "ab");
  file.grewTo(length);
  rmSync(file.path);
  setTimeout(() => fail(new Error("The link broke")), 20);
  await expect(text(chunks)).rejects.toThrow("The link broke");
});
