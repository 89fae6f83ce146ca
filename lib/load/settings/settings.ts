import { fieldOf, parseColumn } from "../../delta/operations/alter/columns.ts";
import { type StructField, type StructType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { matchesAny } from "../../patterns.ts";
import { byMeaning, type Ordering } from "../engine/sequence-order.ts";
import { UNCHANGED } from "../engine/unchanged-values.ts";
import { modeNameOf, PRESETS, type PresetName } from "../presets/index.ts";
import type { ChangeLog, DebeziumOptions, Preset } from "../presets/preset.ts";
import type { CsvOptions, ExcelOptions, JsonOptions, ReadOptions } from "../reading/format.ts";
import { cleanName, fieldFor, nameKey } from "../schema/names.ts";
import type { Renamed } from "../schema/renamed.ts";
import { type Selection, selectionOf } from "../schema/selection.ts";
import { Grammar } from "../values/grammar.ts";

/** A table's settings, as docs/settings.md describes them, and what only a command can ask for. */
export interface LoadSettings {
  /** Names in the tables of modes, formats and presets. */
  readonly mode?: string;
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

  /** The files are parts of one whole, so none loads unless all do, and in an overwrite none replaces another. */
  readonly together?: boolean;
  /** Each file's rows get data files of their own, so that a table which follows by key can tell which came last. */
  readonly keepsFileOrder?: boolean;
  /** The files are older than what the table holds, so a stored row outranks a landed one with the same sequence. */
  readonly losesTies?: boolean;
  /** Only the files' rows that are in the quarantine load, and those that can leave it. */
  readonly replays?: boolean;
  /** Erased rows are kept out, though the table itself has never had an erase. It is a rebuild's. */
  readonly hasErasures?: boolean;
  /** Limits an overwrite to the rows for which this is true. */
  readonly replaceWhere?: string;
}

/** Settings with their preset applied, and their types parsed. */
export interface Settings extends LoadSettings {
  readonly mode: string;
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

export async function resolveSettings(given: LoadSettings): Promise<Settings> {
  const mode = modeNameOf(given);
  const {
    settings: implied = {},
    reading,
    changeLog,
  }: Partial<Preset> = given.preset ? await PRESETS[given.preset].load() : {};
  const preset = typeof implied === "function" ? implied({ ...given, mode }) : implied;
  const chosen: LoadSettings = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  const settings = { ...preset, ...chosen, mode, exclude: [...(preset.exclude ?? []), ...(given.exclude ?? [])] };
  const excluded = new Set(settings.exclude.map(nameKey));
  const isExcluded = (column: string): boolean => excluded.size > 0 && excluded.has(nameKey(column));
  const needed = [...(settings.keys ?? []), ...(settings.partitionBy ?? []), settings.sequenceBy ?? ""].find(
    isExcluded,
  );
  if (needed) throw invalid(`Column ${needed} must be stored, to compare later rows with. Take it out of exclude.`);
  if (settings.history && !settings.sequenceBy && mode !== "snapshot")
    throw invalid("history needs sequenceBy, to order each key's states. Add it.");

  const log = changeLog ?? (given.sourcePreset && (await PRESETS[given.sourcePreset].load()).changeLog);
  const { format, csv = {}, json, excel, timeZone } = settings;
  const rounds = settings.nanoseconds === "round";
  const columns = Object.entries({ ...given.columns, ...preset.columns });
  // In settings, varchar(n) means string: a feed's text may outgrow what its source once declared.
  const declared = struct(
    columns.map(([name, declaration]) =>
      fieldOf({ ...parseColumn(cleanName(name), declaration), typeWithLengths: undefined }),
    ),
  );
  const isNeeded = (column: string): boolean =>
    isExcluded(column) ||
    [settings.sequenceBy ?? "", ...(settings.partitionBy ?? []), changeLog ? UNCHANGED : ""]
      .map(nameKey)
      .includes(nameKey(column));
  const { select, where, zip } = settings;
  const selection = (select ?? where) && !settings.from ? selectionOf(select, where, declared) : undefined;
  const isStored = ({ name, metadata }: StructField): boolean =>
    !selection ||
    selection.items.some((item) => item === "*" || nameKey(item.name) === nameKey(name)) ||
    isNeeded(name) ||
    Object.keys(metadata).length > 0;
  // A row that was set aside would count as gone from a snapshot.
  const badRows = mode === "snapshot" ? "reject-file" : settings.badRows;
  return {
    ...settings,
    badRows,
    selection,
    declared: struct(declared.fields.filter(isStored)),
    reading: {
      format,
      csv,
      json,
      excel,
      grammar: new Grammar({ ...csv, timeZone, roundsNanoseconds: rounds }),
      nanoseconds: (column) => (fieldFor(declared, column)?.type === "string" ? "text" : rounds ? "round" : "refuse"),
      isWantedEntry: zip?.entries && ((name) => matchesAny(zip.entries ?? [], name)),
      isDescribed: Boolean(given.preset ?? given.format ?? given.json?.records ?? given.csv?.delimiter),
      ...reading?.(settings),
      keepText: settings.badRows === "quarantine" || settings.hasErasures,
    },
    changeLog,
    ordering: log && settings.sequenceBy === log.position ? log.ordering : byMeaning(timeZone),
    isExcluded,
    isNeeded,
  };
}

function invalid(message: string): AlluviumError {
  return new AlluviumError("INVALID_SETTINGS", message);
}
