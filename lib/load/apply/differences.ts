/** How a table differs from its settings, as far as its definition and its stored settings tell. No row is read. */

import { isDeepStrictEqual } from "node:util";
import { GENERATION } from "../../delta/data/constraints.ts";
import { isIdentity } from "../../delta/data/new-rows.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { READERS } from "../../delta/protocol/lockouts.ts";
import { CONSTRAINT_PREFIX } from "../../delta/protocol/properties.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type StructField, sameType, typeName } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { fieldFor, nameKey } from "../schema/names.ts";
import { currentName } from "../schema/renamed.ts";
import { DELETION_VECTORS } from "../settings/properties.ts";
import { isComputed, type LoadSettings, type Settings } from "../settings/settings.ts";
import { COLUMN_MAPPING, FORMER_PARTITIONS, formerSettingsOf, withoutFormer } from "../steps/former-settings.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { declaredTypes, definitionUnder } from "../table/definition.ts";
import { preparedDefinition } from "../table/prepared.ts";
import { schemaAfterRetype } from "../table/retype.ts";
import { columnsBecomingText } from "../table/text-columns.ts";

/** What it takes, from the least to the most. */
export const ACTIONS = ["metadata", "rewrite", "recompute", "rebuild"] as const;

export interface Difference {
  /** Such as `mode` or `columns.price`. */
  readonly setting: string;
  /** Null where it is not set. */
  readonly from: string | null;
  readonly to: string | null;
  readonly action: (typeof ACTIONS)[number];
  /** What will happen, in a sentence or two. */
  readonly effect: string;
}

export interface Comparison {
  readonly differences: readonly Difference[];
  /** The table once it has today's names and types, and once it has all of today's settings. */
  readonly steps?: { readonly retyped: TableDefinition; readonly after: TableDefinition };
  /** Why the table cannot take them as it stands. */
  readonly refusal?: string;
}

type Effect = Pick<Difference, "action" | "effect"> & Partial<Pick<Difference, "from" | "to">>;
type Effects = [setting: string, effect: Effect][];

const SHOWN_CHARACTERS = 200;
const LATER_FILES = 'It applies to later files. Loaded rows stay as they are, unless you run "alluvium rebuild".';
const ADDS_COLUMNS = "Later rows fill its columns. Stored rows do after a rebuild.";
const KEEPS_COLUMNS = "Its columns stay until a rebuild, and are null in later rows.";

/** These have no say in which rows a table gets. */
const APART_FROM_ROWS = [
  "checks",
  "readers",
  "properties",
  "clusterBy",
  "maintenance",
  "lineage",
  "keepsOrder",
  "onDelete",
];
/** These change no row that a loaded file has given. */
const APART_FROM_READING = [...APART_FROM_ROWS, "constraints", "badRows", "maxBadRowShare", "maxDeleteShare"];

/** By the first part of a setting's name: what it does when it is set, and when it is removed. */
const EFFECTS: Readonly<Record<string, readonly [set: string, removed: string]>> = {
  constraints: ["The stored rows are checked, and then the table takes it.", "It is taken off the table."],
  checks: ["It applies to later files.", "Later files need not pass it."],
  properties: ["The table takes it.", "It is taken off the table."],
  clusterBy: ["Compaction sorts by it from now on.", "It is taken off the table."],
  readers: [
    "The table stores them, and refuses what one of them could not read.",
    "The table no longer guards any reader.",
  ],
  maintenance: ["The next maintenance goes by it.", "The next maintenance goes by the default."],
  columns: ["The column takes it, and no stored value changes.", "The column stays, with its type and its values."],
  lineage: [ADDS_COLUMNS, KEEPS_COLUMNS],
  keepsOrder: [`A follower needs the order in which rows landed. ${ADDS_COLUMNS}`, KEEPS_COLUMNS],
};

