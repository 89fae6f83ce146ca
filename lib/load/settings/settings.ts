import type { ReaderName } from "../../delta/protocol/readers.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import type { StructType } from "../../delta/protocol/types.ts";
import { parseDuration } from "../../units.ts";
import type { Ordering } from "../engine/sequence-order.ts";
import type { PresetName } from "../presets/index.ts";
import type { ChangeLog, DebeziumOptions } from "../presets/preset.ts";
import type { CsvOptions, ExcelOptions, JsonOptions, ReadOptions } from "../reading/format.ts";
import type { Renamed } from "../schema/renamed.ts";
import type { Selection } from "../schema/selection.ts";
import { hasQuarantiningCheck, type WithChecks } from "./checks.ts";

/** A table's settings, as docs/settings.md describes them, and what only a command can ask for. */
export interface LoadSettings extends WithChecks {
  /** Names in the tables of modes, formats and presets. */
  readonly mode?: string;
  /** Patterns of the landed keys, whose named parts become columns. */
  readonly source?: readonly string[];
  readonly format?: string;
  readonly preset?: PresetName;
  readonly csv?: CsvOptions;
  readonly json?: JsonOptions;
  readonly excel?: ExcelOptions;
  readonly zip?: { readonly entries?: readonly string[] };
  readonly debezium?: DebeziumOptions;
  readonly timeZone?: string;
  readonly nanoseconds?: "reject" | "round";

  readonly columns?: Readonly<Record<string, string>>;
  readonly renamed?: Renamed;
  readonly exclude?: readonly string[];
  readonly schemaMode?: "merge" | "strict" | "overwrite";
  readonly partitionBy?: readonly string[];
  readonly clusterBy?: readonly string[];
  readonly constraints?: Readonly<Record<string, string>>;
  readonly properties?: Readonly<Record<string, string>>;
  readonly readers?: readonly ReaderName[];
  readonly maintenance?: { readonly targetFileSize?: string | number; readonly retention?: string };
  readonly lineage?: boolean;
  readonly badRows?: "reject-file" | "quarantine";
  readonly maxBadRowShare?: number;

  /** Only a mode that merges has keys. */
  readonly keys?: readonly string[];
  readonly sequenceBy?: string;
  readonly deleteWhen?: string;
  readonly deleteRetention?: string;
  readonly history?: boolean;
  readonly maxDeleteShare?: number;

  readonly from?: string;
  readonly select?: readonly string[];
  readonly where?: string;
  readonly query?: string;
  /** The preset of the table that the followed rows first landed in, whose positions order them here too. */
  readonly sourcePreset?: PresetName;

  /** Stores each row's place in landing order, for a table that follows this one and keeps each key's last row. */
  readonly keepsOrder?: boolean;
  /** The keys of the tables that follow this one, which are inferred as its own would be. */
  readonly followerKeys?: readonly string[];
  /** Whether they are those of an entry in the service's settings, and not only its defaults. */
  readonly hasEntry?: boolean;
  /** Limits an overwrite to the rows for which this is true. */
  readonly replaceWhere?: string;
}

/** What a table's settings mean. `semanticsOf` works it out. */
export interface Semantics {
  /** What decides between two rows that compete. */
  readonly order: "none" | "landing" | "sequence";
  /** Which stored rows a file's rows take the place of. */
  readonly replaces: "nothing" | "keys" | "partitions" | "table";
  readonly hasKeys: boolean;
  /** Whether a file's rows are a product's change events, in the order in which they happened. */
  readonly hasChangeEvents: boolean;
  readonly identity: Identity;
}

/** What a stored row stands for. Rows that were stored under one identity need not fit another. */
export interface Identity {
  readonly mode: string;
  readonly keys: readonly string[];
  readonly sequence?: string;
  readonly history: boolean;
}

/** How some files were read: under these settings, into the columns and constraints of this table. */
export interface Reading {
  readonly settings: LoadSettings;
  readonly table: StoredDefinition;
}

/** A reading, as a fold repeats it. */
export interface Rereading extends Reading {
  /**
   * A `stored` reading is the one that the file had. An `assumed` one stands in for it, where it was not stored. A `new`
   * one is today's, and may add columns and give them types.
   */
  readonly kind: "stored" | "assumed" | "new";
  /** The present name of each column that has another now, or null for one that has been dropped. */
  readonly names: Readonly<Record<string, string | null>>;
}

/** What sets one batch apart from others under the same settings. It is plain data. */
export interface BatchOptions {
  /** The table stores the settings, and refuses those that its rows do not fit. The service asks for this. */
  readonly storesSettings?: boolean;
  /** The files are parts of one whole, so none loads unless all do, and in an overwrite none replaces another. */
  readonly atomic?: boolean;
  /** The file is one part of a delivery, whose counts and totals it need not have. */
  readonly isPartOfDelivery?: boolean;
  /** The files are older than what the table holds, so a stored row outranks a landed one with the same sequence. */
  readonly losesTies?: boolean;
  /** Loads only those of the files' rows that are in the quarantine. */
  readonly replays?: boolean;
  /** A column that becomes text takes its stored values as they print, since the landed files cannot give it. */
  readonly printsStoredValues?: boolean;
  /** Present if a job can rewrite the table: how much of it one task takes. */
  readonly rewriteTaskBytes?: number;
  /** Present if the files are read as they were before: by name, the readings that they list. */
  readonly rereadings?: Readonly<Record<string, Rereading>>;
  /** Keeps only the rows that equal, in these columns, a row of the table in this folder under the original table. */
  readonly scope?: { readonly folder: string; readonly columns: readonly string[] };
}

/** Settings with their preset applied, and their types parsed. */
export interface Settings extends LoadSettings, BatchOptions {
  /** As they were written. */
  readonly given: LoadSettings;
  readonly mode: string;
  readonly semantics: Semantics;
  /** The declared columns that the table stores, or excludes. */
  readonly declared: StructType;
  /** Of landed rows. */
  readonly selection?: Selection;
  readonly reading: ReadOptions;
  readonly changeLog?: ChangeLog;
  readonly ordering: Ordering;
  isExcluded(column: string): boolean;
  /** Whether the load needs a column, though `select` may not list it. */
  isNeeded(column: string): boolean;
}

/** Whether the table takes its rows from other tables, and no files. */
export function isComputed({ from, query }: Pick<LoadSettings, "from" | "query">): boolean {
  return from !== undefined || query !== undefined;
}

/** Whether some rows may go to the quarantine while the others load. */
export function hasQuarantine(settings: Pick<LoadSettings, "badRows" | "checks">): boolean {
  return settings.badRows === "quarantine" || hasQuarantiningCheck(settings);
}

export function badRowShareOf({ maxBadRowShare = 0.5 }: LoadSettings): number {
  return maxBadRowShare;
}

/** For how many milliseconds a merge remembers a delete. A history needs each for ever. */
export function deleteRetentionOf({ history, deleteRetention = "30d" }: LoadSettings): number {
  return history ? Infinity : parseDuration(deleteRetention);
}
