// Snappy's raw format: a length, and then literals and copies of earlier output.

import { writeVarint } from "./varint";

const BLOCK: usize = 1 << 16;
const HASH_BITS: u32 = 14;
/** A block's last bytes are written as a literal, so that the search can read whole words. */
const MARGIN: usize = 15;

/** False unless the input is sound and gives exactly `size` bytes. */
export function decompress(source: usize, length: usize, target: usize, size: usize): bool {
  const end = source + length;
  const limit = target + size;
  let from = source;
  let stated: u64 = 0;
  for (let shift: u64 = 0; ; shift += 7) {
    if (from >= end || shift > 28) return false;
    const byte = load<u8>(from++);
    stated |= u64(byte & 127) << shift;
    if (byte < 128) break;
  }
  if (stated !== u64(size)) return false;

  let to = target;
  while (from < end && to < limit) {
    const tag = usize(load<u8>(from));
    const word = usize(load<u32>(from, 1));
    const kind = tag & 3;
    const isShort = kind === 1;
    let count = select<usize>(((tag >> 2) & 7) + 4, (tag >> 2) + 1, isShort);
    const offset = select<usize>(((tag >> 5) << 8) | (word & 255), word & 0xffff, isShort);
    // Most literals and copies are short, and taking both in one way spares a branch that cannot be predicted.
    const isPlainCopy = i32(kind !== 3) & i32(offset >= count) & i32(offset <= to - target);
    if (i32(count <= 16) & (i32(kind === 0) | isPlainCopy)) {
      v128.store(to, v128.load(select<usize>(to - offset, from + 1, kind)));
      from += select<usize>(kind, count, kind) + 1;
    } else if (kind === 0) {
      from++;
      if (count > 60) {
        from += count - 60;
        count = (word & (usize(0xffffffff) >> (32 - 8 * (count - 60)))) + 1;
      }
      if (count === 0 || from > end || count > end - from || count > limit - to) return false;
      memory.copy(to, from, count);
      from += count;
    } else {
      const distance = kind === 3 ? word : offset;
      from += kind === 3 ? 5 : kind + 1;
      if (distance - 1 >= to - target) return false;
      const earlier = to - distance;
      if (distance >= 16) for (let at: usize = 0; at < count; at += 16) v128.store(to + at, v128.load(earlier + at));
      else if (distance >= 8) for (let at: usize = 0; at < count; at += 8) store<u64>(to + at, load<u64>(earlier + at));
      else for (let at: usize = 0; at < count; at++) store<u8>(to + at, load<u8>(earlier + at));
    }
    to += count;
  }
  return from === end && to === limit;
}

/** Returns the compressed length, which is at most `32 + length * 7 / 6`. `table` is 32 KiB of scratch. */
export function compress(source: usize, length: usize, target: usize, table: usize): usize {
  let to = writeVarint(target, u32(length));
  for (let at: usize = 0; at < length; at += BLOCK)
    to = compressBlock(source + at, min<usize>(BLOCK, length - at), to, table);
  return to - target;
}

function compressBlock(start: usize, length: usize, target: usize, table: usize): usize {
  const end = start + length;
  let to = target;
  let pending = start;
  if (length > MARGIN) {
    memory.fill(table, 0, 2 << HASH_BITS);
    let at = start + 1;
    // The longer nothing matches, the longer the steps.
    let misses: usize = 32;
    while (at < end - MARGIN) {
      const word = load<u32>(at);
      const slot = table + usize(((word * 0x1e35a7bd) >> (32 - HASH_BITS)) << 1);
      const earlier = start + usize(load<u16>(slot));
      store<u16>(slot, u16(at - start));
      if (load<u32>(earlier) !== word) {
        at += misses++ >> 5;
        continue;
      }
      if (at > pending) to = writeLiteral(to, pending, at - pending);
      let count: usize = 4;
      let difference = load<u64>(at, 4) ^ load<u64>(earlier, 4);
      while (difference === 0 && at + count < end) {
        count += 8;
        difference = load<u64>(at + count) ^ load<u64>(earlier + count);
      }
      count = min<usize>(count + usize(ctz<u64>(difference) >> 3), end - at);
      to = writeCopy(to, at - earlier, count);
      at += count;
      pending = at;
      misses = 32;
    }
  }
  return pending < end ? writeLiteral(to, pending, end - pending) : to;
}

function writeLiteral(to: usize, from: usize, count: usize): usize {
  if (count <= 16) {
    store<u8>(to, u8((count - 1) << 2));
    v128.store(to, v128.load(from), 1);
    return to + 1 + count;
  }
  const extra: usize = count <= 60 ? 0 : count <= 256 ? 1 : 2;
  store<u8>(to, u8((extra === 0 ? count - 1 : 59 + extra) << 2));
  store<u16>(to, u16(count - 1), 1);
  memory.copy(to + 1 + extra, from, count);
  return to + 1 + extra + count;
}

function writeCopy(target: usize, offset: usize, count: usize): usize {
  let to = target;
  let left = count;
  while (left > 64) {
    // The last copy must have four bytes or more.
    const part: usize = left >= 68 ? 64 : 60;
    store<u32>(to, u32(2 | ((part - 1) << 2) | (offset << 8)));
    to += 3;
    left -= part;
  }
  const isShort = i32(left < 12) & i32(offset < 2048);
  const short = 1 | ((left - 4) << 2) | ((offset >> 8) << 5) | ((offset & 255) << 8);
  store<u32>(to, u32(select<usize>(short, 2 | ((left - 1) << 2) | (offset << 8), isShort)));
  return to + 3 - usize(isShort);
}
