// Levels, dictionary indexes and booleans. In memory each is 32 bits.

import { writeVarint } from "./varint";

/** Fewer repeats than this are cheaper packed. */
const MIN_RUN: usize = 16;
/** So that a packed run's header is one byte, as other writers have it. */
const MAX_PACKED: usize = 63 * 8;

/** Reads `count` numbers of `width` bits, the lowest bit first, from bit `firstBit` on. */
export function unpackBits(source: usize, firstBit: usize, width: usize, target: usize, count: usize): void {
  const mask = (u64(1) << u64(width)) - 1;
  let bit = u64(firstBit);
  for (let to = target, end = target + (count << 2); to < end; to += 4) {
    store<u32>(to, u32((load<u64>(source + usize(bit >> 3)) >> (bit & 7)) & mask));
    bit += u64(width);
  }
}

/** Returns the number of bytes, the last of which is filled with zeros. */
export function packBits(source: usize, count: usize, width: usize, target: usize): usize {
  let to = target;
  let held: u64 = 0;
  let bits: u64 = 0;
  for (let from = source, end = source + (count << 2); from < end; from += 4) {
    held |= u64(load<u32>(from)) << bits;
    bits += u64(width);
    if (bits < 32) continue;
    store<u32>(to, u32(held));
    to += 4;
    held >>= 32;
    bits -= 32;
  }
  store<u32>(to, u32(held));
  return to + usize((bits + 7) >> 3) - target;
}

/** Parquet's hybrid of repeated and bit-packed runs. False if the input ends before `count` numbers. */
export function decodeRuns(source: usize, length: usize, width: usize, target: usize, count: usize): bool {
  const end = source + length;
  let from = source;
  let done: usize = 0;
  while (done < count) {
    let header: u64 = 0;
    for (let shift: u64 = 0; ; shift += 7) {
      if (from >= end || shift > 28) return false;
      const byte = load<u8>(from++);
      header |= u64(byte & 127) << shift;
      if (byte < 128) break;
    }
    const isPacked = (header & 1) === 1;
    const stated = isPacked ? (header >> 1) * 8 : header >> 1;
    const run = usize(min<u64>(stated, u64(count - done)));
    const bytes = isPacked ? usize((u64(run) * u64(width) + 7) >> 3) : (width + 7) >> 3;
    if (bytes > end - from) return false;
    const to = target + (done << 2);
    if (isPacked) unpackBits(from, 0, width, to, run);
    else {
      const repeated = i32x4.splat(i32(load<u64>(from) & ((u64(1) << u64(bytes * 8)) - 1)));
      for (let at: usize = 0; at < run; at += 4) v128.store(to + (at << 2), repeated);
    }
    from += bytes;
    done += run;
  }
  return true;
}

/** Returns the number of bytes, which is at most `count * (width + 2) / 8 + 64`. */
export function encodeRuns(source: usize, count: usize, width: usize, target: usize): usize {
  let to = target;
  let pending: usize = 0;
  let at: usize = 0;
  while (at < count) {
    const value = load<u32>(source + (at << 2));
    let run: usize = 1;
    while (at + run < count && load<u32>(source + ((at + run) << 2)) === value) run++;
    if (run < MIN_RUN) {
      at = min<usize>(at + 8, count);
      if (at - pending < MAX_PACKED) continue;
    }
    to = writePacked(source + (pending << 2), at - pending, width, to);
    if (run >= MIN_RUN) {
      to = writeVarint(to, u32(run << 1));
      store<u32>(to, value);
      to += (width + 7) >> 3;
      at += run;
    }
    pending = at;
  }
  return writePacked(source + (pending << 2), count - pending, width, to) - target;
}

function writePacked(source: usize, count: usize, width: usize, to: usize): usize {
  if (count === 0) return to;
  const groups = (count + 7) >> 3;
  store<u8>(to, u8((groups << 1) | 1));
  const used = packBits(source, count, width, to + 1);
  if (used < groups * width) memory.fill(to + 1 + used, 0, groups * width - used);
  return to + 1 + groups * width;
}

export function largest(source: usize, count: usize): f64 {
  let lanes = i32x4.splat(0);
  let at: usize = 0;
  for (; at + 4 <= count; at += 4) lanes = i32x4.max_u(lanes, v128.load(source + (at << 2)));
  let most = max<u32>(
    max<u32>(i32x4.extract_lane(lanes, 0), i32x4.extract_lane(lanes, 1)),
    max<u32>(i32x4.extract_lane(lanes, 2), i32x4.extract_lane(lanes, 3)),
  );
  for (; at < count; at++) most = max<u32>(most, load<u32>(source + (at << 2)));
  return f64(most);
}

export function countEqual(source: usize, count: usize, value: u32): usize {
  const wanted = i32x4.splat(value);
  let found: usize = 0;
  let at: usize = 0;
  for (; at + 4 <= count; at += 4) found += popcnt<i32>(i32x4.bitmask(i32x4.eq(v128.load(source + (at << 2)), wanted)));
  for (; at < count; at++) found += usize(load<u32>(source + (at << 2)) === value);
  return found;
}
