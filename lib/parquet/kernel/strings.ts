// A string is its address and its length, 32 bits each.

/**
 * Finds the strings of a PLAIN page, and returns the bytes that they take, or -1 if one runs past the end. Each length in
 * the page is zeroed, so that the page is valid UTF-8 exactly if every string is.
 */
export function splitStrings(page: usize, length: usize, count: usize, target: usize): i32 {
  const end = page + length;
  let from = page;
  for (let to = target, last = target + (count << 3); to < last; to += 8) {
    if (end - from < 4) return -1;
    const size = usize(load<u32>(from));
    store<u32>(from, 0);
    from += 4;
    if (size > end - from) return -1;
    store<u32>(to, u32(from));
    store<u32>(to, u32(size), 4);
    from += size;
  }
  return i32(from - page);
}

/** Finds the strings of Arrow's layout. False if the offsets fall, pass the end, or for text cut a character. */
export function stringsAt(
  offsets: usize,
  count: usize,
  bytes: usize,
  length: usize,
  isText: bool,
  target: usize,
): bool {
  const first = load<u32>(offsets);
  for (let at: usize = 0; at < count; at++) {
    const start = usize(load<u32>(offsets + (at << 2)) - first);
    const end = usize(load<u32>(offsets + (at << 2), 4) - first);
    if (end < start || end > length) return false;
    if (isText && start < length && (load<u8>(bytes + start) & 0xc0) === 0x80) return false;
    store<u32>(target + (at << 3), u32(bytes + start));
    store<u32>(target + (at << 3), u32(end - start), 4);
  }
  return true;
}

export function totalLength(strings: usize, count: usize): f64 {
  let total: u64 = 0;
  for (let at: usize = 0; at < count; at++) total += u64(load<u32>(strings + (at << 3), 4));
  return f64(total);
}

/** Lays strings end to end: with `offsets` as Arrow does, and without as a PLAIN page. */
export function joinStrings(strings: usize, count: usize, target: usize, offsets: usize): void {
  let to = target;
  for (let at: usize = 0; at < count; at++) {
    const from = usize(load<u32>(strings + (at << 3)));
    const size = usize(load<u32>(strings + (at << 3), 4));
    if (offsets === 0) {
      store<u32>(to, u32(size));
      to += 4;
    } else store<u32>(offsets + (at << 2), u32(to - target));
    if (size <= 32) {
      v128.store(to, v128.load(from));
      v128.store(to, v128.load(from, 16), 16);
    } else memory.copy(to, from, size);
    to += size;
  }
  if (offsets !== 0) store<u32>(offsets + (count << 2), u32(to - target));
}

/** Orders two strings by their bytes, unsigned. */
export function compareStrings(left: usize, right: usize): i32 {
  const leftBytes = usize(load<u32>(left));
  const rightBytes = usize(load<u32>(right));
  const shared = usize(min<u32>(load<u32>(left, 4), load<u32>(right, 4)));
  for (let at: usize = 0; at < shared; at += 8) {
    const difference = load<u64>(leftBytes + at) ^ load<u64>(rightBytes + at);
    if (difference === 0) continue;
    const first = at + usize(ctz<u64>(difference) >> 3);
    if (first < shared) return i32(load<u8>(leftBytes + first)) - i32(load<u8>(rightBytes + first));
  }
  return load<i32>(left, 4) - load<i32>(right, 4);
}
