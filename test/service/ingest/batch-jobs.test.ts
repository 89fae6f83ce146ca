// A large append has a lane of its own, so that the table's small files need not wait for its job.
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { describeTable } from "../../../lib/service/api/describe.ts";
import { registerObjects } from "../../../lib/service/inbox/register.ts";
import { resumeTable } from "../../../lib/service/ingest/resume.ts";
import { csv, ROWS, twins } from "../../cdk/large-loads-twins.ts";
import { intercepted, noDeadline } from "../bench.ts";

const LARGE = csv((at) => at);
const small = (id) => `id,note,n\n${id},small,0\n`;

async function withFirstFile(settings) {
  const bench = await twins(settings);
  await bench.landIn("t", { "first.csv": small(-1) });
  await bench.settle();
  return { ...bench, states: async () => (await bench.files()).map(({ state }) => state) };
}

test("small files load while a large one's job waits, and each loads once", async () => {
  const { service, landIn, drain, settle, states, rows } = await withFirstFile();
  const [large] = await landIn("t", { "large.csv": LARGE, "next.csv": small(-2) });
  await drain("t", service);
  expect(await states()).toEqual(["loaded", "pending", "loaded"]);
  expect((await describeTable(service, "t", noDeadline.signal)).backlog.files).toBe(1);
  await registerObjects(service, [large]);
  await settle();
  await landIn("t", { "large.csv": LARGE });
  await settle();
  expect(await states()).toEqual(["loaded", "loaded", "loaded", "duplicate"]);
  expect(await rows()).toHaveLength(ROWS + 2);
});

test("a merge table's files keep their order", async () => {
  const { service, landIn, drain, states } = await withFirstFile({ mode: "merge", keys: ["id"] });
  await landIn("t", { "large.csv": LARGE, "next.csv": small(1) });
  await drain("t", service);
  expect(await states()).toEqual(["loaded", "pending", "pending"]);
});

test("a worker may die after any write that moves the file", async () => {
  const { service, landIn, drain, settle, rows, sent } = await withFirstFile();
  await landIn("t", { "large.csv": LARGE });
  for (let allowed = 0; sent.runJob.length === 0; allowed++) {
    let writes = 0;
    const records = intercepted(service.records, (call, name) =>
      /^(update|put|delete|create)/.test(name) && writes++ >= allowed ? Promise.reject(new Error("Died.")) : call(),
    );
    await drain("t", { ...service, records }).catch(() => {});
  }
  await settle();
  expect(await rows()).toHaveLength(ROWS + 1);
});

test("both lanes halt when the table is deleted, and one resume starts both", async () => {
  const { service, landIn, settle, at, states, rows } = await withFirstFile();
  await landIn("t", { "large.csv": LARGE });
  await settle();
  rmSync(at("t"), { recursive: true });
  await resumeTable(service, "t");
  await landIn("t", { "next.csv": small(-2), "large.csv": LARGE });
  await settle();
  expect(await states()).toEqual(["loaded", "loaded", "loaded", "loaded"]);
  expect(await rows()).toHaveLength(ROWS + 1);
});
