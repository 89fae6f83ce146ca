import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { handlers } from "../../functions/handlers/index.ts";
import { startEmbedded } from "../../lib/local/embedded.ts";
import { rowsAt } from "../service/bench.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const ROWS = Array.from({ length: 3000 }, (_, id) => ({ id, note: `note ${id} ${"x".repeat(90)}` }));
const LARGE = `id,note\n${ROWS.map(({ id, note }) => `${id},${note}\n`).join("")}`;

/** `onStep` sees each step before the job handler does. */
async function serve(data, { taskSize = undefined, onStep = (_) => {} } = {}) {
  const steps = [];
  const job = async (service, event, context) => {
    if (event.step) onStep(event, steps.push(event.step));
    return handlers.job(service, event, context);
  };
  const service = await startEmbedded({ handlers: { ...handlers, job }, data, taskSize, observe: () => {} });
  onTestFinished(() => service.close());
  const get = async (path) => (await fetch(service.url + path)).json();
  return {
    ...service,
    steps,
    get,
    land: async (key, text) => service.announce([await service.landing.create(key, Buffer.from(text))]),
    states: async () => (await get("/tables/t/files")).files.map(({ state }) => state),
    rows: () => rowsAt(join(data, "lake/t")),
  };
}

test.each([
  [undefined, []],
  [2 ** 16, ["task", "commit"]],
])("with a task size of %s, a file loads by the steps %j, and its version is kept", async (taskSize, steps) => {
  const service = await serve(temporaryFolder(), { taskSize });
  await service.land("t/a.csv", LARGE);
  await service.idle();
  expect([await service.states(), [...new Set(service.steps)]]).toEqual([["loaded"], steps]);
  expect(await service.rows()).toEqual(ROWS);
  expect(readdirSync(join(service.folder.versions, "t/a.csv"))).toHaveLength(1);
});

test("a load that is stopped in its second round goes on at the next start, though the file has been replaced", async () => {
  const data = temporaryFolder();
  const rounds = new Set();
  let closed: Promise<void>;
  const onStep = ({ items }) => {
    if (rounds.add(items).size === 2) closed ??= first.close();
  };
  const first = await serve(data, { taskSize: 2 ** 16, onStep });
  await first.land("t/a.csv", LARGE);
  await first.idle();
  await closed;
  expect(readdirSync(first.folder.executions)).toHaveLength(1);
  writeFileSync(join(data, "landing/t/a.csv"), "id\n-1\n");

  const second = await serve(data);
  await second.idle();
  expect([await second.states(), await second.rows()]).toEqual([["loaded"], ROWS]);
  expect(readdirSync(second.folder.executions)).toEqual([]);
});

test.each([
  [2, "succeeded", "commit"],
  [3, "failed", "fail"],
])("after a step dies %i times, its job has %s", async (deaths, state, lastStep) => {
  const onStep = (_, count) => {
    if (count <= deaths) throw new Error("The worker died.");
  };
  const service = await serve(temporaryFolder(), { onStep });
  await service.land("t/a.csv", "id\n1\n");
  await service.idle();
  const body = JSON.stringify({ format: "csv", asLargeJob: true });
  const { id } = await (await fetch(`${service.url}/tables/t/exports`, { method: "POST", body })).json();
  await service.idle();
  expect([(await service.get(`/jobs/${id}`)).state, service.steps.at(-1)]).toEqual([state, lastStep]);
});
