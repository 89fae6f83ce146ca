/**
 * The fast reader of a text log. Its types come from its layout, so no value needs profiling: JavaScript splits the
 * lines, and the engine parses the values. A bad row, or a value in a rare form, leaves the file to the exact reader.
 */

import { open, rm } from "node:fs/promises";
import type { Engine } from "../../../delta/engine/engine.ts";
import type { DataType } from "../../../delta/protocol/types.ts";
import { readCsv } from "../../engine/read-text.ts";
import { typingWith } from "../../reading/exact-reader.ts";
import { Profiler, type Row } from "../../reading/file-profile.ts";
import type { ReadOptions, TableColumns, TypedFile } from "../../reading/format.ts";
import type { RecordSource } from "../../reading/text-source.ts";
import { BadRow } from "../../report/rejection.ts";
import { tally } from "../../values/profile.ts";

const SPOOL = { delimiter: "\x1f", quote: '"', hasHeader: false, nullValues: [], quotedEmptyIsNull: false };
/** The engine would take these for part of the spool's own layout. */
const RESERVED = [SPOOL.delimiter, "\r", "\0", "\uFEFF"];

/** The engine refuses a day that its month lacks. */
const DAY = String.raw`[1-9]\d{3}-\d\d-\d\d`;
const DATE = new RegExp(`^${DAY}$`);
const TIMESTAMP = new RegExp(String.raw`^${DAY}T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?Z$`);
const LONG = /^[1-9]\d{0,17}$/;

/** A value's cell in the spool. Undefined if the engine might not read it exactly. */
type Write = (value: string | number) => string | undefined;

const WRITERS = new Map<DataType | undefined, Write>([
  ["string", (value) => quoted(value as string)],
  ["long", (value) => (Number.isInteger(value) || LONG.test(String(value)) ? String(value) : undefined)],
  ["double", (value) => (typeof value === "number" ? String(value) : undefined)],
  ["date", (value) => (DATE.test(value as string) ? (value as string) : undefined)],
  ["timestamp", (value) => (TIMESTAMP.test(value as string) ? (value as string).slice(0, -1) : undefined)],
]);

function quoted(text: string): string {
  return text === "" || text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text;
}

function spoolLine({ values }: Row, writers: readonly (Write | undefined)[]): string | undefined {
  const cells = values.map((value, at) => (value === null ? "" : writers[at]?.(value as string | number)));
  return cells.includes(undefined) ? undefined : `${cells.join(SPOOL.delimiter)}\n`;
}

/** Undefined if there are no rows, or if any needs the exact reader. The profile is of the first, and of all remarks. */
async function writeSpool(
  path: string,
  source: RecordSource,
  profiler: Profiler,
): Promise<{ readonly names: readonly string[]; readonly count: number } | undefined> {
  await using file = await open(path, "w");
  let first: { readonly names: readonly string[]; readonly writers: (Write | undefined)[] } | undefined;
  let count = 0;
  for await (const records of source.records("all")) {
    let lines = "";
    for (const record of records) {
      const { line, text, content: row } = record;
      if (row instanceof BadRow || typeof row === "string" || RESERVED.some((mark) => text.includes(mark)))
        return undefined;
      if (first) for (const remark of row.remarks ?? []) tally(profiler.profile.remarks, remark, "", line);
      else profiler.add(record);
      first ??= { names: row.names, writers: (row.types ?? []).map((type) => WRITERS.get(type)) };
      const written = row.names === first.names ? spoolLine(row, first.writers) : undefined;
      if (!written) return undefined;
      lines += written;
    }
    count += records.length;
    await file.appendFile(lines);
  }
  return first && { names: first.names, count };
}

export async function readLogFast(
  engine: Engine,
  source: RecordSource,
  table: TableColumns,
  options: ReadOptions,
): Promise<TypedFile | undefined> {
  const [path, profiler] = [engine.newPath(), new Profiler(table.known, options.grammar)];
  const spool = await writeSpool(path, source, profiler);
  const { profile } = profiler;
  const typing = spool && typingWith(profile, source, table, options);
  // A header that repeats a name has more cells than columns.
  if (!spool || !typing || typing.columns.map(({ written }) => written).join() !== spool.names.join()) {
    await rm(path);
    return undefined;
  }
  const columns = typing.schema.fields.map((field) => ({
    field,
    readAs: field.type === "timestamp" ? "timestamp_ntz" : field.type,
  }));
  return {
    ...typing,
    reader: "fast",
    unit: "line",
    profile,
    path,
    scanKey: `log ${typing.typeSignature}`,
    rowCount: Promise.resolve(spool.count),
    rows: async (paths) => readCsv(engine, paths, SPOOL, columns),
  };
}
