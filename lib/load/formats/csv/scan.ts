/** The pattern for delimited text that the engine reads exactly as the exact reader does. */

import type { Engine } from "../../../delta/engine/engine.ts";
import { field } from "../../../delta/protocol/types.ts";
import { readCsv, type ScannedColumn } from "../../engine/read-text.ts";
import { formOf } from "../../reading/fast-reader.ts";
import type { ReadOptions } from "../../reading/format.ts";
import { BYTE_ORDER_MARK, literalPattern } from "../../reading/row-matcher.ts";
import type { Scan } from "../../reading/text-source.ts";
import type { Leaf, Typing } from "../../reading/typing.ts";
import type { FastForm } from "../../values/fast-forms.ts";
import { FORMULA_GUARD } from "../../values/grammar.ts";
import { type CsvLayout, NO_DELIMITER, TOTAL_LABEL } from "./layout.ts";

export interface CsvFile {
  readonly engine: Engine;
  readonly head: string;
  readonly layout: CsvLayout;
  readonly options: ReadOptions;
}

/** Whether the file has no line to skip but its header, and marks that the engine knows and no value can hold. */
function isScannable({
  layout: { dialect, rowsAbove, headerRows, header },
  options: { csv, piece },
}: CsvFile): boolean {
  const { delimiter, quote, spaced } = dialect;
  const skipsAtStart = !piece?.from && (rowsAbove > 0 || headerRows.length > 1);
  const skipsAtEnd = (piece?.isLast ?? true) && Boolean(csv.skipFooterRows);
  const hasPlainMarks = /^[,;|\t\0^~]["']?$/.test(delimiter + quote) && dialect.escape === quote && !spaced;
  return hasPlainMarks && !skipsAtStart && !skipsAtEnd && header.notes.length === 0 && headerRows.length <= 1;
}

export function csvScan(file: CsvFile, typing: Typing, width: "narrow" | "wide"): Scan | undefined {
  const { engine, head, layout, options } = file;
  const { quote, comment } = layout.dialect;
  const nullValues = options.csv.nullValues ?? [];
  const leaves = typing.columns.flatMap(({ node }) => (node.kind === "scalar" ? node : []));
  // The engine has one rule for `""`, and for other nulls in quotes.
  const quotedEmptyIsNull = !leaves.some(({ quotedEmpty }) => quotedEmpty === "text");
  const quotesAll = leaves.some(({ quotedEmpty }) => quotedEmpty === "null");
  if (!isScannable(file) || leaves.length !== layout.header.names.length) return undefined;
  if (!quotedEmptyIsNull && (quotesAll || nullValues.length > 0)) return undefined;

  const delimiter = layout.dialect.delimiter === NO_DELIMITER ? "\x01" : layout.dialect.delimiter;
  const lineEnd = /^[^\n]*\r\n/.test(head) ? "\r\n" : "\n";
  const [d, q, end] = [delimiter, quote, lineEnd].map(literalPattern) as [string, string, string];
  const hasQuotes = quote !== "" && (width === "wide" || head.includes(quote));
  const cellEnd = String.raw`(?=[${d}\r\n])`;
  const bare = String.raw`[^${d}${q}\r\n\0]+`;
  // A line end inside quotes is of the file's own kind.
  const inner = String.raw`[^${q}\r\n\0]*`;
  const quotedText = `${q}${inner}(?:(?:${q}${q}|${end})${inner})*${q}`;
  const orQuoted = (value: string): string => (hasQuotes ? `${value}|${q}${value}${q}` : value);
  const listedNull =
    nullValues.some(Boolean) &&
    `(?:${orQuoted(`(?:${nullValues.filter(Boolean).map(literalPattern).join("|")})`)})${cellEnd}`;

  const forms = new Map<Leaf, FastForm>();
  const valuePattern = (leaf: Leaf): string | undefined => {
    if (leaf.type === "void") return "(?!)";
    if (leaf.type === "string") {
      const unguarded = `(?!${hasQuotes ? `${q}?` : ""}${FORMULA_GUARD})`;
      if (!hasQuotes) return unguarded + bare;
      const filled = `(?!${q}${q}${cellEnd})${quotedText}`;
      return leaf.quotedEmpty === "null" ? unguarded + filled : `${unguarded}(?:${bare}|${filled})`;
    }
    const form = formOf(leaf, options.grammar.options, width);
    if (!form || (delimiter === "," && leaf.spelling.decimalSeparator === ",")) return undefined;
    forms.set(leaf, form);
    return orQuoted(form.pattern);
  };
  const cells = leaves.flatMap((leaf) => {
    const value = valuePattern(leaf);
    const isText = leaf.type === "string" || leaf.type === "void";
    const takesQuotedEmpty = hasQuotes && (isText ? leaf.quotedEmpty !== undefined : quotedEmptyIsNull);
    const choices = [
      listedNull ? `${listedNull}|(?!${listedNull})(?:${value})` : value,
      ...(takesQuotedEmpty ? [q + q] : []),
    ];
    // Once `""` is null, a bare empty cell would change its meaning.
    return value ? `(?:${choices.join("|")})${quotesAll ? "" : "?"}` : [];
  });
  if (cells.length < leaves.length) return undefined;

  // Rows that the exact reader skips or doubts: an empty one, a total, the header again, and a comment.
  const anyCase = TOTAL_LABEL.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  const [firstName] = layout.headerRows[0] ?? [];
  const optionalQuote = hasQuotes ? `${q}?` : "";
  const labels = [String.raw`\s*${anyCase}\s*`, ...(firstName === undefined ? [] : [literalPattern(firstName)])];
  const notData = [
    String.raw`[${d}${q} \t]*[\r\n]`,
    `${optionalQuote}(?:${labels.join("|")})${optionalQuote}${cellEnd}`,
    BYTE_ORDER_MARK,
    ...(comment ? [literalPattern(comment)] : []),
  ];
  const dataRow = `(?!${notData.join("|")})${cells.join(d)}`;
  const hasHeader = layout.headerRows.length > 0 && !options.piece?.from;
  const name = quote ? `(?:${bare}|${q}${inner}${q})?` : `(?:${bare})?`;
  const headerRow = `(?!${comment ? literalPattern(comment) : "(?!)"})${name}(?:${d}${name}){${leaves.length - 1}}${end}`;

  const columns = typing.schema.fields.map(({ name, type }, at): ScannedColumn => {
    const { readAs = type, rewrite } = forms.get(leaves[at] as Leaf) ?? {};
    return { field: field(name, type), readAs, rewrite };
  });
  const scan = { delimiter, quote, hasHeader, nullValues, quotedEmptyIsNull };
  return {
    row: dataRow + end,
    // In one column, an empty line is noted.
    emptyLine: leaves.length > 1 ? end : undefined,
    header: hasHeader ? `(?:${BYTE_ORDER_MARK})?${headerRow}` : undefined,
    lineEnd,
    forms,
    read: (paths) => readCsv(engine, paths, scan, columns),
  };
}
