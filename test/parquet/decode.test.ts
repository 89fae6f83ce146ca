/** @module-tag slow */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import snappy from "snappyjs";
import { expect, test } from "vitest";
import { ParquetError } from "../../lib/parquet/errors.ts";
import { ParquetFile, sourceOf } from "../../lib/parquet/file.ts";
import { FILE_METADATA, KNOWN_CODECS, PAGE_HEADER } from "../../lib/parquet/format.ts";
import { copyIn, inKernelMemory, kernel, newBytes, newNumbers } from "../../lib/parquet/memory.ts";
import { runTask } from "../../lib/parquet/tasks.ts";
import { encodeThrift, ThriftReader } from "../../lib/parquet/thrift.ts";
import { ParquetWriter } from "../../lib/parquet/writer.ts";
import { pick, RUNS, seeded } from "../load/generate.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { FLAT, fingerprint, NESTED, rowsSql, written } from "./files.ts";

function mutated(random, bytes, from = 0, to = bytes.length) {
  const copy = Buffer.from(bytes);
  for (let left = 1 + random(2); left > 0; left--) {
    const at = from + random(to - from);
    copy[at] = pick(random, [0, 255, random(256), copy[at] ^ (1 << random(8)), copy[at] + 1, copy[at] - 1]);
  }
  return copy;
}

/** A file with the same chunks, or undefined if the layer refuses it. Any other failure is thrown. */
async function copied(bytes, codec) {
  try {
    const file = await ParquetFile.open(sourceOf("a", bytes));
    const writer = new ParquetWriter(file.columns, codec);
    const parts = [writer.start()];
    for (const group of file.groups) {
      const chunks = await file.read(group, [...file.leaves.keys()]);
      const build = (chunk) => runTask("buildChunk", { leaf: chunk.leaf, codec, rows: { chunks: [chunk] } });
      parts.push(...writer.addGroup(chunks.map(build)));
    }
    return Buffer.concat([...parts, writer.finish()]);
  } catch (error) {
    if (error instanceof ParquetError) return undefined;
    throw error;
  }
}

const footerStart = (bytes) => bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8);

test.each(Object.entries({ ...FLAT, ...NESTED }))(
  "a changed page of the column %s is refused, or is copied as DuckDB reads it",
  async (name, value) => {
    const random = seeded(name.length + value.length);
    const path = join(temporaryFolder(), "b.parquet");
    const read = (bytes) => {
      writeFileSync(path, bytes);
      return fingerprint(`FROM '${path}'`).catch(({ message }) => message);
    };
    let accepted = 0;
    for (const [codec, distinct] of [["uncompressed", 5], ...KNOWN_CODECS.map((codec) => [codec, 900])]) {
      const query = `SELECT CASE WHEN i % 7 > 0 THEN ${value} END AS c FROM (SELECT i, i % ${distinct} + 4 AS h FROM range(40) r(i))`;
      const bytes = readFileSync(await written(query, `, COMPRESSION ${codec}, WRITE_BLOOM_FILTER false`));
      for (let run = 0; run < (name in NESTED ? 60 : 12) * RUNS; run++) {
        const changed = run === 0 ? bytes : mutated(random, bytes, 4, footerStart(bytes));
        const copy = await copied(changed, codec);
        if (!copy) continue;
        accepted++;
        const [ours, theirs] = [await read(copy), await read(changed)];
        expect(ours, `${codec} ${distinct} ${run}`).toMatchObject({ rows: 40 });
        // DuckDB may refuse a header whose fault does not survive the copy.
        if (theirs.rows) expect(ours, `${codec} ${distinct} ${run}`).toEqual(theirs);
      }
    }
    expect(accepted).toBeGreaterThanOrEqual(3);
  },
);

test("a changed or shortened footer gives no error but the layer's own", async () => {
  const { tiny, huge, flag, text, moment } = FLAT;
  const bytes = readFileSync(await written(rowsSql(1, 0, 20, { tiny, huge, flag, text, moment, ...NESTED })));
  const random = seeded(1);
  const outcomes = new Set();
  for (let run = 0; run < 1000 * RUNS; run++) {
    const changed = mutated(random, bytes, footerStart(bytes));
    outcomes.add(Boolean(await copied(run % 20 ? changed : changed.subarray(random(bytes.length)), "snappy")));
  }
  expect(outcomes).toEqual(new Set([true, false]));
});

test("Thrift survives a round trip, and random bytes give no error but the layer's own", () => {
  const header = { type: 3, uncompressedSize: 2 ** 31 - 1, compressedSize: 0, crc: -(2 ** 31) };
  expect(new ThriftReader(encodeThrift(PAGE_HEADER, header)).read(PAGE_HEADER)).toEqual(header);
  const random = seeded(2);
  const inputs = Array.from({ length: 2000 * RUNS }, () => Uint8Array.from({ length: random(40) }, () => random(256)));
  for (const bytes of [...inputs, Buffer.alloc(100_000, 0xfc), Buffer.alloc(100_000, 0xf9)])
    expect(() => new ThriftReader(bytes).read(FILE_METADATA)).toThrow(ParquetError);
});

