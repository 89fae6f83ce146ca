import { parse } from "lossless-json";
import type { Engine } from "../../../delta/engine/engine.ts";
import type { StructField, StructType } from "../../../delta/protocol/types.ts";
import { messageOf } from "../../../errors.ts";
import { readJsonLines, readJsonLinesStrictly } from "../../engine/read-text.ts";
import { type OpenRaw, type RawFile, type ReadOptions, unreadable } from "../../reading/format.ts";
import { plainGuess, plainJson } from "../../reading/plain-lines.ts";
import { BadRow, JsonShape, kindOf } from "../../reading/shape.ts";
import { type SpooledRow, spool } from "../../reading/spool.ts";
import { checkRegular, openText } from "../../unpack/text-file.ts";
import { profileMaker } from "../../values/infer.ts";
import type { ColumnProfile } from "../../values/profile.ts";
import { type Leaf, leavesOf, losesDigits, respellsText } from "./json-numbers.ts";
import { type JsonRecord, jsonLines, jsonValues } from "./records.ts";

const SAMPLE_ROWS = 1000;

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
  const text = await openText(path, losesDigits, piece?.from);
  const lines = linesOf(text.head);
  const onePerLine = piece !== undefined || hasOneRecordPerLine(text.head, options.format);
  const records = (): AsyncIterable<JsonRecord> => (onePerLine ? jsonLines(path, piece?.from) : jsonValues(path));
  const markIfPlain = plainGuess(engine, text);
  const nulls = new Set(options.csv?.nullValues);

  return async (wanted, thorough) => {
    const start = (): { shape: JsonShape; shared: { irregular: boolean } } => {
      const shared = { newProfile: profileMaker(options.csv), nulls, members: 0, irregular: false };
      const shape = new JsonShape(wanted, shared);
      for (const seen of piece?.seen ?? []) shape.absorb(seen);
      return { shape, shared };
    };
    if (!thorough && onePerLine && !options.unwrap && nulls.size === 0 && (text.long || (await text.isRegular()))) {
      const { shape, shared } = start();
      const sample = lines.slice(0, SAMPLE_ROWS).map((line) => rowOf(line, options));
      for (const row of sample) if (!(row instanceof BadRow)) shape.add(row, 0);
      const found = described(shape);
      const whole = text.complete && lines.length <= SAMPLE_ROWS;
      const leaves = leavesOf(found, wanted);
      const respells = respellsText(leaves);
      const misleads = whole ? respells(text.head) : hasUnseen(leaves);
      if (
        !shared.irregular &&
        !misleads &&
        sample.length > 0 &&
        found.schema.fields.length > 0 &&
        !sample.some((row) => row instanceof BadRow || !row)
      ) {
        const read: RawFile["read"] = async (paths, plain) => {
          const lines = text.long && plain && plainJson(plain, found.schema);
          const mark = lines && markIfPlain(lines, false);
          if (mark) return readJsonLines(engine, paths, found.schema, lines.types).having(mark);
          await checkRegular(text, whole ? undefined : respells);
          return whole ? readJsonLines(engine, paths, found.schema) : readJsonLinesStrictly(engine, path, found.schema);
        };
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
    await text.isRegular();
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
function hasUnseen(leaves: readonly Leaf[]): boolean {
  return leaves.some(({ profile, known }) => profile.count === 0 && !known);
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
