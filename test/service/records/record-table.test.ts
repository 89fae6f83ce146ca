import { expect, test } from "vitest";
import { serviceBench } from "../bench.ts";

const address = { pk: "counter", sk: "a" };
const increment = (count = 0) => count + 1;

test.each([
  ["an update", (records) => records.update(address, () => 10), 11],
  ["a put", (records) => records.put(address, 10), 11],
  ["a delete", (records) => records.deleteEach([address]), 1],
  ["a delete and a new record", (records) => records.deleteEach([address]).then(() => records.put(address, 10)), 11],
])("an update of a remembered record does not undo %s by another", async (_, change, expected) => {
  const { records } = (await serviceBench()).service;
  for (const update of [(own) => own.update(address, increment), (own) => own.updateEach([[address, increment]])]) {
    const own = records.remembering();
    await own.put(address, 1);
    await change(records);
    await update(own);
    expect(await records.get(address)).toBe(expected);
  }
});

test("a decision not to write comes from a read", async () => {
  const { records } = (await serviceBench()).service;
  const own = records.remembering();
  await own.put(address, 1);
  await records.put(address, 2);
  expect(await own.update(address, () => undefined)).toBe(2);
  await records.put(address, 3);
  expect(await own.update(address, (count) => (count === 3 ? 30 : undefined))).toBe(30);
});
