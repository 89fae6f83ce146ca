import { fieldOf, parseColumn } from "../../delta/operations/alter/columns.ts";
import { type StructType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import type { TableSettings } from "../../service/settings/index.ts";
import { DEBEZIUM, unwrapDebezium } from "../presets/debezium.ts";
import type { ReadOptions } from "../reading/format.ts";
import { cleanName, nameKey } from "../reading/format.ts";

/** A table's settings, and what only a command can ask for. */
export interface LoadSettings extends Omit<TableSettings, "schemaMode"> {
  readonly schemaMode?: TableSettings["schemaMode"] | "overwrite";
  /** The files are parts of one whole, so none loads unless all do, and in an overwrite none replaces another. */
  readonly together?: boolean;
  /** Limits an overwrite to the rows for which this is true. */
  readonly replaceWhere?: string;
}

/** Settings with their preset applied. */
export interface Policy extends LoadSettings {
  readonly mode: NonNullable<TableSettings["mode"]>;
  readonly declared: StructType;
  readonly reading: ReadOptions;
  isExcluded(column: string): boolean;
}

const PRESETS = {
  // The first column of a DMS change file is Op, which is I, U or D. A full load may lack it.
  dms: { deleteWhen: "Op = 'D'", exclude: ["Op"] },
  debezium: { deleteWhen: `${DEBEZIUM.operation} = 'd'`, exclude: [DEBEZIUM.operation], sequenceBy: DEBEZIUM.position },
} satisfies Record<string, TableSettings>;

export function policyOf(given: LoadSettings): Policy {
  const preset: TableSettings = given.preset ? PRESETS[given.preset] : {};
  const settings = { ...preset, ...given, exclude: [...(preset.exclude ?? []), ...(given.exclude ?? [])] };
  const excluded = new Set(settings.exclude.map(nameKey));
  const isExcluded = (column: string): boolean => excluded.has(nameKey(column));
  const needed = [...(settings.keys ?? []), ...(settings.partitionBy ?? []), settings.sequenceBy ?? ""].find(
    isExcluded,
  );
  if (needed)
    throw new AlluviumError(
      "INVALID_SETTINGS",
      `Column ${needed} must be stored, to compare later rows with. Take it out of exclude.`,
    );
  if (settings.history && !settings.sequenceBy)
    throw new AlluviumError("INVALID_SETTINGS", "history needs sequenceBy, to order each key's states. Add it.");

  const columns =
    given.preset === "debezium" ? { ...settings.columns, [DEBEZIUM.position]: "string" } : settings.columns;
  const { format, csv, timeZone } = settings;
  const unwrap = given.preset === "debezium" ? unwrapDebezium : undefined;
  return {
    ...settings,
    mode: settings.mode ?? (settings.preset ? "merge" : "append"),
    declared: struct(
      Object.entries(columns ?? {}).map(([name, declaration]) => fieldOf(parseColumn(cleanName(name), declaration))),
    ),
    reading: {
      format: format ?? (unwrap && "json"),
      csv,
      timeZone,
      unwrap,
      keepText: settings.badRows === "quarantine",
    },
    isExcluded,
  };
}
