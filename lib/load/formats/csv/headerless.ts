/** The names of a file's columns where it has no header. */

import type { ReadOptions, TableColumns } from "../../reading/format.ts";
import { unreadable } from "../../report/rejection.ts";
import { nameKey } from "../../schema/names.ts";
import { knownIn, type Line } from "./header.ts";

/** The declared names, after the leading column if these lines have it. */
function expectedNames(lines: readonly Line[], { leadingColumn }: ReadOptions, table: TableColumns): string[] {
  const all = table.known.fields.map(({ name }) => name);
  if (!leadingColumn) return all;
  const { name: leading, cells: pattern } = leadingColumn;
  const isOther = (name: string): boolean => nameKey(name) !== nameKey(leading);
  const declared = table.declared.fields.map(({ name }) => name).filter(isOther);
  const names = [...new Map([...declared, ...all.filter(isOther)].map((name) => [nameKey(name), name])).values()];
  const width = lines[0]?.cells.length ?? 0;
  if (width <= declared.length || !lines.every(({ cells }) => pattern.test(cells[0] ?? ""))) return names;
  if (declared.length === 0 || width <= declared.length + 2) return [leading, ...names];
  throw unreadable(
    `The file has ${width - 1} cells after its ${leading}, but ${declared.length} columns are declared. Declare them all, in order. ` +
      "If the rows name their table and schema, turn off PreserveTransactions on the endpoint.",
  );
}

/** Cells take the declared columns in order. */
export function headerlessNames(lines: readonly Line[], options: ReadOptions, table: TableColumns): string[] {
  const names = expectedNames(lines, options, table);
  return (lines[0]?.cells ?? []).map((_, column) => names[column] ?? `_c${column}`);
}

/** A product that writes no header by default needs no setting, if its first line is just as wide as the declared columns. */
export function lacksHeader(
  [first]: readonly Line[],
  { csv, leadingColumn }: ReadOptions,
  table: TableColumns,
): boolean {
  if (csv.header !== undefined || !leadingColumn || !first) return csv.header === false;
  const { cells } = first;
  const extra = cells.length - table.declared.fields.length;
  return (
    knownIn(cells, table.known) === 0 && (extra === 0 || (extra === 1 && leadingColumn.cells.test(cells[0] ?? "")))
  );
}
