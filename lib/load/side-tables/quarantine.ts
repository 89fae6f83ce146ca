import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { call, column, literal, typedLiteral } from "../../delta/expression/ast.ts";
import { field } from "../../delta/protocol/types.ts";
import { sourceColumns, sourceSql, withPerFile } from "../engine/source-columns.ts";
import { quotedText } from "../table/lookup.ts";
import { RETRY_REMEDY } from "../values/messages.ts";
import type { SideWrite } from "./side-table.ts";

type Named = { readonly id: string; readonly key: string };

/** Such a row's file has loaded, so there is none to retry. */
const REPLAY_REMEDY = 'then run "alluvium files TABLE --replay".';

/**
 * Sets bad rows aside. `files` are in the order in which the rows' file column counts them. The other rows of the files
 * with the ids `withdrawn` leave the quarantine.
 */
export function quarantine(bad: Relation, files: readonly Named[], withdrawn: readonly string[] = []): SideWrite {
  const { line, text, fault } = sourceColumns(bad.engine);
  const named = withPerFile(bad, [
    { field: field("key", "string"), values: files.map(({ key }) => key) },
    { field: field("file_id", "string"), values: files.map(({ id }) => id) },
  ]);
  const columns = {
    key: column("key"),
    line: column(line),
    raw: column(text),
    reason: call("replace", column(fault), literal(RETRY_REMEDY), literal(REPLAY_REMEDY)),
    file_id: column("file_id"),
    rejected_at: typedLiteral("timestamp", new Date().toISOString()),
  };
  const rows = named.select(Object.entries(columns).map(([name, expression]) => ({ name, expression })));
  const prunes = withdrawn.length > 0;
  const expired = prunes ? `file_id IN (${withdrawn.map(quotedText).join(", ")})` : undefined;
  return { table: "rejects", rows, on: ["file_id", "line", "raw"], expired, prunes };
}

/** Takes the rows of some files out of the quarantine. */
export function withdrawal(engine: Engine, ids: readonly string[]): SideWrite {
  const none = Relation.unit(engine).withSql(sourceSql(engine, {})).limit(0);
  return quarantine(none, [{ id: "", key: "" }], ids);
}
