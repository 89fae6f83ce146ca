import type { Engine } from "../../../delta/engine/engine.ts";
import { field, type StructType, struct } from "../../../delta/protocol/types.ts";
import { readCsv } from "../../engine/read-text.ts";
import { fieldFor, type RawFile, type ReadOptions } from "../../reading/format.ts";
import { matcherOf, patternOf, plainCsv } from "../../reading/plain-lines.ts";
import type { PlainText } from "../../unpack/text-file.ts";
import { ColumnProfile } from "../../values/profile.ts";

const DIALECT = { delimiter: ",", quote: '"', spaced: false, skip: 0 };

/**
 * A short file that has only the table's columns, each in its type's commonest form. Most landed files are so, and
 * they need no parsing to find a dialect or a meaning. Undefined for any other.
 */
export function familiarCsv(
  engine: Engine,
  text: PlainText,
  options: ReadOptions,
  wanted: StructType,
): RawFile | undefined {
  const { format, csv = {}, timeZone = "UTC", piece } = options;
  const [first, header] = /^(\w+(?:,\w+)+)\r?\n/.exec(text.head) ?? [];
  if (!first || !header || !text.complete || format !== "csv" || piece || timeZone !== "UTC") return undefined;
  const names = header.split(",");
  const types = names.map((name) => fieldFor(wanted, name)?.type);
  if (
    Object.values(csv).some((value) => value !== undefined) ||
    !types.every((type) => type === "string" || patternOf(type))
  )
    return undefined;
  const rows = text.head.slice(first.length);
  const lines = plainCsv(types, DIALECT, text.head);
  if (!/[^,"\r\n]/.test(rows) || !matcherOf(lines)(rows)) return undefined;
  const fields = names.map((name) => field(name, "string"));
  const layout = { ...DIALECT, header: true, nullValues: [], width: names.length };
  return {
    schema: struct(fields),
    profiles: new Map(fields.map((each) => [each, new ColumnProfile()])),
    thorough: false,
    empty: false,
    unit: "line",
    delimiter: DIALECT.delimiter,
    layout: "familiar",
    path: text.path,
    read: async (paths) => readCsv(engine, paths, layout, lines.types),
  };
}
