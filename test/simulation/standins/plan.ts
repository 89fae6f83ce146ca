import { redefine } from "../../../lib/delta/protocol/redefine.ts";
import { AlluviumError } from "../../../lib/errors.ts";
import { rejection } from "../../../lib/load/steps/plan-load.ts";
import { appending, upserting } from "../listed-rows.ts";
import { files as disk } from "./disk.ts";

export * from "../../../lib/load/steps/plan-load.ts";

export function batchPlanner({ store }, files, policy) {
  return async (snapshot) => {
    const rows = [];
    const outcomes = files.map((file) => {
      const lines = Buffer.from(disk.get(file.path)).toString().trim().split("\n").slice(1);
      const cells = lines.map((line) => line.split(","));
      if (cells.some(([, n]) => Number.isNaN(Number(n)) && !policy.csv?.nullValues.includes(n)))
        return rejection(file, new AlluviumError("BAD_VALUE", "A value is not a number."));
      rows.push(...cells.map(([id, n]) => ({ id: Number(id), n: Number(n) })));
      const counts = { read: lines.length, applied: lines.length, superseded: 0, rejected: 0 };
      return { id: file.id, state: "loaded", rows: counts };
    });
    const beforeCommit = async () => {};
    if (rows.length === 0) return { outcomes, beforeCommit };
    const definition =
      snapshot?.definition ?? redefine(undefined, { schema: policy.declared, configuration: policy.properties });
    const change = await (policy.mode === "merge" ? upserting(store, snapshot, rows) : appending(store, rows));
    return { outcomes, change: { ...change, definition }, beforeCommit };
  };
}
