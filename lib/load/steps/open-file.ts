import type { Engine } from "../../delta/engine/engine.ts";
import { type StructField, struct } from "../../delta/protocol/types.ts";
import { formatNameOf } from "../formats/index.ts";
import { presetFor } from "../presets/index.ts";
import type { FileReader, Piece, ReadOptions, TableColumns } from "../reading/format.ts";
import type { Detected } from "../report/outcome.ts";
import { unreadable } from "../report/rejection.ts";
import { mergeColumns } from "../schema/untyped.ts";
import { unpack } from "../unpack/unpack.ts";
import { Grammar } from "../values/grammar.ts";
import type { ColumnEncoding } from "../values/options.ts";
import { openAs } from "./unwrap-records.ts";

/** What it takes for a copy without the erased rows to read as its file did. */
export interface Redaction {
  /** How many rows it lacks. */
  readonly rows?: number;
  readonly detected?: Detected;
  /** The columns whose types those rows had settled. */
  readonly columns?: readonly StructField[];
  /** How its columns are encoded, which only those rows may have shown. */
  readonly encodings?: readonly ColumnEncoding[];
}

export interface LandedFile {
  readonly id: string;
  /** Relative to the table's landing folder, if it is in that. */
  readonly key: string;
  /** The named parts of the pattern that its key matched. Each becomes a column. */
  readonly parts?: Readonly<Record<string, string>>;
  /** When it landed, or its delivery's marker did, in epoch milliseconds. It dates a snapshot. */
  readonly takenAt?: number;
  /** Its place in its table's ledger. */
  readonly rank?: number;
  /** When it is read again: the first reading gives its rows, and each later one those that were bad until then. */
  readonly readings?: readonly string[];
  /** For each reading, or for the only one, the lists of its rows that checks have set aside. */
  readonly setAside?: readonly (readonly string[])[];
  /** The checks whose failure is only noted for it, and those that it has passed before, which are not run again. */
  readonly waived?: readonly string[];
  readonly passed?: readonly string[];
  readonly detected?: Detected;
  /** Present if an erase has left this copy in the file's place. */
  readonly redacted?: Redaction;
  /** A local file. */
  readonly path: string;
  /** The ids of earlier versions of its key, which it replaces. An append table finds their rows by lineage. */
  readonly replaces?: readonly string[];
  /** Present when that is only a piece of the landed file. Its bad rows are then counted, for the whole to be judged. */
  readonly piece?: Piece & { readonly format: string };
}

/** Unpacks a file, and opens it by its format. */
export async function openFile(engine: Engine, file: LandedFile, given: ReadOptions): Promise<FileReader> {
  const { columns = [], encodings = [], detected } = file.redacted ?? {};
  const reader = await openAsDetected(engine, { ...file, detected: detected ?? file.detected }, given);
  if (columns.length + encodings.length === 0) return reader;
  const { fast, located, exact, inference } = reader;
  const settled = (table: TableColumns): TableColumns => ({
    ...table,
    known: mergeColumns(table.known, struct(columns)),
    earlier: [...new Set([...(table.earlier ?? []), ...encodings])],
  });
  return {
    fast: (table) => fast(settled(table)),
    located: located && ((table) => located(settled(table))),
    exact: (table) => exact(settled(table)),
    inference: inference && {
      profile: (table) => inference.profile(settled(table)),
      describe: (table, profile) => inference.describe(settled(table), profile),
    },
  };
}

async function openAsDetected(
  engine: Engine,
  { key, path, piece, detected }: LandedFile,
  given: ReadOptions,
): Promise<FileReader> {
  const options = detected ? asDetected(given, detected) : given;
  if (piece) return openAs(piece.format, engine, path, { ...options, piece });
  const within = { ...options, format: options.format === "zip" ? undefined : options.format };
  const openEntry = (name: string, copy: string): Promise<FileReader> => openWhole(engine, name, copy, within);
  return openWhole(engine, key, path, { ...options, openEntry });
}

function asDetected(options: ReadOptions, { delimiter, ...shown }: Detected): ReadOptions {
  const csv = { ...options.csv, delimiter: options.csv.delimiter ?? delimiter };
  return { ...options, csv, grammar: new Grammar({ ...options.grammar.options, shown }) };
}

async function openWhole(engine: Engine, key: string, path: string, options: ReadOptions): Promise<FileReader> {
  const unpacked = await unpack(engine, path);
  return openAs(formatOf(key, unpacked.start, options), engine, unpacked.path, options);
}

/** The name of a file's format. It refuses one that would load as garbage for lack of its preset. */
export function formatOf(key: string, start: string, { isDescribed, format, unwrapper }: ReadOptions): string {
  // A preset's records are JSON under any name, unless the first bytes show a format that has types.
  const shown = unwrapper && format === "json" ? formatNameOf("", start, undefined) : undefined;
  if (shown && shown !== "csv") return shown;
  const preset = isDescribed ? undefined : presetFor(start);
  if (!preset) return formatNameOf(key, start, format);
  throw unreadable(
    `The file needs "preset: ${preset}" in its table's settings. Add that, and retry it. To read it as plain CSV or JSON instead, set format.`,
  );
}
