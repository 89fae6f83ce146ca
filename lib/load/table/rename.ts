/** Gives a table's columns their current names, in a commit of its own. */

import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { checkedDefinition } from "../../delta/operations/alter/check-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { currentName, type Renamed, schemaWithCurrentNames } from "../schema/renamed.ts";
import type { Settings } from "../settings/settings.ts";
import { ofKind } from "./commit-kind.ts";
import { rewriteTable } from "./rewrite-table.ts";

/** The definition itself, if it has no earlier name. */
export function renamedDefinition(table: TableDefinition, renamed: Renamed): TableDefinition {
  const named = (name: string): string => currentName(renamed, name);
  if (table.schema.fields.every(({ name }) => named(name) === name)) return table;
  return checkedDefinition(table, {
    schema: schemaWithCurrentNames(table.schema, renamed),
    partitionBy: table.metadata.partitionColumns.map(named),
    clusterBy: table.clusteringColumns.map(([name = "", ...within]) => [named(name), ...within]),
  });
}

/** Without column mapping, or to make two columns one, it rewrites the table. Mapping would shut out older readers. */
export async function renameColumns(engine: Engine, log: DeltaLog, settings: Settings): Promise<void> {
  await transact(log, { signal: engine.signal }, async (snapshot) => {
    if (!snapshot) return undefined;
    const [old, definition] = [snapshot.definition, renamedDefinition(snapshot.definition, settings.renamed)];
    if (definition === old) return undefined;
    if (old.mapping !== "none" && old.schema.fields.length === definition.schema.fields.length)
      return { operation: "RENAME COLUMN", metrics: {}, actions: [], definition, commitInfo: ofKind("reshape") };
    return rewriteTable(workspace(engine, log.store), log, snapshot, { definition, settings });
  });
}
