/**
 * Adds to `hash` what a leaf's levels say of one group above it, whose own levels are `repeats` and `defined`. Returns -1
 * if the group is a list, and an entry continues it while it is null or empty.
 */
export function hashLevels(
  repetition: usize,
  definition: usize,
  count: usize,
  repeats: u32,
  defined: u32,
  isList: bool,
  hash: u32,
): i32 {
  let mixed = hash;
  let previous = defined;
  for (let at: usize = 0; at < count; at++) {
    const repeat: u32 = repetition === 0 ? 0 : load<u32>(repetition + (at << 2));
    const level: u32 = definition === 0 ? defined : min<u32>(load<u32>(definition + (at << 2)), defined);
    if (isList && repeat === repeats && min<u32>(level, previous) < defined) return -1;
    previous = level;
    if (repeat > repeats) continue;
    mixed = ((mixed ^ ((repeat << 8) | level)) * 0x01000193 + 1) & 0x7fffffff;
    mixed ^= mixed >> 15;
  }
  return i32(mixed);
}
