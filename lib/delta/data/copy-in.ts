import { constants } from "node:fs";
import { copyFile, stat } from "node:fs/promises";
import { hasFooterBounds, rowsIfConforming } from "../engine/conforming-parquet.ts";
import { summarise } from "../engine/inspect-parquet.ts";
import type { Relation } from "../engine/relation.ts";
import type { AddFile } from "../protocol/actions.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { isFloating } from "../protocol/types.ts";
import type { Workspace } from "./workspace.ts";
import { addWritten, summarisedLeaves, targetFileBytes } from "./write-files.ts";

/** For a smaller file, finding out costs what copying saves. */
const MIN_BYTES = 2 ** 20;

/**
 * Puts a Parquet file in the table as it is, if it is what we would have written. `rows` are its rows with the table's
 * checks. They are all read, which proves the pages sound and gives statistics that do not rest on the file's own.
 */
export async function copyIn(
  work: Workspace,
  definition: TableDefinition,
  path: string,
  rows: Relation,
): Promise<AddFile | undefined> {
  const { engine, writer } = work;
  const { fields } = definition.schema;
  const { size } = await stat(path);
  const isPlain =
    definition.partitionFields.length === 0 &&
    definition.mapping === "none" &&
    !writer.rowGroupSize &&
    !writer.bloomFilters;
  if (!isPlain || size < MIN_BYTES || size > targetFileBytes(work, definition)) return undefined;
  const count = await rowsIfConforming(engine, path, fields, writer.compression ?? "snappy");
  if (count === undefined) return undefined;

  const whole = engine.hidden("whole");
  const leaves = fields.map(({ name, type }) => ({ path: [name], logicalPath: [name], type }));
  const summary = (await summarise(rows.withOpaqueZero(whole), whole, leaves)).get(0);
  // Bad rows have been set aside.
  if (summary?.rows !== count) return undefined;
  // Most writers leave NaN out of the footer's bounds, and a reader that trusts them would skip its row.
  const withNaN = summary.columns.filter(({ type, max = "" }) => isFloating(type) && /nan/i.test(max));
  for (const {
    path: [name],
  } of withNaN)
    if (await hasFooterBounds(engine, path, name as string)) return undefined;
  const wanted = new Set(summarisedLeaves(definition).map(({ path: [name] }) => name));
  const columns = summary.columns.filter(({ path: [name] }) => wanted.has(name));
  const copy = engine.newPath();
  await copyFile(path, copy, constants.COPYFILE_FICLONE);
  return addWritten(work, definition, { path: copy, size, rows: count, partitionValues: [], columns });
}
