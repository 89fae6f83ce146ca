import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { call, column, compare, type Expression, literal, typedLiteral } from "../../delta/expression/ast.ts";
import { totalRows } from "../../delta/protocol/index.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import { sourceColumns, sourceSql, withPerFile } from "../engine/source-columns.ts";
import { hasQuarantine, type Settings } from "../settings/settings.ts";
import type { SideTables } from "../table/locations.ts";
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
function quarantine(bad: Relation, files: readonly Named[], withdrawn: readonly string[]): SideWrite {
  const named = withPerFile(bad, [
    { field: field("key", "string"), values: files.map(({ key }) => key) },
    { field: field("file_id", "string"), values: files.map(({ id }) => id) },
  ]);
  return replacingInQuarantine(inQuarantineForm(named, column("key"), column("file_id")), withdrawn);
}

/** Takes rows that have their lines, texts and faults. `key` and `id` say where each came from. */
export function inQuarantineForm(bad: Relation, key: Expression, id: Expression): Relation {
  const { line, text, fault } = sourceColumns(bad.engine);
  const columns = {
    key,
    line: column(line),
    raw: column(text),
    reason: call("replace", column(fault), literal(RETRY_REMEDY), literal(REPLAY_REMEDY)),
    file_id: id,
    rejected_at: typedLiteral("timestamp", new Date().toISOString()),
  };
  return bad.select(Object.entries(columns).map(([name, expression]) => ({ name, expression })));
}

export async function countQuarantined(sideTables: SideTables): Promise<number> {
  const snapshot = await sideTables("rejects").latest();
  return (snapshot && totalRows([...(await snapshot.files())])) ?? 0;
}

/** Takes rows in the quarantine's own form. */
export function replacingInQuarantine(rows: Relation, withdrawn: readonly string[]): SideWrite {
  const prunes = withdrawn.length > 0;
  const expired = prunes ? `file_id IN (${withdrawn.map(quotedText).join(", ")})` : undefined;
  // A row that is judged again takes its new reason, and of equal rows only as many stay as are still bad.
  return {
    table: "rejects",
    rows,
    on: ["file_id", "line", "raw", ...(prunes ? ["rejected_at"] : [])],
    expired,
    prunes,
  };
}

/** The same, where there may be no bad rows. It is empty if the quarantine stays as it is. */
export function quarantineWrites(
  engine: Engine,
  bad: Relation | undefined,
  files: readonly Named[],
  withdrawn: readonly string[],
): SideWrite[] {
  if (bad) return [quarantine(bad, files, withdrawn)];
  const none = Relation.unit(engine).withSql(sourceSql(engine, {})).limit(0);
  return withdrawn.length > 0 ? [quarantine(none, [{ id: "", key: "" }], withdrawn)] : [];
}

/** The line and the text of each row that a file has in a quarantine, under the names of their source columns. */
export async function quarantinedLines(engine: Engine, sideTables: SideTables, id: string): Promise<Relation> {
  const { line, text } = sourceColumns(engine);
  const log = sideTables("rejects");
  const snapshot = await log.latestForWriting();
  if (!snapshot) return Relation.empty(engine, struct([field(line, "long"), field(text, "string")]));
  const isOfFile = compare("=", column("file_id"), literal(id));
  const { files } = await selectFiles(snapshot, isOfFile);
  return gather(readFiles(workspace(engine, log.store), snapshot.definition, files), (part) =>
    part
      .where(isOfFile)
      .pick(["line", "raw"])
      .rename((name) => (name === "raw" ? text : line)),
  );
}

/** Whether a file's rows may be in the quarantine already. A delivery that replaces its table reads its old parts again. */
export function readsFilesAgain(settings: Settings): boolean {
  const { replays, atomic, semantics } = settings;
  const isWhole = semantics.replaces === "table" || semantics.replaces === "partitions";
  return replays === true || (atomic === true && isWhole && hasQuarantine(settings));
}
