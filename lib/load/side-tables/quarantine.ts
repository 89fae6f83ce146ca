import type { Relation } from "../../delta/engine/relation.ts";
import { column, typedLiteral } from "../../delta/expression/ast.ts";
import { field } from "../../delta/protocol/types.ts";
import { sourceColumns, withPerFile } from "../engine/source-columns.ts";
import type { SideWrite } from "./side-table.ts";

/** Sets bad rows aside. `files` are in the order in which the rows' file column counts them. */
export function quarantine(bad: Relation, files: readonly { readonly id: string; readonly key: string }[]): SideWrite {
  const { line, text, fault } = sourceColumns(bad.engine);
  const named = withPerFile(bad, [
    { field: field("key", "string"), values: files.map(({ key }) => key) },
    { field: field("file_id", "string"), values: files.map(({ id }) => id) },
  ]);
  const columns = { key: "key", line, raw: text, reason: fault, file_id: "file_id" };
  const rows = named.select([
    ...Object.entries(columns).map(([name, source]) => ({ name, expression: column(source) })),
    { name: "rejected_at", expression: typedLiteral("timestamp", new Date().toISOString()) },
  ]);
  return { table: "rejects", rows, on: ["file_id", "line"] };
}