export async function compareSettings(log: DeltaLog, snapshot: Snapshot, given: LoadSettings): Promise<Comparison> {
  const table = snapshot.definition;
  const settings = await resolveSettings(given);
  const former = await formerSettingsOf(log, table, given);
  // A computed table that has lost its entry stays as it is.
  if (former && isComputed(former) && !isComputed(given) && !given.hasEntry) return { differences: [] };
  const [before, today] = [flattened(former?.given ?? given), flattened(given)];
  const changed = changedSettings(former?.given ?? given, given);
  const effects: Effects = changed.map((key) => [key, usualEffect(key, today.has(key))]);
  let outcome: Omit<Comparison, "differences"> = {};
  try {
    const plain = withoutFormer(table, former, settings);
    if (!isComputed(settings))
      effects.push(...(await rewrites(snapshot, settings, former)), ...rebuilds(plain, settings));
    if (plain.property("appendOnly") && effects.some(([, { action }]) => action === "rewrite"))
      throw new AlluviumError(
        "APPEND_ONLY",
        "It is append-only, and so cannot be rewritten. Remove delta.appendOnly first.",
      );
    const retyped = preparedDefinition(plain, settings, former);
    const after = definitionUnder(retyped, settings);
    effects.unshift(...drift(retyped, after, settings).filter(([key]) => !changed.includes(key)));
    outcome = { steps: { retyped, after } };
  } catch (error) {
    if (!(error instanceof AlluviumError) || error.retryable) throw error;
    outcome = { refusal: error.message };
  }
  const shown = (value: string | null | undefined): string | null => value?.slice(0, SHOWN_CHARACTERS) ?? null;
  const differences = [...new Map(effects)].map(
    ([setting, { from = before.get(setting), to = today.get(setting), ...effect }]) => ({
      setting,
      from: shown(from),
      to: shown(to),
      ...effect,
    }),
  );
  return { differences, ...outcome };
}

function changedSettings(one: LoadSettings, other: LoadSettings): string[] {
  const [before, after] = [flattened(one), flattened(other)];
  return [...new Set([...after.keys(), ...before.keys()])].filter((key) => before.get(key) !== after.get(key));
}

/** Whether a ledger gives the same rows under both, as far as its files pass their checks. */
export function loadsAlike(one: LoadSettings, other: LoadSettings): boolean {
  return changedSettings(one, other).every((setting) => APART_FROM_ROWS.includes(setting.split(".")[0] as string));
}

/** Whether both give a file the same rows, except in the `retyped` columns. */
export function readsAlike(one: LoadSettings, other: LoadSettings, retyped: readonly string[]): boolean {
  return changedSettings(one, other).every((setting) => {
    const [map = "", name = ""] = setting.split(".");
    return map === "columns" ? retyped.map(nameKey).includes(nameKey(name)) : APART_FROM_READING.includes(map);
  });
}

/** Each setting as text, with a map's entries under names such as `csv.delimiter`. */
function flattened({
  hasEntry: _,
  sourcePreset: __,
  followerKeys: ___,
  ...settings
}: LoadSettings): Map<string, string> {
  const entries = Object.entries(settings).flatMap(([key, value]): [string, unknown][] =>
    typeof value === "object" && !Array.isArray(value)
      ? Object.entries(value).map(([name, inner]) => [`${key}.${name}`, inner])
      : [[key, value]],
  );
  return new Map(
    entries.flatMap(([key, value]) =>
      value === undefined ? [] : [[key, typeof value === "string" ? value : JSON.stringify(value)] as const],
    ),
  );
}

function usualEffect(setting: string, isSet: boolean): Effect {
  if (setting === `properties.${COLUMN_MAPPING}` && !isSet)
    return { action: "metadata", effect: "It stays on the table, whose data files are written by it." };
  return { action: "metadata", effect: EFFECTS[setting.split(".")[0] as string]?.[isSet ? 0 : 1] ?? LATER_FILES };
}

/** As the settings spell it. */
function settingOf(map: "columns" | "constraints" | "renamed", name: string, { given }: Settings): string {
  return `${map}.${Object.keys(given[map] ?? {}).find((each) => nameKey(each) === nameKey(name)) ?? name}`;
}

