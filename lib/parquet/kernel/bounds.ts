// Each function takes at least one value, and writes the positions of the least and the greatest to `target`.

import { compareStrings } from "./strings";
import { highHalf, lowHalf } from "./values";

function numberBounds<Value>(values: usize, count: usize, target: usize): bool {
  let least = load<Value>(values);
  let greatest = least;
  store<u64>(target, 0);
  for (let at: usize = 0; at < count; at++) {
    const value = load<Value>(values + at * sizeof<Value>());
    if (value >= least && value <= greatest) continue;
    if (value < least) {
      least = value;
      store<u32>(target, u32(at));
    } else if (value > greatest) {
      greatest = value;
      store<u32>(target, u32(at), 4);
    } else return false;
  }
  return true;
}

export function integerBounds(values: usize, count: usize, width: usize, target: usize): bool {
  return width === 4 ? numberBounds<i32>(values, count, target) : numberBounds<i64>(values, count, target);
}

/** False if a value is NaN. */
export function floatBounds(values: usize, count: usize, width: usize, target: usize): bool {
  return width === 4 ? numberBounds<f32>(values, count, target) : numberBounds<f64>(values, count, target);
}

function isBelow(left: usize, right: usize, width: i32): bool {
  const difference = highHalf(left, width) !== highHalf(right, width);
  return difference
    ? highHalf(left, width) < highHalf(right, width)
    : u64(lowHalf(left, width)) < u64(lowHalf(right, width));
}

/** For signed, big-endian integers. */
export function decimalBounds(values: usize, count: usize, width: usize, target: usize): bool {
  let least: usize = 0;
  let greatest: usize = 0;
  for (let at: usize = 1; at < count; at++) {
    if (isBelow(values + at * width, values + least * width, -i32(width))) least = at;
    else if (isBelow(values + greatest * width, values + at * width, -i32(width))) greatest = at;
  }
  store<u32>(target, u32(least));
  store<u32>(target, u32(greatest), 4);
  return true;
}

/** A string's first eight bytes as a number, which orders most strings without a second look. */
function prefixOf(string: usize): u64 {
  const length = u64(load<u32>(string, 4));
  const word = load<u64>(load<u32>(string));
  return bswap<u64>(length >= 8 ? word : word & ((u64(1) << (length * 8)) - 1));
}

export function stringBounds(values: usize, count: usize, width: usize, target: usize): bool {
  let least: usize = 0;
  let greatest: usize = 0;
  let low = prefixOf(values);
  let high = low;
  for (let at: usize = 1; at < count; at++) {
    const value = values + at * width;
    const prefix = prefixOf(value);
    if (prefix <= low && compareStrings(value, values + least * width) < 0) {
      least = at;
      low = prefix;
    } else if (prefix >= high && compareStrings(value, values + greatest * width) > 0) {
      greatest = at;
      high = prefix;
    }
  }
  store<u32>(target, u32(least));
  store<u32>(target, u32(greatest), 4);
  return true;
}
