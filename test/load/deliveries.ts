// Seeded chance, and the ways in which a stream's lines can reach a table.

export function seeded(seed: number) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d);
    return ((mixed ^ (mixed >>> 13)) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  const shuffled = (items) =>
    items
      .map((item) => [next(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return { below, shuffled, pick: (items) => items[below(items.length)] };
}

/** Cuts lines into about `files` files, repeats some, shuffles them, and groups them into batches. */
export function scrambled(lines: string[], random, files = 12) {
  const cut = [];
  for (let start = 0; start < lines.length; start += cut.at(-1).length)
    cut.push(lines.slice(start, start + 1 + random.below((2 * lines.length) / files)));
  const batches = [];
  for (const [at, file] of random.shuffled([...cut, ...cut.filter(() => random.below(4) === 0)]).entries()) {
    if (at === 0 || random.below(2) === 0) batches.push({});
    batches.at(-1)[`${at}.jsonl`] = file.join("\n");
  }
  return batches;
}
