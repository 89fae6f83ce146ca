import type { Relation } from "../../delta/engine/relation.ts";
import { FORBIDDEN_IN_NAMES } from "../../delta/protocol/schema.ts";
import { type DataType, isStruct, type StructField, type StructType } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import type { Dialect } from "../formats/csv/layout.ts";
import type { ColumnProfile, Survey } from "../values/profile.ts";
import type { PlainTypes } from "./plain-lines.ts";

export interface CsvOptions {
  readonly delimiter?: string;
  readonly quote?: string;
  readonly encoding?: string;
  readonly header?: boolean;
  readonly skipRows?: number;
  readonly nullValues?: readonly string[];
  readonly decimalSeparator?: "." | ",";
  readonly thousandsSeparator?: string;
  readonly dateFormat?: string;
  readonly timestampFormat?: string;
}

export interface CsvLayout {
  readonly format: "csv";
  readonly dialect: Dialect;
  readonly names: readonly string[];
}

export type Layout = CsvLayout | { readonly format: "jsonl" | "parquet" };

/** Some whole rows of a file that is too large to read at once. */
export interface Piece {
  readonly layout: Layout;
  /** The lines, or the rows of Parquet, that come before the piece, and those that come before the next. */
  readonly from: number;
  readonly to: number;
  /** What other pieces have shown. It counts as if this one had shown it too. */
  readonly seen: readonly Survey[];
}

export interface ReadOptions {
  readonly piece?: Piece;
  readonly format?: "csv" | "tsv" | "json" | "jsonl" | "parquet" | "arrow";
  /** The encoding and the spelling of values apply to JSON too. */
  readonly csv?: CsvOptions;
  readonly timeZone?: string;
  /** Keep each row's text, to set bad ones aside. */
  readonly keepText?: boolean;
  /** Turns a JSON record into a row. It returns nothing to skip the record, and throws to make it a bad row. */
  readonly unwrap?: (record: unknown) => unknown;
}

/** A file whose columns are known, and whose values have yet to be given their types. */
export interface RawFile {
  /** Names as the file spells them. In a text file every leaf is a string. */
  readonly schema: StructType;
  /** What was seen of each field's text. */
  readonly profiles: ReadonlyMap<StructField, ColumnProfile>;
  /** All that was seen, for other pieces of the file. */
  readonly survey?: () => Survey;
  /** Whether every row was seen and has its line number. If not, reading may fail where a thorough look would not. */
  readonly thorough: boolean;
  readonly empty: boolean;
  /** What a position in the file is called. */
  readonly unit: "line" | "row";
  readonly delimiter?: string;
  /** Files with the same layout can be read in one query. */
  readonly layout: string;
  readonly path: string;
  /** The schema's columns by position, then the `landedColumns`. Some may have their `plain` type already. */
  read(paths: readonly string[], plain?: PlainTypes): Promise<Relation>;
}

/** `wanted` holds the columns that the table has or will have. */
export type OpenRaw = (wanted: StructType, thorough: boolean) => Promise<RawFile>;

export function unreadable(message: string, cause?: unknown): AlluviumError {
  return new AlluviumError("UNREADABLE_FILE", message, { cause });
}

export function cleanName(name: string): string {
  return name
    .trim()
    .normalize("NFC")
    .replace(FORBIDDEN_IN_NAMES, "_")
    .replace(/[\s\p{Cc}]/gu, "_");
}

export function nameKey(name: string): string {
  return cleanName(name).toLowerCase();
}

const indexes = new WeakMap<StructType, Map<string, StructField>>();

/** The field that a name in a file stands for. */
export function fieldFor(type: DataType | undefined, name: string): StructField | undefined {
  if (!type || !isStruct(type)) return undefined;
  const index = indexes.get(type) ?? new Map(type.fields.map((field) => [nameKey(field.name), field]));
  indexes.set(type, index);
  return index.get(nameKey(name));
}