function decompressed(bytes, size) {
  return inKernelMemory(() => {
    const [source, target, next] = [copyIn([bytes]), newBytes(size), newBytes(64).fill(7)];
    const isSound = kernel("decompress", source, bytes.length, target, size);
    expect(next.every((byte) => byte === 7)).toBe(true);
    return isSound ? Buffer.from(target) : undefined;
  });
}

test("Snappy agrees with snappyjs both ways, and on changed input", () => {
  const random = seeded(3);
  for (let run = 0; run < 150 * RUNS; run++) {
    const bytes = Buffer.alloc(run % 30 ? random(pick(random, [20, 300, 5000])) : 65_530 + random(70_000));
    for (let at = 0; at < bytes.length; ) {
      const back = at > 0 && random(2) ? 1 + random(Math.min(at, pick(random, [3, 20, 3000, 70_000]))) : 0;
      for (const end = Math.min(bytes.length, at + 1 + random(pick(random, [8, 80, 400]))); at < end; at++)
        bytes[at] = back ? bytes[at - back] : random(256);
    }
    const ours = inKernelMemory(() => {
      const target = newBytes(32 + Math.ceil((bytes.length * 7) / 6));
      const length = kernel("compress", copyIn([bytes]), bytes.length, target, newBytes(2 ** 15));
      expect(length).toBeLessThanOrEqual(target.length);
      return Buffer.from(target.subarray(0, length));
    });
    expect(bytes.equals(snappy.uncompress(ours))).toBe(true);
    expect(decompressed(snappy.compress(bytes), bytes.length).equals(bytes)).toBe(true);
    const changed = mutated(random, ours);
    const accepted = decompressed(changed, bytes.length);
    if (accepted) expect(accepted.equals(snappy.uncompress(changed))).toBe(true);
  }
});

test("runs of each bit width survive a round trip, and changed ones stay inside their buffer", () => {
  const random = seeded(4);
  for (let run = 0; run < 320 * RUNS; run++)
    inKernelMemory(() => {
      const [width, numbers] = [1 + (run % 32), newNumbers(1 + random(1500))];
      for (let at = 0; at < numbers.length; ) {
        const end = at + pick(random, run % 3 ? [1, 1, 7, 15, 16, 17, 200] : [1]);
        numbers.fill((random(2 ** 16) * 2 ** 16 + random(2 ** 16)) % 2 ** width, at, end);
        at = end;
      }
      const runs = newBytes(Math.ceil((numbers.length * (width + 2)) / 8) + 64);
      const length = kernel("encodeRuns", numbers, numbers.length, width, runs);
      const [again, next] = [newNumbers(numbers.length), newBytes(64).fill(7)];
      expect(length).toBeLessThanOrEqual(runs.length);
      expect(kernel("decodeRuns", runs, length, width, again, numbers.length)).toBe(1);
      expect(again.join()).toBe(numbers.join());
      kernel("decodeRuns", copyIn([mutated(random, runs, 0, length)]), length, width, again, numbers.length);
      expect(next.every((byte) => byte === 7)).toBe(true);
    });
});

/** A file whose leaves come in turn from each query's file. */
async function spliced(...queries) {
  const files = [];
  for (const query of queries) files.push(await ParquetFile.open(sourceOf("a", readFileSync(await written(query)))));
  const chunks = await Promise.all(files.map((file, at) => file.read(file.groups[0], [at])));
  return new ParquetWriter(files[0].columns, "snappy").addGroup(
    chunks.map(([chunk]) => runTask("buildChunk", { leaf: chunk.leaf, codec: "snappy", rows: { chunks: [chunk] } })),
  );
}

test.each([
  ["a map's keys and values", "SELECT MAP {1: 1, 2: 2} AS c", "SELECT MAP {1: 1} AS c"],
  ["a struct's fields", "SELECT unnest([{a: 1, b: 1}, NULL]) AS c", "SELECT unnest([NULL, {a: 1, b: 1}]) AS c"],
])("%s must agree on its shape", async (_, first, second) => {
  expect(await spliced(first, first)).toHaveLength(2);
  await expect(spliced(first, second)).rejects.toMatchObject({ fault: "unsupported" });
});

test("a small integer that is out of its range is not copied", async () => {
  const bytes = readFileSync(await written("SELECT unnest([1, 77, 99])::TINYINT AS c", ", COMPRESSION uncompressed"));
  expect(await copied(bytes, "uncompressed")).toBeDefined();
  bytes[bytes.indexOf(Buffer.of(77, 0, 0, 0)) + 1] = 1;
  expect(await copied(bytes, "uncompressed")).toBeUndefined();
});
