import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import type { ListOptions, ObjectStore } from "../../lib/storage/object-store.ts";
import { putStream } from "../../lib/storage/put-stream.ts";
import { temporaryFolder } from "./temporary-folder.ts";

/** What every ObjectStore must do. `create` gives an empty one. */
export function storeContract(create: () => ObjectStore | Promise<ObjectStore>) {
  let store: ObjectStore;
  beforeEach(async () => {
    store = await create();
  });
  const put = (key, text = key, options = {}) => store.put(key, Buffer.from(text), options);
  const text = async (key, options = {}) => Buffer.from((await store.get(key, options)) ?? "absent").toString();
  const keys = async (prefix: string, options?: ListOptions) => {
    const found = [];
    for await (const { key } of store.list(prefix, options)) found.push(key);
    return found;
  };

  test("gives back what was put, under keys with any characters", async () => {
    for (const key of ["a", "day=2026-01-01 10%3A00/é+?#&<.parquet", "_delta_log/.tmp/0.json.x"]) {
      const tag = await put(key);
      expect(await text(key)).toBe(key);
      expect(await store.head(key)).toMatchObject({ key, size: Buffer.byteLength(key), tag });
      expect(await keys(key)).toEqual([key]);
    }
  });

  test("a missing object, or a folder, is undefined", async () => {
    await put("folder/file");
    for (const key of ["nothing", "folder", "folder/file/below"]) {
      expect(await store.get(key)).toBeUndefined();
      expect(await store.head(key)).toBeUndefined();
    }
    await expect(store.download("nothing", join(temporaryFolder(), "x"))).rejects.toMatchObject({ code: "NOT_FOUND" });
  });

  test("replacing an object changes its tag", async () => {
    expect(await put("a", "one")).not.toBe(await put("a", "two"));
    expect(await text("a")).toBe("two");
  });

  test("reads ranges, cut off at the object's end", async () => {
    await put("a", "0123456789");
    const range = (start, end) => text("a", { range: { start, end } });
    expect([await range(2, 5), await range(8, 99), await range(4, 4), await range(20, 30)]).toEqual([
      "234",
      "89",
      "",
      "",
    ]);
  });

  test("exactly one of many conditional puts wins, and its bytes stay", async () => {
    const results = await Promise.allSettled([...Array(8).keys()].map((n) => put("lock", `${n}`, { ifAbsent: true })));
    const winners = [...results.keys()].filter((n) => results[n].status === "fulfilled");
    expect(winners).toHaveLength(1);
    expect(await text("lock")).toBe(`${winners[0]}`);
    // A server may close the connections of the losers, and a conditional put that meets one is not sent again.
    await expect.poll(() => put("lock", "late", { ifAbsent: true }).catch(({ code }) => code)).toBe("OBJECT_EXISTS");
    expect(await keys("")).toEqual(["lock"]);
  });

  test("lists in order of key, by prefix, after a key, and without subfolders", async () => {
    const all = ["a-b", "a.b", "a/b", "a/c/d", "a/e", "a0", "b"];
    for (const key of all.toReversed()) await put(key);
    expect(await keys("")).toEqual(all);
    expect(await keys("a/")).toEqual(["a/b", "a/c/d", "a/e"]);
    expect(await keys("a", { startAfter: "a/b" })).toEqual(["a/c/d", "a/e", "a0"]);
    expect(await keys("a/", { shallow: true })).toEqual(["a/b", "a/e"]);
    expect(await keys("nothing/")).toEqual([]);
  });

  test("lists and deletes more objects than one request holds", async () => {
    const all = [...Array(1010).keys()].map((n) => `many/${String(n).padStart(4, "0")}`);
    for (let n = 0; n < all.length; n += 50) await Promise.all(all.slice(n, n + 50).map((key) => put(key)));
    expect(await keys("many/")).toEqual(all);
    await store.delete([...all.slice(1), "many/missing"]);
    expect(await keys("many/")).toEqual([all[0]]);
  });

  test.each([0, 100, 40 * 2 ** 20 + 1])("moves a file of %i bytes in and copies it out", async (size) => {
    const [source, copy] = ["source", "copy"].map((name) => join(temporaryFolder(), name));
    const bytes = randomBytes(size);
    writeFileSync(source, bytes);
    await store.upload(source, "data/file");
    expect(existsSync(source)).toBe(false);
    await store.download("data/file", copy);
    expect(readFileSync(copy).equals(bytes)).toBe(true);
  });

  const stream = (key, parts) => putStream(store, key, parts, () => join(temporaryFolder(), "scratch"));

  test.each([0, 100, 40 * 2 ** 20 + 1])("stores %i bytes as they are made", async (size) => {
    const bytes = new Uint8Array(randomBytes(size));
    async function* parts() {
      for (let at = 0; at < size; at += 3_000_001) yield bytes.subarray(at, at + 3_000_001);
    }
    await stream("data/file", parts());
    expect(Buffer.compare(await store.get("data/file"), bytes)).toBe(0);
  });

  test.each([0, 100, 20 * 2 ** 20])("a stream that fails after %i bytes leaves no object", async (size) => {
    const error = new Error("No more bytes.");
    async function* parts() {
      if (size > 0) yield new Uint8Array(size);
      throw error;
    }
    await expect(stream("data/file", parts())).rejects.toBe(error);
    expect(await keys("")).toEqual([]);
  });

  test("downloads ranges to their own offsets", async () => {
    const file = join(temporaryFolder(), "sparse");
    await put("a", "0123456789");
    const ranges = [1, 7].map((start) => ({ start, end: start + 2 }));
    await store.download("a", file, { size: 10, ranges });
    expect(readFileSync(file, "latin1")).toMatch(/^.12....78.$/s);
  });

  test("children and siblings see the same objects", async () => {
    await store.child("t").put("a", Buffer.from("x"));
    expect(store.child("t").location).toBe(`${store.location}/t`);
    expect(await text("t/a")).toBe("x");
    expect(await store.sibling(`${store.location}/t/`).head("a")).toMatchObject({ key: "a", size: 1 });
    expect(() => store.sibling("ftp://host/t")).toThrow(expect.objectContaining({ code: "UNSUPPORTED" }));
  });
}
