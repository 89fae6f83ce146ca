import { cpSync } from "node:fs";
import { expect, it } from "vitest";
import { alluvium } from "../local/command.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

it("takes change events that arrive out of order from bronze to gold", async () => {
  const folder = temporaryFolder();
  cpSync("examples/change-stream", folder, { recursive: true });
  expect((await alluvium(folder, "ingest", "order_events", "1-morning.csv", "3-evening.csv")).code).toBe(0);
  expect((await alluvium(folder, "ingest", "order_events", "2-noon.csv")).code).toBe(0);
  const { stdout } = await alluvium(folder, "export", ".alluvium/lake/revenue");
  expect(stdout.trim().split("\n").sort()).toEqual(["DE,2,60.50", "FR,1,9.90", "country,orders,amount"]);
});
