import { selectFiles } from "../../delta/data/select-files.ts";
import { column, isNull } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { findField } from "../../delta/protocol/types.ts";
import { LINEAGE } from "./definition.ts";
import { quotedText } from "./lookup.ts";

/** Marks a commit whose deletes say that rows should never have been there, so that no follower takes them for pruning. */
export const TAKING_BACK = { alluviumTakesBack: true } as const;

/** Spark SQL for the rows that came from some keys. */
export function isOfKeys(keys: readonly string[]): string {
  return `${LINEAGE.key.name} IN (${keys.map(quotedText).join(", ")})`;
}

/** Whether lineage finds every row of some files: they loaded with it, or the statistics show that no row is without. */
export async function canTrace(snapshot: Snapshot, loadedWithLineage: boolean): Promise<boolean> {
  if (!findField(snapshot.definition.schema, LINEAGE.key.name)) return false;
  return loadedWithLineage || (await selectFiles(snapshot, isNull(column(LINEAGE.key.name)))).files.length === 0;
}
