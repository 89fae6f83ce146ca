import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { decompressed } from "../../../lib/load/unpack/unpack.ts";

async function unpacked(parts: Buffer[]): Promise<Buffer> {
  async function* chunks() {
    yield* parts;
  }
  const all: Uint8Array[] = [];
  for await (const chunk of decompressed(chunks())) all.push(chunk);
  return Buffer.concat(all);
}

const zeros = (count: number): Buffer => Buffer.alloc(count);

/** Whole, cut between the parts, and in even bites. */
function cuts(...parts: Buffer[]): Buffer[][] {
  const whole = Buffer.concat(parts);
  const bites = Array.from({ length: Math.ceil(whole.length / 4096) }, (_, at) =>
    whole.subarray(at * 4096, (at + 1) * 4096),
  );
  return [[whole], parts, bites];
}

for (const size of [2000, 3 * 2 ** 20]) {
  const text = Buffer.from(randomBytes(size / 2).toString("hex"));
  const member = gzipSync(text, { level: 1 });

  test(`gzip members of ${size} bytes are all read, with or without zeros at the end`, async () => {
    for (const parts of [...cuts(member, member), ...cuts(member, member, zeros(1), zeros(10_000))])
      expect((await unpacked(parts)).equals(Buffer.concat([text, text]))).toBe(true);
  });

  test(`zeros between gzip members of ${size} bytes do not pass for the end`, async () => {
    for (const parts of [...cuts(member, zeros(1), member), ...cuts(member, zeros(10_000), member)])
      await expect(unpacked(parts)).rejects.toThrow("more data follows");
  });

  test(`a gzip member of ${size} bytes that is cut off or followed by text is refused`, async () => {
    for (const parts of cuts(member, member.subarray(0, -9)))
      await expect(unpacked(parts)).rejects.toThrow("unexpected end");
    for (const parts of cuts(member, text)) await expect(unpacked(parts)).rejects.toThrow("incorrect header");
  });
}
