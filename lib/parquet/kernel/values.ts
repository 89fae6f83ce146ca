// Values of one width. A string counts as eight bytes: its address and its length.

/** An index that stands for no value. */
const NONE: u32 = 0xffffffff;

/** Copies the value at each index. `NONE` gives zeros. */
export function gather(values: usize, width: usize, indexes: usize, count: usize, target: usize): void {
  let to = target;
  for (let at = indexes, end = indexes + (count << 2); at < end; at += 4) {
    const index = load<u32>(at);
    const from = values + usize(index) * width;
    // No value is wider than 16 bytes, and the next one overwrites what is too much.
    if (index === NONE) v128.store(to, i32x4.splat(0));
    else if (width <= 8) store<u64>(to, load<u64>(from));
    else v128.store(to, v128.load(from));
    to += width;
  }
}

/** Writes each index, or without any each position, plus `shift`. */
export function shiftIndexes(indexes: usize, count: usize, shift: u32, target: usize): void {
  for (let at: usize = 0; at < count; at++)
    store<u32>(target + (at << 2), shift + (indexes === 0 ? u32(at) : load<u32>(indexes + (at << 2))));
}

/** For each level, the index of its value, or `NONE` where it is below `present`. */
export function spreadIndexes(levels: usize, count: usize, present: u32, indexes: usize, target: usize): void {
  let next: usize = 0;
  for (let at: usize = 0; at < count; at++) {
    const isPresent = load<u32>(levels + (at << 2)) === present;
    const index = indexes === 0 ? u32(next) : load<u32>(indexes + (next << 2));
    store<u32>(target + (at << 2), select<u32>(index, NONE, isPresent));
    next += usize(isPresent);
  }
}

/** Lists the positions of the numbers that equal `value`, and returns how many there are. */
export function positionsOf(numbers: usize, count: usize, value: u32, target: usize): usize {
  let found: usize = 0;
  for (let at: usize = 0; at < count; at++) {
    store<u32>(target + (found << 2), u32(at));
    found += usize(load<u32>(numbers + (at << 2)) === value);
  }
  return found;
}

/** Gives signed integers another width. A negative width means big-endian. False if one does not fit. */
export function resizeIntegers(source: usize, count: usize, fromWidth: i32, target: usize, toWidth: i32): bool {
  const fromBytes = usize(abs(fromWidth));
  const toBytes = usize(abs(toWidth));
  for (let at: usize = 0; at < count; at++) {
    const from = source + at * fromBytes;
    const to = target + at * toBytes;
    const low = lowHalf(from, fromWidth);
    const high = highHalf(from, fromWidth);
    if (toWidth > 0) {
      store<i64>(to, low);
      store<i64>(to, high, 8);
    } else if (toBytes <= 8) store<i64>(to, bswap<i64>(low << i64(64 - 8 * toBytes)));
    else {
      store<i64>(to, bswap<i64>(high << i64(128 - 8 * toBytes)));
      store<i64>(to + toBytes - 8, bswap<i64>(low));
    }
    if (toBytes < fromBytes && (lowHalf(to, toWidth) !== low || highHalf(to, toWidth) !== high)) return false;
  }
  return true;
}

export function lowHalf(at: usize, width: i32): i64 {
  if (width >= 8) return load<i64>(at);
  if (width > 0) return (load<i64>(at) << i64(64 - 8 * width)) >> i64(64 - 8 * width);
  return width >= -8 ? bswap<i64>(load<i64>(at)) >> i64(64 + 8 * width) : bswap<i64>(load<i64>(at - usize(width + 8)));
}

export function highHalf(at: usize, width: i32): i64 {
  if (width > 8) return load<i64>(at, 8);
  return width >= -8 ? lowHalf(at, width) >> 63 : bswap<i64>(load<i64>(at)) >> i64(128 + 8 * width);
}
