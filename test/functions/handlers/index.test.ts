import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { handlers } from "../../../functions/handlers/index.ts";
import { splitJobOf } from "../../../lib/service/job-runner/job-kinds.ts";
import { findJob, jobAddress } from "../../../lib/service/jobs/job.ts";
import { itemsKey, storePlan } from "../../../lib/service/jobs/start-workflow.ts";
import { intercepted, noDeadline, serviceBench } from "../../service/bench.ts";

const context = { getRemainingTimeInMillis: () => 900_000 };
const sample = (name) => JSON.parse(readFileSync(`events/${name}.json`, "utf8"));
const allHandled = { batchItemFailures: [] };

test("the samples in events/ carry a file from its notification to an export", async () => {
  const bench = await serviceBench();
  const key = "orders/day=2026-01-01/new orders.csv";
  const bytes = "id,amount\n1,9.5\n2,20.0\n";
  const landing = intercepted(bench.service.landing, async (_, __, [object, file]) => {
    expect(object).toMatchObject({ key, versionId: "3sL4kqtJlcpXroDTDmJ.rmSpXd3dIbrH", size: bytes.length });
    writeFileSync(file, bytes);
  });
  const replayed = [];
  const replay = (name, service = bench.service, changes = {}) => {
    replayed.push(`${name}.json`);
    return handlers[name.split(".")[0]](service, { ...sample(name), ...changes }, context);
  };

  expect(await replay("register.test-event")).toEqual(allHandled);
  expect(await replay("register.object-created")).toEqual(allHandled);
  await replay("register.sweep");
  await replay("register.repair");
  expect(bench.sent.wake).toEqual(["orders", "orders"]);

  expect(await replay("ingest.wake", { ...bench.service, landing })).toEqual(allHandled);
  expect(await bench.files("orders")).toMatchObject([{ key, state: "loaded" }]);

  await replay("maintain.schedule");
  expect(bench.sent.maintain).toEqual(["orders"]);
  expect(await replay("maintain.table")).toEqual(allHandled);
  expect(bench.events.at(-1)).toMatchObject({ kind: "maintained", table: "orders" });

  expect(await replay("api.export")).toMatchObject({ statusCode: 202 });
  const { id } = JSON.parse(sample("job.run").Records[0].body);
  await bench.service.records.create(jobAddress(id), { ...(await findJob(bench.service, bench.sent.runJob[0])), id });
  const plan = await splitJobOf(bench.service, await findJob(bench.service, id), noDeadline.signal).plan();
  const { workflow } = await storePlan(bench.service, await findJob(bench.service, id), plan);
  for (const name of ["job.task", "job.commit"])
    await replay(name, bench.service, { items: itemsKey(workflow.folder) });
  // These come late, and change nothing.
  await replay("job.fail");
  expect(await replay("job.run")).toEqual(allHandled);
  expect(await findJob(bench.service, id)).toMatchObject({ state: "succeeded", rows: 2 });

  expect(replayed.sort()).toEqual(readdirSync("events").sort());
});

test("a message that is not a notification fails alone", async () => {
  const bench = await serviceBench();
  const [good] = sample("register.object-created").Records;
  const event = { Records: [{ ...good, messageId: "bad", body: "hello" }, good] };
  expect(await handlers.register(bench.service, event, context)).toEqual({
    batchItemFailures: [{ itemIdentifier: "bad" }],
  });
  expect(await bench.files("orders")).toHaveLength(1);
});
