// Two tables that take the same files, one in pieces and one whole, and files that are large enough to be cut.
import { join } from "node:path";
import { expect } from "vitest";
import { handlers } from "../../functions/handlers/index.ts";
import { DeltaTable } from "../../lib/index.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { textRows } from "../load/lake.ts";
import { noDeadline, serviceBench } from "../service/bench.ts";
import { execute } from "./states.ts";
import { synthesizedMachine } from "./workflow.ts";

const definition = synthesizedMachine();
export const ROWS = 4000;
export const lines = (row, count = ROWS) => Array.from({ length: count }, (_, at) => row(at)).join("");
/** Text that does not compress, so that a few thousand rows are several tasks. */
export const noise = (at) =>
  [7, 11, 13, 17, 19]
    .map((step) =>
      Math.sin(at * step + 1)
        .toString(36)
        .slice(-9),
    )
    .join("");

/** `t` is loaded by jobs whose tasks read 64 KiB, and `alone` by the ingest function. */
export async function twins(settings = {}) {
  const bench = await serviceBench({ t: settings, alone: settings });
  const started = [];
  const service = { ...bench.service, workflow: { start: async (input) => void started.push(input) }, taskBytes: 1 };
  const handle = (step) => handlers.job(service, step, { getRemainingTimeInMillis: () => 900_000 });
  const at = (name) => join(bench.folder, "lake", name);
  const rounds = [];
  const runMachine = (invoke) =>
    execute(definition, started.pop(), {
      invoke: (_, step) => invoke(step),
      async read(_, key) {
        const text = async (name) => Buffer.from(await service.work.get(name)).toString();
        const [items, notes] = [await text(key), await text(key.replace("items", "notes"))];
        rounds.push(`${JSON.parse(notes).round}${JSON.parse(items).length > 1 ? "*" : ""}`);
        return items;
      },
      reorder: (items) => items.reverse(),
    });
  /** Runs the table's jobs until it has none. */
  const settle = async (invoke = handle) => {
    for (await bench.drain("t", service); bench.sent.runJob.length > 0; await bench.drain("t", service)) {
      await runJob(service, bench.sent.runJob.pop(), noDeadline);
      if (started.length > 0) await runMachine(invoke).catch((error) => expect(error.name).toBe("JobFailed"));
    }
  };
  const reports = async (name) =>
    (await bench.files(name)).map(({ state, rows, reason, cause, notes, version }) => ({
      state,
      rows,
      reason: reason?.replace(`files ${name} `, "files TABLE "),
      cause,
      notes,
      version,
    }));
  const contents = async (name) => {
    if ((await bench.version(name)) === undefined) return undefined;
    const { columns, version } = await (await DeltaTable.open(at(name))).detail();
    return { columns, version, rows: await textRows(at(name)) };
  };
  const landIn = (name, files) =>
    bench.land(Object.fromEntries(Object.entries(files).map(([key, body]) => [`${name}/${key}`, body])));
  return {
    ...bench,
    service,
    handle,
    settle,
    landIn,
    at,
    rounds,
    /** Lands files in both tables, and requires the same reports and rows. Returns the rounds, starred if of several tasks. */
    async load(files, invoke = handle) {
      for (const name of ["t", "alone"]) await landIn(name, files);
      await bench.drain("alone");
      await settle(invoke);
      expect(await reports("t")).toEqual(await reports("alone"));
      expect(await contents("t")).toEqual(await contents("alone"));
      return { rounds: rounds.splice(0).join(" "), ...(await reports("t")).at(-1) };
    },
  };
}

export const csv = (row, header = "id,note,n\n") => header + lines((at) => `${at},${noise(at)},${row(at)}\n`);
export const jsonl = (row) => lines((at) => `${JSON.stringify({ id: at, note: noise(at), ...row(at) })}\n`);
