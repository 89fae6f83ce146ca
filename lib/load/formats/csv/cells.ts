/** From text to rows of cells. csv-parse splits them, and this adds what it does not tell: lines, and quotes. */

import { CsvError, parse } from "csv-parse";
import type { Dialect } from "../../reading/format.ts";
import { MAX_ROW_BYTES, rowTooLong, unreadable } from "../../report/rejection.ts";
import { countLineEnds } from "../../unpack/text-file.ts";
import { escapeRegExp } from "../../values/options.ts";

export interface CsvRow {
  readonly line: number;
  /** As it is written, without its line end. A comment's is left out. */
  readonly text: string;
  /** Absent for a comment. */
  readonly cells?: readonly string[];
  /** Which cells are in quotes. Absent when the row has no quote. */
  readonly quoted?: readonly boolean[];
  /** A cell that opens with a quote and goes on after the closing one, as `"a" "b"` does. It is kept as written. */
  readonly misquoted?: string;
  /** For a sheet's row, whose cells have types: their values, what may surprise in them, and why they cannot load. */
  readonly typed?: {
    readonly values: readonly unknown[];
    readonly remarks?: readonly string[];
    readonly fault?: string;
  };
}

export interface Extent {
  readonly linesBefore?: number;
  /** The usual number of cells. The parser is slow on rows of another. */
  readonly width?: number;
  /** Whether the text stops before the file does. */
  readonly isCutOff?: boolean;
}

/** Gives a batch of rows for each chunk. */
export async function* csvRows(
  chunks: AsyncIterable<string> | Iterable<string>,
  dialect: Dialect,
  { linesBefore = 0, width = 1, isCutOff }: Extent = {},
): AsyncGenerator<CsvRow[]> {
  const { delimiter, quote, escape: escapeMark, comment, spaced } = dialect;
  const withQuotes = quotedRowReader(dialect);
  let rows: CsvRow[] = [];
  // The parser is first given a row of the usual width, as line 0.
  let [line, comments] = [linesBefore, 0];
  const takeComments = (raw: string, total: number): string => {
    let start = 0;
    for (; comments < total; comments++) {
      rows.push({ line: line++, text: "" });
      start += raw.slice(start).search(/[\r\n]/) + 1;
    }
    return raw.slice(start, /[\r\n]/.test(raw.at(-1) ?? "") ? -1 : undefined);
  };
  const takeRow = ({ record, raw }: { record: string[]; raw: string }, info: { comment_lines: number }): null => {
    const text = takeComments(raw, info.comment_lines);
    if (text.length > MAX_ROW_BYTES) throw rowTooLong(line);
    const hasQuote = quote !== "" && text.includes(quote);
    if (line > linesBefore)
      rows.push(hasQuote ? { line, text, ...withQuotes(record, text) } : { line, text, cells: record });
    line += 1 + (hasQuote ? countLineEnds(text) : 0);
    return null;
  };
  const parser = parse({
    delimiter,
    quote: quote || false,
    escape: escapeMark || null,
    comment,
    comment_no_infix: true,
    ltrim: spaced,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    // An inch mark inside a cell is text.
    relax_quotes: true,
    raw: true,
    on_record: takeRow as never,
  }).on("error", () => {});
  const feed = async (send: (done: (error?: Error | null) => void) => void): Promise<CsvRow[]> => {
    const error = await new Promise((resolve) => withoutStackTraces(() => send(resolve)));
    if (error instanceof CsvError)
      throw unreadable(
        `In line ${line}, a quote is never closed. Close it, or set csv.quote to "" if quotes are plain text.`,
        error,
      );
    if (error) throw error;
    const taken = rows;
    rows = [];
    return taken;
  };

  parser.write(`${"x".concat(delimiter).repeat(Math.max(0, width - 1))}x\n`);
  let unfinished = 0;
  for await (const chunk of chunks) {
    const taken = await feed((done) => parser.write(chunk, done));
    // The parser's own limit counts neither delimiters nor quotes.
    unfinished = taken.length > 0 ? 0 : unfinished + Buffer.byteLength(chunk);
    if (unfinished > MAX_ROW_BYTES) throw rowTooLong(line);
    yield taken;
  }
  if (isCutOff) return;
  const last = await feed((done) => parser.end(done));
  takeComments("", parser.info.comment_lines);
  yield [...last, ...rows];
}

/** The parser makes an error for each row of an unusual width, such as an empty one, and its stack costs the most. */
function withoutStackTraces(run: () => void): void {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  try {
    run();
  } finally {
    Error.stackTraceLimit = limit;
  }
}

/** Finds each cell as it is written, by the delimiters in it, since the parser drops characters from a misquoted one. */
function quotedRowReader({
  delimiter,
  quote,
  escape: mark,
  spaced,
}: Dialect): (cells: string[], text: string) => Omit<CsvRow, "line" | "text"> {
  const escaped = new RegExp(`${escapeRegExp(mark)}([${escapeRegExp(quote + mark)}])`, "g");
  return (parsed, text) => {
    const pieces = text.split(delimiter);
    const quoted: boolean[] = [];
    let [next, misquoted]: [number, string?] = [0];
    const cells = parsed.map((cell) => {
      const start = next;
      next += pieces.length === parsed.length ? 1 : cell.split(delimiter).length;
      const whole = next === start + 1 ? (pieces[start] ?? "") : pieces.slice(start, next).join(delimiter);
      const written = spaced ? whole.trimStart() : whole;
      const inside = written.slice(1, -1);
      const isOpened = written.startsWith(quote);
      const isQuoted =
        isOpened && written.length > 1 && written.endsWith(quote) && !inside.replace(escaped, "").includes(quote);
      quoted.push(isQuoted);
      if (isQuoted) return inside.replace(escaped, "$1");
      if (isOpened && (!misquoted || /[\r\n]/.test(written))) misquoted = written;
      return isOpened ? written : cell;
    });
    return { cells, quoted, misquoted };
  };
}
