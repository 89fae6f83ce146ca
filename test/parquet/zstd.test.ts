import { expect, test } from "vitest";
import { compressZstd, decompressZstd, HAS_ZSTD } from "../../lib/parquet/zstd.ts";

function outcome(stored, size) {
  try {
    const target = Buffer.alloc(size);
    decompressZstd(stored, target);
    return target.toString();
  } catch (error) {
    return error.fault;
  }
}

test.runIf(HAS_ZSTD)("a page is one whole frame of the stated size", () => {
  const text = "abc".repeat(100);
  const frame = compressZstd(Buffer.from(text));
  expect([outcome(frame, 300), outcome(compressZstd(Buffer.alloc(0)), 0)]).toEqual([text, ""]);
  for (const size of [0, 299, 301]) expect(outcome(frame, size)).toBe("damaged");
  for (let length = 1; length < frame.length; length++) expect(outcome(frame.subarray(0, length), 300)).toBe("damaged");
  expect(outcome(Buffer.concat([frame, Buffer.from("more")]), 300)).toMatch(/^(unsupported|damaged)$/);
  expect([text + text, "unsupported"]).toContain(outcome(Buffer.concat([frame, frame]), 600));
});
