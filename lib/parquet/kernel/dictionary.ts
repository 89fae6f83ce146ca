import { compareStrings } from "./strings";

/** Values that collide this often get no dictionary, which bounds the time. */
const MAX_PROBES = 128;
const MULTIPLIER: u64 = (u64(0x2545f491) << 32) | 0x4f6cdd1d;

/** The first `length` bytes at an address, up to eight. */
function wordAt(address: usize, length: usize): u64 {
  return length >= 8 ? load<u64>(address) : load<u64>(address) & ((u64(1) << u64(length * 8)) - 1);
}

function hashOf(address: usize, length: usize): u32 {
  let hash = u64(length);
  for (let at: usize = 0; at < length; at += 8) {
    hash = (hash ^ wordAt(address + at, length - at)) * MULTIPLIER;
    hash ^= hash >> 29;
  }
  return u32((hash * MULTIPLIER) >> 32);
}

function isSame(left: usize, right: usize, width: usize): bool {
  if (wordAt(left, width) !== wordAt(right, width)) return false;
  return width <= 8 || wordAt(left + 8, width - 8) === wordAt(right + 8, width - 8);
}

/**
 * Numbers the distinct values in order of appearance, and returns how many there are, or -1 past `limit`.
 * A `width` of 0 means strings. Without `indexes`, the values are taken in order.
 *
 * `table` has `mask + 1` zeroed slots. `known` has a zeroed slot for each of `values`, so that none is hashed twice.
 * `numbers` gets each value's number, and `firsts` the index of each number's value.
 */
export function buildDictionary(
  values: usize,
  width: usize,
  indexes: usize,
  count: usize,
  limit: u32,
  table: usize,
  mask: u32,
  known: usize,
  numbers: usize,
  firsts: usize,
): i32 {
  const stride: usize = width === 0 ? 8 : width;
  let distinct: u32 = 0;
  for (let at: usize = 0; at < count; at++) {
    const index = indexes === 0 ? at : usize(load<u32>(indexes + (at << 2)));
    let found: u32 = indexes === 0 ? 0 : load<u32>(known + (index << 2));
    if (found === 0) {
      const value = values + index * stride;
      const hash = width === 0 ? hashOf(load<u32>(value), load<u32>(value, 4)) : hashOf(value, width);
      for (let probe = 0; ; probe++) {
        if (probe === MAX_PROBES) return -1;
        const slot = table + usize(((hash + probe) & mask) << 2);
        found = load<u32>(slot);
        if (found === 0) {
          if (distinct === limit) return -1;
          store<u32>(firsts + usize(distinct << 2), u32(index));
          found = ++distinct;
          store<u32>(slot, found);
          break;
        }
        const other = values + usize(load<u32>(firsts + usize((found - 1) << 2))) * stride;
        if (width === 0 ? compareStrings(value, other) === 0 : isSame(value, other, width)) break;
      }
      if (indexes !== 0) store<u32>(known + (index << 2), found);
    }
    store<u32>(numbers + (at << 2), found - 1);
  }
  return i32(distinct);
}

/** Sets the mark at each index to 1. */
export function markIndexes(indexes: usize, count: usize, marks: usize): void {
  for (let at: usize = 0; at < count; at++) store<u32>(marks + usize(load<u32>(indexes + (at << 2)) << 2), 1);
}
