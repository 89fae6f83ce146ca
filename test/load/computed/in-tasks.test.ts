import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { commitComputed, computeRange, planCompute } from "../../../lib/load/computed/refresh.ts";
import { sideTablesOf } from "../../../lib/load/table/locations.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { computedLake } from "./lake.ts";

test("a job's last step commits once when it runs twice, though no source has moved, and leaves no staged row", async () => {
  const lake = await computedLake();
  await lake.append("a", "SELECT range AS id FROM range(6)");
  await lake.refresh("t", { query: "FROM a" });
  const [log, query] = [lake.log("t"), "FROM a WHERE id > 0"];
  const request = {
    log,
    sideTables: sideTablesOf(log),
    settings: { query, checks: { once: { unique: ["id"] } } },
    sources: new Map([["a", lake.log("a")]]),
    taskBytes: 200,
    staging: { store: new LocalStore(lake.location("work")), folder: "tasks/" },
  };
  const { plan, ranges } = await planCompute(request);
  const results = [];
  for (const range of ranges) results.push(await computeRange(request, plan, range));
  const staged = () =>
    readdirSync(lake.location("work"), { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  expect(staged()).not.toEqual([]);
  for (let run = 0; run < 2; run++) await commitComputed(request, plan, results, "its settings have changed");
  expect((await log.latest()).version).toBe(1);
  expect(staged()).toEqual([]);
  const { stored, wanted } = await lake.compare("t", query);
  expect(stored).toEqual(wanted);
});
