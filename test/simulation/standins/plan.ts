import { redefine } from "../../../lib/delta/protocol/redefine.ts";
import { AlluviumError } from "../../../lib/errors.ts";
import { rejectedOutcome } from "../../../lib/load/report/outcome.ts";
import { appending, upserting } from "../listed-rows.ts";
import { files as disk } from "./disk.ts";

export * from "../../../lib/load/steps/plan-load.ts";

export async function loadPlanner({ work: { store }, files, settings }) {
  return async (snapshot) => {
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
    if (rows.length === 0) return { next: "commit", outcomes };
    const definition =
      snapshot?.definition ?? redefine(undefined, { schema: settings.declared, configuration: settings.properties });
    const change = await (settings.mode === "merge" ? upserting(store, snapshot, rows) : appending(store, rows));
    return { next: "commit", outcomes, change: { ...change, definition } };
  };
}
