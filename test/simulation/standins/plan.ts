import { redefine } from "../../../lib/delta/protocol/redefine.ts";
import { AlluviumError } from "../../../lib/errors.ts";
import { rejectedOutcome } from "../../../lib/load/report/outcome.ts";
import { appending, readRows, replacing, SCHEMA, upserting } from "../listed-rows.ts";
import { files as disk } from "./disk.ts";

export * from "../../../lib/load/steps/plan-load.ts";

export async function loadPlanner({ work: { store }, files, settings, sideTables }) {
  return async (snapshot) => {
    if (settings.sequenceBy) return planEvents(store, snapshot, files, sideTables);
    const rows = [];
    const outcomes = files.map((file) => {
      const lines = Buffer.from(disk.get(file.path)).toString().trim().split("\n").slice(1);
      const cells = lines.map((line) => line.split(","));
      if (cells.some(([, n]) => Number.isNaN(Number(n)) && !settings.csv?.nullValues.includes(n)))
        return rejectedOutcome(file.id, new AlluviumError("BAD_VALUE", "A value is not a number."));
      rows.push(...cells.map(([id, n]) => ({ id: Number(id), n: Number(n) })));
      const counts = { read: lines.length, applied: lines.length, superseded: 0, rejected: 0 };
      return { id: file.id, state: "loaded", rows: counts };
    });
    if (rows.length === 0) return { next: "commit", kind: "load", outcomes };
    const definition =
      snapshot?.definition ?? redefine(undefined, { schema: settings.declared, configuration: settings.properties });
    const change = await (settings.mode === "merge" ? upserting(store, snapshot, rows) : appending(store, rows));
    return { next: "commit", kind: "load", outcomes, change: { ...change, definition } };
  };
}

/** Each file is one event, `id,n,op`, and then one bad row. The highest `n` wins. */
async function planEvents(store, snapshot, files, sideTables) {
  const events = files.map(({ path }) => {
    const [id, n, op] = Buffer.from(disk.get(path)).toString().split("\n")[1].split(",");
    return { id: Number(id), n: Number(n), deletes: op === "D" };
  });
  const rowsOf = async (log, version) => readRows(log, [...((await version?.files()) ?? [])]);
  const deletes = sideTables("deletes");
  const remembered = (await rowsOf(deletes.store, await deletes.latestForWriting())).map((row) => ({
    ...row,
    deletes: true,
  }));
  const timeline = [...remembered, ...(await rowsOf(store, snapshot)), ...events].sort((a, b) => a.n - b.n);
  const rows = [...new Map(timeline.map((each) => [each.id, each])).values()].filter((each) => !each.deletes);
  const counts = { read: 2, applied: 1, superseded: 0, rejected: 1 };
  return {
    next: "commit",
    kind: "load",
    outcomes: files.map(({ id }) => ({ id, state: "loaded", rows: counts })),
    change: {
      ...(await replacing(store, snapshot, rows)),
      definition: snapshot?.definition ?? redefine(undefined, { schema: SCHEMA }),
    },
    sideWrites: [
      { table: "deletes", rows: events.filter((each) => each.deletes) },
      { table: "rejects", rows: events },
    ],
  };
}
