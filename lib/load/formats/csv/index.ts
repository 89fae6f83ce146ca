import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { CsvError, parse } from "csv-parse";
import type { Engine } from "../../../delta/engine/engine.ts";
import { MAX_COLUMNS } from "../../../delta/protocol/schema.ts";
import { field, type StructType, struct } from "../../../delta/protocol/types.ts";
import { AlluviumError } from "../../../errors.ts";
import { readCsv, someValues } from "../../engine/read-text.ts";
import {
  type CsvLayout,
  type CsvOptions,
  fieldFor,
  type OpenRaw,
  type RawFile,
  type ReadOptions,
  unreadable,
} from "../../reading/format.ts";
import { plainCsv, plainGuess } from "../../reading/plain-lines.ts";
import { type SpooledRow, spool } from "../../reading/spool.ts";
import { checkRegular, type PlainText, tooLong } from "../../unpack/text-file.ts";
import { profileMaker } from "../../values/infer.ts";
import { type ColumnProfile, looksLikeValue, type Survey } from "../../values/profile.ts";
import { type Dialect, findDialect, isBlank, parseHead, parserOptions } from "./layout.ts";

const SAMPLE_ROWS = 1000;
const TOTAL = /^\s*(grand |sub)?totals?:?\s*$/i;

function csvOptionsOf({ format, csv, piece }: ReadOptions): CsvOptions {
  return { ...(format === "tsv" ? { delimiter: "\t" } : {}), ...csv, ...(piece?.from ? { header: false } : {}) };
}

/** Undefined while the start of the file shows no header. */
export function csvLayoutOf(head: string, options: ReadOptions, wanted: StructType): CsvLayout | undefined {
  const csv = csvOptionsOf(options);
  const dialect = findDialect(head, csv, wanted);
  const first = parseHead(head, dialect, dialect.skip + 1)[dialect.skip];
  return first && !isBlank(first) ? { format: "csv", dialect, names: namesOf(first, csv, wanted) } : undefined;
}

/** How one file, or one piece, is to be read. */
interface Reading extends Pick<ReadOptions, "piece" | "keepText"> {
  readonly csv: CsvOptions;
  readonly dialect: Dialect;
  /** Present when they do not come from the first row. */
  readonly names?: readonly string[];
  readonly wanted: StructType;
  readonly markIfPlain: ReturnType<typeof plainGuess>;
}

export function openCsv(engine: Engine, text: PlainText, options: ReadOptions): OpenRaw {
  const { piece, keepText } = options;
  const csv = csvOptionsOf(options);
  const layout = piece?.layout as CsvLayout | undefined;
  const markIfPlain = plainGuess(engine, text);
  return async (wanted, thorough) => {
    const dialect = { ...(layout?.dialect ?? findDialect(text.head, csv, wanted)), ...(piece?.from && { skip: 0 }) };
    const reading = { csv, dialect, names: layout?.names, wanted, piece, keepText, markIfPlain };
    const hopeful = !thorough && dialect.skip === 0 && !dialect.spaced && (text.long || (await text.isRegular()));
    const sampled = hopeful && (await fromSample(engine, text, reading));
    if (sampled) return sampled;
    await text.isRegular();
    return fromEveryRow(engine, text.path, reading);
  };
}

/** A profile for each cell, which holds what other pieces have shown. */
function startProfiles(names: readonly string[], { csv, piece }: Reading): ColumnProfile[] {
  const newProfile = profileMaker(csv);
  return names.map((_, at) => {
    const profile = newProfile();
    for (const { members } of piece?.seen ?? []) if (members?.[at]?.[1].profile) profile.absorb(members[at][1].profile);
    return profile;
  });
}

/** A cell with no name counts only once it has held a value. */
function surveyOf(names: readonly string[], profiles: readonly ColumnProfile[], used: ReadonlySet<number>): Survey {
  return { members: names.map((name, at) => [name, { profile: profiles[at], kinds: used.has(at) ? ["scalar"] : [] }]) };
}

function namesOf(first: readonly string[], csv: CsvOptions, wanted: StructType): string[] {
  if (first.length > MAX_COLUMNS) {
    throw new AlluviumError(
      "LIMIT_EXCEEDED",
      `The file has ${first.length} columns, and the limit is ${MAX_COLUMNS}. Split it.`,
    );
  }
  if (csv.header === false) return first.map((_, at) => wanted.fields[at]?.name ?? `_c${at}`);
  if (csv.header || !looksLikeValue(first[0] as string) || first.some((cell) => fieldFor(wanted, cell)))
    return [...first];
  throw unreadable(
    `The file seems to have no header: its first row starts with "${first[0]}". ` +
      "Add one, or set csv.header to false and list the columns in order; set it to true if that row is the header.",
  );
}

