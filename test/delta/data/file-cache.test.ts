import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FileCache, MAX_CACHED_MS } from "../../../lib/delta/data/file-cache.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

const SIZE = 100_000;
const table = (id, erasedAt = undefined) => ({
  metadata: { id },
  definition: { configuration: { "alluvium.erasedAt": erasedAt } },
});

/** A cache with room for three files. */
async function bench() {
  const [folder, scratch] = [join(temporaryFolder(), "cache"), temporaryFolder()];
  const clock = { now: 0 };
  const cache = new FileCache(folder, 3 * SIZE, () => clock.now);
  await cache.tidy();
  for (const name of ["t", "u"]) cache.see(name, table(name));
  let names = 0;
  const open = (location = "t") => {
    const files = cache.open(location);
    return {
      async keep(...letters) {
        for (const letter of letters) {
          const path = join(scratch, String(names++));
          writeFileSync(path, letter.repeat(SIZE));
          await files.keep(letter, path, [{ start: 0, end: SIZE }]);
        }
      },
      async take(letter) {
        const path = join(scratch, String(names++));
        return (await files.take(letter, path)) && readFileSync(path, "utf8")[0];
      },
    };
  };
  const onDisk = () =>
    readdirSync(folder)
      .map((name) => readFileSync(join(folder, name), "utf8")[0])
      .sort()
      .join("");
  return { cache, folder, clock, open, onDisk };
}

test("the least recently used file goes, but a load does not evict its own", async () => {
  const { open, onDisk } = await bench();
  await open().keep("a", "b", "c", "d");
  expect(onDisk()).toBe("abc");
  expect(await open().take("a")).toBe("a");
  await open("u").keep("e");
  expect(onDisk()).toBe("ace");
  expect(await open("u").take("a")).toBeUndefined();
});

test.each([
  ["erased from", table("t", "5")],
  ["dropped", undefined],
  ["made again", table("other")],
])("a table that is %s loses its files at once, and a load in flight keeps no more", async (_, snapshot) => {
  const { cache, open, onDisk } = await bench();
  const inFlight = open();
  await inFlight.keep("a");
  await open("u").keep("b");
  cache.see("t", snapshot);
  await inFlight.keep("c");
  expect([onDisk(), await open().take("a")]).toEqual(["b", undefined]);
});

test("the files of a table's first load stay", async () => {
  const { cache, open } = await bench();
  cache.see("new", undefined);
  await open("new").keep("a");
  cache.see("new", table("id"));
  expect(await open("new").take("a")).toBe("a");
});

test("a file expires by the start of the load that stored it, however often it is used", async () => {
  const { cache, clock, open, onDisk } = await bench();
  const load = open();
  clock.now = MAX_CACHED_MS - 1;
  await load.keep("a");
  await cache.tidy();
  expect(await open().take("a")).toBe("a");
  clock.now++;
  await cache.tidy();
  expect(onDisk()).toBe("");
});

test("a damaged copy is a miss, and is removed", async () => {
  const { folder, open, onDisk } = await bench();
  await open().keep("a");
  writeFileSync(join(folder, readdirSync(folder)[0]), `${"a".repeat(SIZE - 1)}b`);
  expect([await open().take("a"), onDisk()]).toEqual([undefined, ""]);
});

test("a new process removes what a killed one left", async () => {
  const folder = join(temporaryFolder(), "cache");
  mkdirSync(folder);
  writeFileSync(join(folder, "0"), "half a file");
  await new FileCache(folder, SIZE).tidy();
  expect(readdirSync(folder)).toEqual([]);
});
