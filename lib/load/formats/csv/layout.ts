import { type Options, parse } from "csv-parse/sync";
import type { StructType } from "../../../delta/protocol/types.ts";
import { type CsvOptions, fieldFor } from "../../reading/format.ts";
import { MAX_LINE_BYTES } from "../../unpack/text-file.ts";
import { looksLikeValue } from "../../values/profile.ts";

const DELIMITERS = [",", ";", "\t", "|"];
const ROWS_JUDGED = 50;
const MOST_TITLE_ROWS = 10;

export interface Dialect {
  readonly delimiter: string;
  readonly quote: string;
  /** Whether a space follows each delimiter, as people type it. */
  readonly spaced: boolean;
  /** Rows above the header, blank ones included. */
  readonly skip: number;
}

export function parserOptions({ delimiter, quote, spaced }: Omit<Dialect, "skip">): Options {
  return {
    delimiter,
    quote: quote || false,
    escape: quote || null,
    ltrim: spaced,
    bom: true,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    // An inch mark inside a cell is text.
    relax_quotes: true,
    max_record_size: MAX_LINE_BYTES,
  };
}

export function isBlank(cells: readonly string[]): boolean {
  return cells.length === 1 ? cells[0]?.trim() === "" : cells.every((cell) => cell === "");
}

/** Rows of the start of a file, without one that the cut has left unfinished. */
export function parseHead(head: string, dialect: Omit<Dialect, "skip">, most: number): string[][] {
  return parse(head, { ...parserOptions(dialect), skip_records_with_error: true, to: most });
}

/** Finds the delimiter and the header from the file's start. The table's columns settle what they can. */
export function findDialect(head: string, options: CsvOptions, wanted: StructType): Dialect {
  const { quote = '"', skipRows } = options;
  // Excel's own hint.
  const hinted = /^"?sep=(.)"?\r?\n/i.exec(head)?.[1];
  const given = options.delimiter?.replace(/^(\\t|tab)$/i, "\t") ?? hinted;
  const present = given ? [given] : DELIMITERS.filter((delimiter) => head.includes(delimiter));
  const readings = (present.length > 0 ? present : [","]).map((delimiter) => {
    const rows = parseHead(head, { delimiter, quote, spaced: false }, (skipRows ?? 0) + ROWS_JUDGED);
    const from = skipRows ?? (hinted ? 1 : 0);
    const first = Math.max(
      from,
      rows.findIndex((row, at) => at >= from && !isBlank(row)),
    );
    const skip = skipRows !== undefined || options.header === false ? first : headerAt(rows, first, wanted);
    const [header = [], ...data] = rows.slice(skip).filter((row) => !isBlank(row));
    const alike = data.filter((row) => row.length === header.length).length / Math.max(data.length, 1);
    const spaced = header.length > 1 && delimiter !== " " && header.slice(1).every((cell) => cell.startsWith(" "));
    // A header that splits outranks one that does not, and then the more even the rows the better.
    const rank = [knownIn(header, wanted), Number(header.length > 1), alike, -skip, header.length];
    return { dialect: { delimiter, quote, spaced, skip }, rank, lone: header.length === 1 && alike < 1 };
  });
  const [best] = readings.sort(
    (a, b) => b.rank.map((value, at) => value - (a.rank[at] as number)).find(Boolean) ?? 0,
  ) as [(typeof readings)[0]];
  // One column whose values hold the only delimiter found, such as decimal commas.
  const unused = DELIMITERS.findLast((delimiter) => !head.includes(delimiter));
  return best.lone && !given && unused ? { ...best.dialect, delimiter: unused } : best.dialect;
}

function knownIn(row: readonly string[], wanted: StructType): number {
  return row.filter((cell) => fieldFor(wanted, cell)).length;
}

/** Skips a row only when it is plainly a title, since taking a header for one would cost a row of data. */
function headerAt(rows: readonly string[][], first: number, wanted: StructType): number {
  const filled = (row: readonly string[]): number => row.filter((cell) => cell.trim() !== "").length;
  for (let at = first + 1; at < Math.min(rows.length, first + MOST_TITLE_ROWS); at++) {
    const row = rows[at] as string[];
    const above = rows.slice(first, at).filter((each) => !isBlank(each));
    if (above.some((each) => knownIn(each, wanted) > 0 && knownIn(each, wanted) >= knownIn(row, wanted))) continue;
    if (isBlank(row) || looksLikeValue(row[0] as string)) continue;
    const known = knownIn(row, wanted) > 0;
    const setOff = isBlank(rows[at - 1] as string[]);
    const narrower = above.every((each) => filled(each) < filled(row));
    const next = rows.slice(at + 1).find((each) => !isBlank(each));
    const headsValues = !row.some(looksLikeValue) && next?.some(looksLikeValue) === true;
    const oneCell =
      narrower &&
      above.every((each) => filled(each) === 1 && each[0] !== "") &&
      (next?.length ?? row.length) >= filled(row);
    if (known && (narrower || setOff)) return at;
    if (oneCell && (setOff || !row.some(looksLikeValue))) return at;
    if (headsValues && filled(row) > 1 && (narrower || (setOff && above.length === 1))) return at;
  }
  return first;
}
