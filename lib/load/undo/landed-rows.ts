/** Reads landed files for an erase, and makes copies of them that lack its rows. */

import { readFile, stat, writeFile } from "node:fs/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import { writeParquetFiles } from "../../delta/engine/parquet/write.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, inList, literal, not } from "../../delta/expression/ast.ts";
import { containsType } from "../../delta/protocol/schema.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { badRows, firstRows } from "../engine/row-faults.ts";
import { ownColumns, sourceColumns } from "../engine/source-columns.ts";
import { resultOrError } from "../report/rejection.ts";
import type { Settings } from "../settings/settings.ts";
import { type LandedFile, openFile } from "../steps/open-file.ts";
import { inspectFile } from "../steps/read-file.ts";
import { placedRows } from "../steps/shape-rows.ts";
import { tableColumns } from "../table/definition.ts";
import { unpack } from "../unpack/unpack.ts";

/** It is edited in memory. */
const MAX_REDACTED_BYTES = 2 ** 27;

export interface ScannedFile extends LandedFile {
  readonly hasQuarantinedRows: boolean;
}

export interface ErasureScan {
  readonly engine: Engine;
  readonly definition: TableDefinition;
  readonly settings: Settings;
  /** Gives the erased rows among a file's. */
  erasedAmong(rows: Relation): Promise<Relation>;
}

export interface ErasedLines {
  readonly read: number;
  readonly isColumnar?: boolean;
  /** Where each erased row starts, and its text, in the file's order. */
  readonly rows: readonly (readonly [line: number, text: string | null])[];
}

/** Reads also a file that would be rejected. Undefined if it cannot be parsed at all. */
export async function heldIn(
  file: LandedFile,
  { engine, definition, settings, erasedAmong }: ErasureScan,
): Promise<ErasedLines | undefined> {
  const lenient: Settings = {
    ...settings,
    keys: undefined,
    sequenceBy: undefined,
    history: false,
    partitionBy: undefined,
    constraints: undefined,
    schemaMode: "merge",
  };
  const held = await resultOrError(async (): Promise<ErasedLines> => {
    const { typed, file: shaped } = await inspectFile(engine, file, definition, lenient);
    if (!shaped) return { read: 0, rows: [] };
    const all = await (await placedRows([shaped], lenient, new Date().toISOString())).store();
    const { line, text } = sourceColumns(engine);
    const found = await firstRows(await erasedAmong(all), Number.MAX_SAFE_INTEGER)
      .pick([line, text])
      .texts(Number.MAX_SAFE_INTEGER);
    const read = await all.count();
    await all.drop();
    return {
      read,
      isColumnar: typed.unit === "row" || typed.isArchive,
      rows: found.map(([at, written = null]) => [Number(at), written]),
    };
  });
  return held instanceof AlluviumError ? undefined : held;
}

export interface LandedCopy {
  readonly path: string;
  readonly size: number;
}

/** A copy without the rows, in which the others keep their lines. Undefined unless it reads as exactly those others. */
export async function redactedCopy(
  file: ScannedFile,
  held: ErasedLines,
  reading: ErasureScan,
): Promise<LandedCopy | undefined> {
  const { path: unpacked } = await unpack(reading.engine, file.path);
  const isText = !held.isColumnar && (await stat(unpacked)).size <= MAX_REDACTED_BYTES;
  const written = async (content: string): Promise<string> => {
    const path = reading.engine.newPath();
    await writeFile(path, content, "latin1");
    return path;
  };
  // Latin-1 gives every byte back as it was.
  const edits = [withoutLines, withoutElements].map(
    (edit) => async () => written(edit(await readFile(unpacked, "latin1"), held)),
  );
  const ways =
    held.rows.length === held.read ? [() => written("")] : isText ? edits : [() => withoutRows(file, held, reading)];
  for (const way of ways) {
    const path = await way();
    const left = path && (await heldIn({ ...file, path }, reading));
    if (left && left.rows.length === 0 && left.read === held.read - held.rows.length)
      return { path, size: (await stat(path)).size };
  }
  return undefined;
}

function withoutLines(content: string, { rows }: ErasedLines): string {
  // Each line, and then its end.
  const parts = content.split(/(\r\n|\r|\n)/);
  for (const [line, text] of rows)
    for (const at of (text as string).split(/\r\n|\r|\n/).keys()) parts[2 * (line - 1 + at)] = "";
  return parts.join("");
}

/** For JSON values that share their lines. Each takes one comma with it. */
function withoutElements(content: string, { rows }: ErasedLines): string {
  let [kept, from] = ["", 0];
  for (const [, text] of rows) {
    const element = Buffer.from((text as string).trim()).toString("latin1");
    const at = content.indexOf(element, from);
    if (at < 0) return content;
    const [comma = ""] = /^\s*,/.exec(content.slice(at + element.length, at + element.length + 1000)) ?? [];
    kept += content.slice(from, at);
    const end = kept.trimEnd().length;
    if (!comma && kept[end - 1] === ",") kept = kept.slice(0, end - 1) + kept.slice(end);
    kept += (element + comma).replace(/[^\r\n]/g, "");
    from = at + element.length + comma.length;
  }
  return kept + content.slice(from);
}

/** Parquet with the other rows. Their numbers change, so a file that has rows in the quarantine gets none. */
async function withoutRows(
  file: ScannedFile,
  held: ErasedLines,
  { engine, definition, settings }: ErasureScan,
): Promise<string | undefined> {
  if (!held.isColumnar || file.hasQuarantinedRows) return undefined;
  const typed = await (await openFile(engine, file, settings.reading)).exact(tableColumns(definition, settings));
  const { line } = sourceColumns(engine);
  const rest = (await typed.rows([typed.path])).where(
    not(
      inList(
        column(line),
        held.rows.map(([at]) => literal(at)),
      ),
    ),
  );
  if ((await badRows(rest).count()) > 0) return undefined;
  const stored = ownColumns(rest).schema.fields.filter(({ type }) => !containsType(type, "void"));
  const layout = {
    mapping: "none",
    stored,
    partitions: [],
    summarised: [],
    targetBytes: Infinity,
    ordered: true,
  } as const;
  return (await writeParquetFiles(rest, layout, {}))[0]?.path;
}