async function rewrites(snapshot: Snapshot, settings: Settings, former: Settings | undefined): Promise<Effects> {
  const { schema, mapping } = snapshot.definition;
  const asText = await columnsBecomingText(snapshot, settings);
  const named = (column: StructField): StructField => ({ ...column, name: currentName(settings.renamed, column.name) });
  const hasOneName = new Set(schema.fields.map((each) => nameKey(named(each).name))).size === schema.fields.length;
  const types = declaredTypes(snapshot.definition, settings, former);
  const wanted = schema.fields.flatMap(({ name }) => {
    const declared = fieldFor(types, currentName(settings.renamed, name));
    return declared ? { ...declared, name } : [];
  });
  const retyped = schemaAfterRetype(snapshot.definition, { type: "struct", fields: wanted });
  return schema.fields.flatMap((column, at): Effects => {
    const { name } = named(column);
    const effects: Effects = [];
    if (name !== column.name) {
      const action = mapping !== "none" && hasOneName ? "metadata" : "rewrite";
      effects.push([
        settingOf("renamed", name, settings),
        { action, effect: `Column ${column.name} becomes ${name}.`, from: null },
      ]);
    }
    if (!sameType(column.type, (retyped.fields[at] as StructField).type)) {
      const effect = asText.some((each) => nameKey(each) === nameKey(name))
        ? "The landed files are read again, so that each value has the text that its file had."
        : "Each stored value is converted exactly.";
      effects.push([settingOf("columns", name, settings), { action: "rewrite", effect, from: typeName(column.type) }]);
    }
    return effects;
  });
}

function rebuilds({ schema, metadata, configuration }: TableDefinition, settings: Settings): Effects {
  const effects: Effects = [];
  const { partitionColumns } = metadata;
  const partitionBy = settings.partitionBy ?? (FORMER_PARTITIONS in configuration ? [] : undefined);
  const stored = partitionColumns.map((name) => currentName(settings.renamed, name));
  if (partitionBy && partitionBy.map(nameKey).join() !== stored.map(nameKey).join()) {
    const from = stored.length > 0 ? JSON.stringify(stored) : null;
    const meanwhile = settings.partitionBy ? "new files are rejected" : "the table keeps its partitions";
    effects.push(["partitionBy", { action: "rebuild", effect: `Until the rebuild, ${meanwhile}.`, from }]);
  }
  for (const declared of settings.declared.fields) {
    const column = fieldFor(schema, declared.name);
    const generation = declared.metadata[GENERATION];
    if (
      (generation && generation !== column?.metadata[GENERATION]) ||
      (isIdentity(declared) && !(column && isIdentity(column)))
    ) {
      const effect = "Until the rebuild, the column is not filled this way.";
      effects.push([
        settingOf("columns", declared.name, settings),
        { action: "rebuild", effect, from: column ? typeName(column.type) : null },
      ]);
    }
  }
  return effects;
}

/** What the settings have and the table lacks, as after a change by hand or a restore. */
function drift(table: TableDefinition, after: TableDefinition, settings: Settings): Effects {
  const withEffect = (setting: string, from: string | null): Effects[number] => [
    setting,
    { ...usualEffect(setting, true), from },
  ];
  const properties = Object.keys(after.configuration)
    .filter((key) => after.configuration[key] !== table.configuration[key])
    .flatMap((key): Effects => {
      const from = table.configuration[key] ?? null;
      if (key.startsWith(CONSTRAINT_PREFIX))
        return [withEffect(settingOf("constraints", key.slice(CONSTRAINT_PREFIX.length), settings), from)];
      const own = Object.keys(settings.given.properties ?? {}).find((each) => each.toLowerCase() === key.toLowerCase());
      if (own) return [withEffect(`properties.${own}`, from)];
      if (key === READERS) return [withEffect("readers", from)];
      const effect = "Every declared reader takes deletion vectors, so the table gets them. That raises its protocol.";
      return key === DELETION_VECTORS ? [[`properties.${key}`, { action: "metadata", effect, from, to: "true" }]] : [];
    });
  const columns = settings.declared.fields.flatMap(({ name }) => {
    const [stored, wanted] = [fieldFor(table.schema, name), fieldFor(after.schema, name)];
    const isSame = stored?.nullable === wanted?.nullable && isDeepStrictEqual(stored?.metadata, wanted?.metadata);
    return isSame ? [] : [withEffect(settingOf("columns", name, settings), stored ? typeName(stored.type) : null)];
  });
  const isClustered = isDeepStrictEqual(table.clusteringColumns, after.clusteringColumns);
  return [...properties, ...columns, ...(isClustered ? [] : [withEffect("clusterBy", null)])];
}
