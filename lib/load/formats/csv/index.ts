import type { Format, ReadOptions, TableColumns } from "../../reading/format.ts";
import { textReader } from "../../reading/text-reader.ts";
import type { TextSource } from "../../reading/text-source.ts";
import { unreadable } from "../../report/rejection.ts";
import { canCutBytes, hasSimpleSpaces, headOf, openText, type TextFile } from "../../unpack/text-file.ts";
import { type CsvLayout, dialectOf, type FileStart, findLayout, isBlank, layoutWithNoRows } from "./layout.ts";
import { csvScan } from "./scan.ts";

/** The layout, with the way of escaping quotes that all of `chunks` shows. */
async function closerLayout(
  start: FileStart,
  chunks: () => AsyncIterable<string> | Iterable<string>,
  isCutOff: boolean,
  options: ReadOptions,
  table: TableColumns,
): Promise<CsvLayout | undefined> {
  const layout = await findLayout(start, options, table);
  if (!layout?.dialect.quote || options.csv.escape !== undefined) return layout;
  const { escapesWithBackslashes } = await import("./escapes.ts");
  if (!(await escapesWithBackslashes(chunks, layout, isCutOff))) return layout;
  return findLayout(start, { ...options, csv: { ...options.csv, escape: "\\" } }, table);
}

/** For a long file in whose start no row ends. Reading it names a row that is too long, or an open quote. */
async function refuseHeaderless(text: TextFile, options: ReadOptions): Promise<void> {
  const { csvRows } = await import("./cells.ts");
  let skipped = options.csv.skipRows ?? 0;
  for await (const rows of csvRows(text.chunks(), dialectOf(options.csv.delimiter ?? ",", options))) {
    const header = rows.find(({ cells }) => cells && skipped-- <= 0 && !isBlank(cells));
    if (header)
      throw unreadable(
        `The header, in line ${header.line}, ends too far into the file. Shorten it, or remove what is above it.`,
      );
  }
}

function delimited(defaults: { readonly delimiter?: string }): Format {
  const withDefaults = (options: ReadOptions): ReadOptions => ({
    ...options,
    csv: { ...options.csv, delimiter: options.csv.delimiter ?? defaults.delimiter },
  });
  return {
    async open(engine, path, given) {
      const options = withDefaults(given);
      const text: TextFile = await openText(engine, path, options.csv.encoding, options.piece?.from);
      // Many skipped rows can reach past the head.
      const start = (options.csv.skipRows ?? 0) > 100 ? text.longStart() : text;
      return textReader(engine, options, async (table, reader): Promise<TextSource> => {
        const found =
          (options.piece?.layout as CsvLayout | undefined) ??
          (await (reader === "fast"
            ? findLayout(start, options, table)
            : closerLayout(start, text.chunks, false, options, table)));
        if (!found && !start.isAllHead && reader === "exact") await refuseHeaderless(text, options);
        const layout = found ?? layoutWithNoRows(options);
        return {
          text,
          header: layout.header,
          async *records(extent) {
            yield* (await import("./records.ts")).csvRecords(text, layout, options, table, extent);
          },
          scan: (typing, width) => csvScan({ engine, head: text.head, layout, options }, typing, width),
        };
      });
    },

    async cutting(first, given, table) {
      const options = withDefaults(given);
      const { encoding } = options.csv;
      if (!canCutBytes(first, encoding, []) || !first.includes("\n")) return undefined;
      const head = headOf(first, encoding, first.lastIndexOf("\n"));
      const layout = await closerLayout({ head, isAllHead: false }, () => [head], true, options, table);
      if (!layout) return undefined;
      const { dialect } = layout;
      // Before a quote the parser drops spaces, which the search for row boundaries must then know.
      if (dialect.spaced && (dialect.comment || !hasSimpleSpaces(encoding))) return undefined;
      const marks = [dialect.delimiter, dialect.quote, dialect.escape, dialect.comment ?? ""];
      return canCutBytes(first, encoding, marks) ? { at: "rows", dialect, layout } : undefined;
    },
  };
}

export const csv = delimited({});
export const tsv = delimited({ delimiter: "\t" });
