import pLimit from "p-limit";

/** `Promise.all`, except that it reports the first failure only when all the work has ended. */
export function allFinished<Work extends readonly unknown[] | []>(
  work: Work,
): Promise<{ -readonly [At in keyof Work]: Awaited<Work[At]> }> {
  return Promise.all(work).finally(() => Promise.allSettled(work));
}

/** `Promise.all` with a limit. After a failure it starts nothing more, and waits for what it has started. */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  concurrency: number,
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(concurrency);
  const failures: unknown[] = [];
  const results = await Promise.all(
    items.map((item, index) =>
      limit(async () => {
        try {
          return failures.length > 0 ? undefined : await work(item, index);
        } catch (error) {
          return void failures.push(error);
        }
      }),
    ),
  );
  if (failures.length > 0) throw failures[0];
  return results as Result[];
}

/**
 * Results in their items' order, worked out ahead of the reader while those in hand weigh less than `limit`, and always
 * one ahead. When it ends or is left, no work is still running.
 */
export async function* mapAhead<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  limit: number,
  weigh: (item: Item) => number,
  work: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const started: { readonly result: Promise<Result>; readonly weight: number }[] = [];
  let held = 0;
  const takeFirst = (): Promise<Result> => {
    const { result, weight } = started.shift() as (typeof started)[number];
    held -= weight;
    return result;
  };
  try {
    for await (const item of items) {
      const [result, weight] = [work(item), weigh(item)];
      // A failure waits for its turn.
      result.catch(() => {});
      started.push({ result, weight });
      held += weight;
      while (held >= limit && started.length > 1) yield takeFirst();
    }
    while (started.length > 0) yield takeFirst();
  } finally {
    await Promise.allSettled(started.map(({ result }) => result));
  }
}
