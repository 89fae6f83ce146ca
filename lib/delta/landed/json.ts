import { parse } from "lossless-json";
import { messageOf } from "../../errors.ts";
import type { Engine } from "../engine/engine.ts";
import { readJsonLines, readJsonLinesStrictly } from "../engine/landed/read-text.ts";
import { allFields } from "../protocol/schema.ts";
import type { StructField, StructType } from "../protocol/types.ts";
import { profileMaker } from "./infer.ts";
import { type JsonRecord, jsonLines, jsonValues } from "./json-records.ts";
import { BadRow, JsonShape, kindOf } from "./json-shape.ts";
import { surveyText } from "./plain-text.ts";
import type { ColumnProfile } from "./profile.ts";
import { nameKey, type OpenRaw, type RawFile, type ReadOptions, unreadable } from "./raw-file.ts";
import { type SpooledRow, spool } from "./spool.ts";

const SAMPLE_ROWS = 1000;

/** The engine passes a JSON fraction through a double, which is harmless only if that gives the same digits back. */
function losesDigits(lines: Buffer): boolean {
  const text = lines.toString("latin1");
  const isDigit = (at: number): boolean => text.charCodeAt(at) >= 48 && text.charCodeAt(at) <= 57;
  // Only the digits around a point are looked at, which is many times faster than a regular expression over them all.
  for (let point = text.indexOf("."); point >= 0; point = text.indexOf(".", point + 1)) {
    let [start, end] = [point, point + 1];
    while (isDigit(start - 1)) start--;
    while (isDigit(end)) end++;
    const number = end - start > 16 && text.slice(start, end);
    if (number && String(Number(number)) !== number.replace(/\.0$/, "")) return true;
  }
  return /[eE](?:-\d{3}|(?<=\d{16}.)[+-]?\d+)[,}\]\s]/.test(text);
}

function linesOf(head: string): string[] {
  return head.split(/\r\n?|\n/).filter((line) => line.trim() !== "");
}

export function hasOneRecordPerLine(head: string, format: ReadOptions["format"]): boolean {
  if (/^\s*\[/.test(head)) return false;
  const lines = linesOf(head);
  return format === "jsonl"
    ? !/^\s*\{\s*$/.test(lines[0] ?? "")
    : lines.slice(0, 2).some((line) => /^\{.*\}\s*$/.test(line));
}

export async function openJson(engine: Engine, path: string, options: ReadOptions): Promise<OpenRaw> {
  const { piece } = options;
  const text = await surveyText(path, losesDigits, piece?.from);
  const lines = linesOf(text.head);
  const onePerLine = piece !== undefined || hasOneRecordPerLine(text.head, options.format);
  const records = (): AsyncIterable<JsonRecord> => (onePerLine ? jsonLines(path, piece?.from) : jsonValues(path));
  const nulls = new Set(options.csv?.nullValues);

  return async (wanted, thorough) => {
    const start = (): { shape: JsonShape; shared: { irregular: boolean } } => {
      const shared = { newProfile: profileMaker(options.csv), nulls, members: 0, irregular: false };
      const shape = new JsonShape(wanted, shared);
      for (const seen of piece?.seen ?? []) shape.absorb(seen);
      return { shape, shared };
    };
    if (!thorough && onePerLine && text.regular && !options.unwrap && nulls.size === 0) {
      const { shape, shared } = start();
      const sample = lines.slice(0, SAMPLE_ROWS).map((line) => rowOf(line, options));
      for (const row of sample) if (!(row instanceof BadRow)) shape.add(row, 0);
      const found = described(shape);
      const whole = text.complete && lines.length <= SAMPLE_ROWS;
      const unseen = !whole && hasUnseen(found, wanted);
      if (
        !shared.irregular &&
        !unseen &&
        sample.length > 0 &&
        found.schema.fields.length > 0 &&
        !sample.some((row) => row instanceof BadRow || !row)
      ) {
        const read: RawFile["read"] = async (paths) =>
          whole ? readJsonLines(engine, paths, found.schema) : readJsonLinesStrictly(engine, path, found.schema);
        return {
          ...found,
          thorough: false,
          empty: false,
          unit: "line",
          layout: whole ? JSON.stringify(found.schema) : path,
          path,
          read,
        };
      }
    }
    const { shape } = start();
    let firstFault: string | undefined;
    let sound = false;
    for await (const { line, text } of records()) {
      engine.signal?.throwIfAborted();
      const row = rowOf(text, options);
      if (row instanceof BadRow) firstFault ??= `In line ${line}, ${row.message}`;
      else if (row) shape.add(row, line);
      sound ||= row !== undefined && !(row instanceof BadRow);
    }
    if (firstFault && !sound && !piece) throw unreadable(firstFault);
    const found = described(shape);
    return { ...found, ...(await spool(engine, spooledRows(records(), shape, options))).as(found.schema) };
  };
}

function described(shape: JsonShape): Pick<RawFile, "schema" | "profiles" | "survey"> {
  const profiles = new Map<StructField, ColumnProfile>();
  return { schema: shape.rawType(profiles).type as StructType, profiles, survey: () => shape.survey() };
}

/** Whether a new field has had no value yet, so that the sample cannot give its type. */
function hasUnseen({ schema, profiles }: Pick<RawFile, "schema" | "profiles">, wanted: StructType): boolean {
  const known = new Set([...allFields(wanted)].map(({ path }) => path.map(nameKey).join("\0")));
  return [...allFields(schema)].some(
    ({ field, path }) => profiles.get(field)?.count === 0 && !known.has(path.map(nameKey).join("\0")),
  );
}

/** Undefined for a record that is no row. */
function rowOf(text: string, { unwrap }: ReadOptions): object | BadRow | undefined {
  try {
    // The parser would take this key for the object's prototype, and lose it.
    if (text.includes('"__proto__"')) throw new BadRow("the key __proto__ cannot be a column. Rename it.");
    // Python writes these bare, though JSON has no such numbers.
    const record = parse(
      /NaN|Infinity/.test(text)
        ? text.replace(/"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)/g, (all, bare) => (bare ? `"${bare}"` : all))
        : text,
    );
    const row = unwrap ? unwrap(record) : record;
    if (row === undefined || kindOf(row) === "object") return row as object | undefined;
    return new BadRow(`${text.trim().slice(0, 80)} is not a JSON object. Give one object for each row.`);
  } catch (error) {
    if (error instanceof BadRow) return error;
    return new BadRow(
      `the JSON cannot be read (${error instanceof RangeError ? "it nests too deep" : messageOf(error)}). Correct it.`,
    );
  }
}

async function* spooledRows(
  records: AsyncIterable<JsonRecord>,
  shape: JsonShape,
  options: ReadOptions,
): AsyncGenerator<SpooledRow> {
  for await (const record of records) {
    const { line } = record;
    const text = options.keepText ? record.text : undefined;
    try {
      const row = rowOf(record.text, options);
      if (row instanceof BadRow) throw row;
      if (row) yield { line, text, cells: shape.normalize(row) as SpooledRow["cells"] };
    } catch (error) {
      if (!(error instanceof BadRow)) throw error;
      yield { line, text, fault: error.message };
    }
  }
}
