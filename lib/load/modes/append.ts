import { planWrite, type WriteRequest } from "../../delta/operations/write.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { ownColumns } from "../engine/source-columns.ts";
import type { Load, Mode } from "./mode.ts";

export const append: Mode = {
  async apply(load) {
    const change = await writeRows(load, { mode: "append" });
    return { change, written: change.metrics.numOutputRows };
  },
};

export function writeRows(
  { work, snapshot, definition, settings, groups, parquet }: Load,
  request: WriteRequest,
): Promise<Change> {
  const file = settings.lineage || settings.exclude?.length ? undefined : parquet;
  return planWrite(work, snapshot, definition, { parts: () => groups.map((rows) => ownColumns(rows)), file }, request);
}
