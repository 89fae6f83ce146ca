import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test("the tour shows the corrected table, and the one before the correction", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "examples/tour.ts"]);
  const [now, before] = stdout.split(/^[45]\. /m).slice(1);
  expect(stdout).toMatch(/Compacted [2-9] data files into 1/);
  expect(now).toContain("2,Grace,25.00,");
  expect(before).toContain("2,Grace,2500.00,");
  expect([now, before].map((text) => text.match(/^ +\d,/gm).length)).toEqual([7, 7]);
});
