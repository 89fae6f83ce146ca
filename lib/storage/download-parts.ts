import type { ByteRange } from "./object-store.ts";

const PART_BYTES = 16 * 2 ** 20;

/** The requests that fetch `ranges` of an object, or all of it. */
export function downloadParts(size: number, ranges: readonly ByteRange[] = [{ start: 0, end: size }]): ByteRange[] {
  return ranges.flatMap((range) => {
    const [start, end] = [range.start, Math.min(range.end, size)];
    return Array.from({ length: Math.max(0, Math.ceil((end - start) / PART_BYTES)) }, (_, index) => ({
      start: start + index * PART_BYTES,
      end: Math.min(end, start + (index + 1) * PART_BYTES),
    }));
  });
}
