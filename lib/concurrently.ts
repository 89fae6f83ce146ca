import pLimit from "p-limit";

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
      limit(() => (failures.length > 0 ? undefined : work(item, index).catch((error) => void failures.push(error)))),
    ),
  );
  if (failures.length > 0) throw failures[0];
  return results as Result[];
}
