import { expect, onTestFinished, test } from "vitest";
import { throttle } from "../../bench/throttle.ts";
import { queueEvent } from "../../lib/local/events.ts";
import { deploy } from "./deployed.ts";

test("a warm ingest function merges scattered rows without fetching a data file or a vector", async () => {
  const links = [];
  const t = { mode: "merge", keys: ["id"], properties: { "delta.enableDeletionVectors": "true" } };
  const stack = await deploy({ t }, {}, async (endpoint) => {
    const link = await throttle(endpoint, 0);
    links.push(link);
    return link.endpoint;
  });
  onTestFinished(async () => {
    await stack.destroy();
    for (const link of links) link.stop();
  });
  const passed = () => links.reduce((sum, link) => sum + link.bytes(), 0);
  const merge = async (round, length, step) => {
    const rows = Array.from({ length }, (_, at) => `${at * step + round},${round}\n`);
    await stack.invokeAlone("register", queueEvent([await stack.put(`t/${round}.csv`, `id,n\n${rows.join("")}`)]));
    for (const link of links) link.takeRequests();
    const before = passed();
    await stack.invokeAlone("ingest", queueEvent([{ table: "t" }]));
    const requests = links.flatMap((link) => link.takeRequests());
    const fetches = requests.filter(({ method, url }) => method === "GET" && /\/(part-|deletion_vector_)/.test(url));
    return { requests: requests.length, fetches: fetches.length, bytes: passed() - before };
  };

  await merge(0, 100_000, 1);
  for (let round = 1; round < 5; round++) await merge(round, 100, 997);
  const warm = await merge(5, 100, 997);
  expect(warm.fetches).toBe(0);
  expect(warm.requests).toBeLessThanOrEqual(40);
  expect(warm.bytes).toBeLessThan(60_000);

  await stack.restart("ingest");
  // Six data files, of which the first has a vector.
  expect((await merge(6, 100, 997)).fetches).toBe(7);
});
