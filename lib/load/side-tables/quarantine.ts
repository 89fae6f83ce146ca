import type { Workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, typedLiteral } from "../../delta/expression/ast.ts";
import { field } from "../../delta/protocol/types.ts";
import { sourceColumns, withPerFile } from "../engine/source-columns.ts";
import type { SideTables } from "./locations.ts";
import { INSERT, mergeIntoSideTable } from "./side-table.ts";

/** Sets bad rows aside. `files` are in the order in which the rows' file column counts them. */
export async function quarantine(
  work: Workspace,
  sideTables: SideTables,
  bad: Relation,
  files: readonly { readonly id: string; readonly key: string }[],
): Promise<void> {
  const { line, text, fault } = sourceColumns(work.engine);
  const named = withPerFile(bad, [
    { field: field("key", "string"), values: files.map(({ key }) => key) },
    { field: field("file_id", "string"), values: files.map(({ id }) => id) },
  ]);
  const columns = { key: "key", line, raw: text, reason: fault, file_id: "file_id" };
  const rows = named.select([
    ...Object.entries(columns).map(([name, source]) => ({ name, expression: column(source) })),
    { name: "rejected_at", expression: typedLiteral("timestamp", new Date().toISOString()) },
  ]);
  await mergeIntoSideTable(work, sideTables("rejects"), rows, ["file_id", "line"], [INSERT]);
}
