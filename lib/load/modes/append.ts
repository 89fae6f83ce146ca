import { Relation } from "../../delta/engine/relation.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import { planWrite, type WriteRequest } from "../../delta/operations/write.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { ownColumns } from "../engine/source-columns.ts";
import { isOfKeys } from "../table/lookup.ts";
import type { Load, Mode } from "./mode.ts";

export const append: Mode = {
  async apply(load) {
    if (load.replacedKeys)
      return { change: await writeRows(load, { mode: "overwrite", replace: sqlOf(isOfKeys(load.replacedKeys)) }) };
    const change = await writeRows(load, { mode: "append" });
    return { change, written: change.metrics.numOutputRows };
  },
};

export function writeRows(
  { work, snapshot, definition, settings, groups, parquet }: Load,
  request: WriteRequest,
): Promise<Change> {
  const isReshaped =
    settings.lineage || settings.keepsOrder || settings.exclude?.length || settings.renamed || settings.selection;
  const file = isReshaped ? undefined : parquet;
  const parts =
    groups.length > 0 ? groups.map((rows) => ownColumns(rows)) : [Relation.empty(work.engine, definition.schema)];
  return planWrite(work, snapshot, definition, { parts: () => parts, file }, request);
}