/** The engine reads the file itself. Undefined where only a thorough look will do. */
async function fromSample(engine: Engine, text: PlainText, reading: Reading): Promise<RawFile | undefined> {
  const { dialect, csv, wanted } = reading;
  const rows = parseHead(text.head, dialect, SAMPLE_ROWS);
  const header = csv.header !== false;
  const data = rows.slice(Number(header)).filter((row) => !isBlank(row));
  if (data.length === 0 || Buffer.byteLength(dialect.delimiter + dialect.quote) > 2) return undefined;
  const names = reading.names ?? namesOf(rows[0] as string[], csv, wanted);
  if (
    names.some((name) => name.trim() === "") ||
    data.some((row) => row.length !== names.length || TOTAL.test(row[0] as string))
  )
    return undefined;

  const { nullValues = [] } = csv;
  const profiles = startProfiles(names, reading);
  const columns = names.map((name, at) => {
    const profile = profiles[at] as ColumnProfile;
    if (fieldFor(wanted, name)?.type !== "string") {
      for (const row of data) if (row[at] && !nullValues.includes(row[at])) profile.add(row[at], 0);
    }
    return [field(name, "string"), profile] as const;
  });
  const layout = { ...dialect, header, nullValues, width: names.length };
  const read: RawFile["read"] = async (paths, plain) => {
    const lines = text.long && plain && nullValues.length === 0 && plainCsv(plain, dialect, text.head);
    const mark = lines && reading.markIfPlain(lines, header);
    if (mark) return readCsv(engine, paths, layout, lines.types).having(mark);
    await checkRegular(text);
    return readCsv(engine, paths, layout);
  };
  const unseen = [...columns.entries()].filter(([, [{ name }, { count }]]) => count === 0 && !fieldFor(wanted, name));
  if (unseen.length > 0 && (!text.complete || rows.length === SAMPLE_ROWS)) {
    const found = await someValues(
      await read([text.path]),
      unseen.map(([at]) => at),
    );
    for (const [at, [, [, profile]]] of unseen.entries()) for (const value of found[at] ?? []) profile.add(value, 0);
  }
  const schema = struct(columns.map(([each]) => each));
  return {
    schema,
    profiles: new Map(columns),
    survey: () => surveyOf(names, profiles, new Set()),
    thorough: false,
    empty: false,
    unit: "line",
    delimiter: dialect.delimiter,
    layout: text.long ? text.path : JSON.stringify(layout),
    path: text.path,
    read,
  };
}

async function fromEveryRow(engine: Engine, path: string, reading: Reading): Promise<RawFile> {
  const { csv, dialect, wanted, keepText, piece } = reading;
  const nulls = new Set(["", ...(csv.nullValues ?? [])]);
  let names = reading.names ?? [];
  let profiles = startProfiles(names, reading);
  const used = new Set(
    [...names.keys()].filter((at) => piece?.seen.some(({ members }) => members?.[at]?.[1].kinds?.length)),
  );

  async function* rows(): AsyncGenerator<SpooledRow> {
    let watched: (ColumnProfile | undefined)[] | undefined;
    for await (const { cells, line, text } of recordsOf(path, dialect, piece?.from ?? 0)) {
      if (!watched) {
        names = reading.names ?? namesOf(cells, csv, wanted);
        profiles = startProfiles(names, reading);
        watched = names.map((name, at) => (fieldFor(wanted, name)?.type === "string" ? undefined : profiles[at]));
        if (csv.header !== false) continue;
      }
      const fault = raggedness(cells, names) ?? totalRow(cells, watched[0]);
      const values = fault ? [] : cells.slice(0, names.length).map((cell) => (nulls.has(cell) ? null : cell));
      for (const [at, value] of values.entries()) {
        if (value === null) continue;
        watched[at]?.add(value, line);
        used.add(at);
      }
      yield { line, fault, cells: values, text: keepText ? text.replace(/^\n|[\r\n]+$/g, "") : undefined };
    }
  }
  const spooled = await spool(engine, rows());
  // A delimiter at the end of every line makes a column with no name and no values.
  const kept = [...names.entries()].filter(([at, name]) => name.trim() !== "" || used.has(at));
  const columns = kept.map(([at, name]) => [field(name, "string"), profiles[at] as ColumnProfile] as const);
  const schema = struct(columns.map(([each]) => each));
  return {
    ...spooled.as(
      schema,
      kept.map(([at]) => at),
    ),
    schema,
    profiles: new Map(columns),
    survey: () => surveyOf(names, profiles, used),
    delimiter: dialect.delimiter,
  };
}

function raggedness(cells: readonly string[], names: readonly string[]): string | undefined {
  const fits =
    cells.length >= names.length
      ? cells.slice(names.length).every((cell) => cell === "")
      : names.slice(cells.length).every((name) => name === "");
  if (fits) return undefined;
  const remedy = "Correct the row, quote a cell that holds the delimiter, or set csv.delimiter or csv.skipRows.";
  return `there are ${cells.length} cells, but the header has ${names.length}. ${remedy}`;
}

/** A spreadsheet's sum would count every row twice. It shows as a word under a column of numbers or dates. */
function totalRow([first = ""]: readonly string[], above: ColumnProfile | undefined): string | undefined {
  if (!TOTAL.test(first) || !above?.count || Math.max(above.point.fits, above.dates) < above.count) return undefined;
  return `"${first}" starts what seems to be a total, not data. Remove the row, or declare its first column as a string.`;
}

/** From the header on, without blank rows. */
async function* recordsOf(
  path: string,
  dialect: Dialect,
  linesBefore: number,
): AsyncGenerator<{ cells: string[]; line: number; text: string }> {
  // Counted as the parser goes, since a failure drops the rows that it has parsed and we have not yet taken.
  let [next, index] = [linesBefore + 1, 0];
  const numbered = ({ record: cells, raw: text }: { record: string[]; raw: string }): object | undefined => {
    const line = next;
    next += 1 + cells.reduce((breaks, cell) => breaks + (cell.match(/\r\n?|\n/g)?.length ?? 0), 0);
    return index++ < dialect.skip || isBlank(cells) ? undefined : { cells, line, text };
  };
  try {
    yield* pipeline(
      createReadStream(path),
      parse({ ...parserOptions(dialect), raw: true, on_record: numbered as never }),
      () => {},
    );
  } catch (cause) {
    if (!(cause instanceof CsvError)) throw cause;
    if (cause.code === "CSV_MAX_RECORD_SIZE") throw tooLong(next);
    throw unreadable(
      `In line ${next}, a quote is never closed. Close it, or set csv.quote to "" if quotes are plain text.`,
      cause,
    );
  }
}
