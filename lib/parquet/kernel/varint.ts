/** Returns the address after it. */
export function writeVarint(target: usize, value: u32): usize {
  let to = target;
  let left = value;
  for (; left >= 128; left >>= 7) store<u8>(to++, u8(left | 128));
  store<u8>(to, u8(left));
  return to + 1;
}
