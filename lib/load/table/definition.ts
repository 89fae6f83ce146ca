import { DEFAULT_VALUE, defaultOf } from "../../delta/data/constraints.ts";
import { isIdentity } from "../../delta/data/new-rows.ts";
import { isDeterministic } from "../../delta/expression/ast.ts";
import { constraintKey } from "../../delta/operations/alter/alter.ts";
import { checkedDefinition } from "../../delta/operations/alter/check-definition.ts";
import { checkSameLayout } from "../../delta/operations/write-definition.ts";
import type { Configuration } from "../../delta/protocol/properties.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { withMetadata } from "../../delta/protocol/schema.ts";
import { addedFields, mergeSchemas } from "../../delta/protocol/schema-evolution.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import {
  type DataType,
  field,
  type StructField,
  type StructType,
  sameType,
  struct,
} from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { ROW_ORDER } from "../engine/source-columns.ts";
import { UNCHANGED } from "../engine/unchanged-values.ts";
import type { TableColumns } from "../reading/format.ts";
import { growColumns, isInferred, withoutDeclaredMarks } from "../schema/inferred.ts";
import { cleanName, elementTypeOf, fieldFor, includesName, namesOf } from "../schema/names.ts";
import { withEarlierNames } from "../schema/renamed.ts";
import { copiedColumn, inputTypes } from "../schema/selection.ts";
import { withMarks, withVoids } from "../schema/untyped.ts";
import { propertiesOf, protocolRequestsOf, withDefaultVectors } from "../settings/properties.ts";
import type { LoadSettings, Settings } from "../settings/settings.ts";
import { conventionsOf } from "./conventions.ts";

export const LINEAGE = { key: field("_source_key", "string"), time: field("_loaded_at", "timestamp") } as const;
/** The place of a row's file in the table's ledger, and the row's place in that file. */
export const LANDING_ORDER = { file: field("_file_order", "long"), row: ROW_ORDER } as const;
const REBUILD_REMEDY = 'Put partitionBy back, or run "alluvium rebuild" to load every file again under it.';
export const VALIDITY = { from: "_valid_from", to: "_valid_to" } as const;
export const VALID_TIMES = { from: "_valid_from_time", to: "_valid_to_time" } as const;

/** A history that is ordered by positions in a log also gives its validity as the source's times. */
export function hasValidTimes({ history, changeLog, sequenceBy }: Settings): boolean {
  return history === true && changeLog !== undefined && sequenceBy === changeLog.position;
}

/** A history of snapshots that has no sequence takes its validity from when each landed. */
export function isDatedByLanding({ semantics, history, sequenceBy }: Settings): boolean {
  return semantics.order === "landing" && history === true && !sequenceBy;
}

/** Marks a wanted column, and is never stored. */
export const NEWLY_DECLARED = "alluvium.newlyDeclared";

/**
 * The types that the settings ask of a table's columns. A history's validity follows its sequence. Only a type that the
 * `former` settings did not have may narrow its column, so one that was widened by hand stays so.
 */
export function declaredTypes(table: TableDefinition, settings: Settings, former?: Settings): StructType {
  const { history, sequenceBy = "" } = settings;
  const isNew = ({ name, type }: StructField): boolean => {
    const before = fieldFor(former?.declared, name);
    return former !== undefined && !(before && sameType(before.type, type));
  };
  const declared = struct(
    settings.declared.fields.map((each) => (isNew(each) ? withMetadata(each, { [NEWLY_DECLARED]: true }) : each)),
  );
  const sequence = history ? (fieldFor(declared, sequenceBy) ?? fieldFor(table.schema, sequenceBy)) : undefined;
  return sequence
    ? struct([...declared.fields, ...Object.values(VALIDITY).map((name) => ({ ...sequence, name }))])
    : declared;
}

/** The time that the engine takes to read a list from Parquet doubles with each level. */
const MAX_LIST_DEPTH = 16;

/** The table's columns, and then the declared ones that it lacks. */
export function withDeclared(table: TableDefinition | undefined, declared: StructType): StructType {
  return table ? mergeSchemas(withoutDeclaredMarks(withVoids(table.schema), declared), declared) : declared;
}

/** The columns that have a type before a file is read, the excluded ones among them. */
export function tableColumns(table: TableDefinition | undefined, settings: Settings): TableColumns {
  const { csv, renamed, selection } = settings;
  const written = (selection ?? settings).declared;
  const stored = withDeclared(table, written);
  const all = selection ? inputTypes(selection, stored) : stored;
  const declared = selection ? struct(written.fields.filter(({ name }) => fieldFor(all, name))) : written;
  // Without a header, cells take the declared columns in order.
  const first = csv?.header === false ? declared.fields.map(({ name }) => fieldFor(all, name) as StructField) : [];
  const known = struct([...new Set([...first, ...all.fields])]);
  return {
    known: csv?.header === false ? known : withEarlierNames(known, renamed),
    declared,
    exists: table !== undefined,
    keys: keysInFiles(table, settings),
    earlier: conventionsOf(table),
    keepsTypes: table?.property("appendOnly"),
  };
}

/** The columns by which a file replaces rows, with those that `select` copies to them, and their earlier names. */
function keysInFiles(table: TableDefinition | undefined, settings: Settings): string[] {
  const { semantics, selection, renamed = {}, partitionBy = table?.metadata.partitionColumns ?? [] } = settings;
  const stored = semantics.replaces === "partitions" ? partitionBy : (settings.keys ?? []);
  const copied = (selection?.items ?? []).flatMap((item) =>
    item !== "*" && includesName(stored, item.name) ? (copiedColumn(item) ?? []) : [],
  );
  const names = [...stored, ...copied, ...(settings.followerKeys ?? [])];
  return names.concat(Object.entries(renamed).flatMap(([name, earlier]) => (includesName(names, name) ? earlier : [])));
}

/** Whether the loader fills a column itself. */
export function isAddedColumn(name: string, settings: Settings): boolean {
  const added = [
    ...(settings.lineage ? [LINEAGE.key.name, LINEAGE.time.name] : []),
    ...(settings.keepsOrder ? [LANDING_ORDER.file.name, LANDING_ORDER.row.name] : []),
    ...(settings.history ? Object.values(VALIDITY) : []),
    ...(hasValidTimes(settings) ? Object.values(VALID_TIMES) : []),
    ...(settings.changeLog ? [UNCHANGED] : []),
  ];
  return added.includes(name);
}

/** The table as the settings want it, once it can take rows of `incoming`. */
export function definitionFor(
  table: TableDefinition | undefined,
  incoming: StructType,
  settings: Settings,
): TableDefinition {
  const stored = (schema: StructType): StructField[] => schema.fields.filter(({ name }) => !settings.isExcluded(name));
  const declared = stored(settings.declared);
  const known = withDeclared(table, struct(declared));
  checkColumns(known, struct(stored(incoming)), table !== undefined, settings);

  const isLanded = (name: string): boolean => !settings.from && !settings.query && !isAddedColumn(name, settings);
  const grown = growColumns(known, struct(stored(incoming)), isLanded);
  const ordered = table ? grown : struct(stored(incoming).map(({ name }) => fieldFor(grown, name) as StructField));
  const merged = withValidityInStep(ordered, settings);
  const absent = [...declared, ...addedColumns(merged, settings)].filter(({ name }) => !fieldFor(merged, name));
  const fields = [...merged.fields, ...absent].map((each) => withClauses(each, fieldFor(settings.declared, each.name)));
  const schema = withMarks(struct(fields));
  const spelt = (name: string): string => fieldFor(schema, name)?.name ?? cleanName(name);
  const partitionBy = settings.partitionBy?.map(spelt);
  if (table) checkSameLayout(table, partitionBy, REBUILD_REMEDY);

  return checkedDefinition(table, {
    schema,
    partitionBy,
    clusterBy: settings.clusterBy?.map((name) => [spelt(name)]),
    configuration: configurationUnder(table, settings),
  });
}

/** A column takes `not null`, a default and a comment at any time. How it is generated is fixed when it is made. */
function withClauses(column: StructField, declared: StructField | undefined): StructField {
  if (!declared) return column;
  const clauses = Object.entries(declared.metadata).filter(
    ([key, value]) => [DEFAULT_VALUE, "comment"].includes(key) && column.metadata[key] !== value,
  );
  if (clauses.length === 0 && declared.nullable === column.nullable) return column;
  return withMetadata({ ...column, nullable: declared.nullable }, Object.fromEntries(clauses));
}

/** The table as the settings want it, with no file to add a column. */
export function definitionUnder(table: TableDefinition, settings: Settings): TableDefinition {
  return definitionFor(table, withVoids(table.schema), settings);
}

/** A history's validity widens with its inferred sequence. */
function withValidityInStep(schema: StructType, { history, sequenceBy = "" }: Settings): StructType {
  const sequence = history ? fieldFor(schema, sequenceBy) : undefined;
  if (!sequence || !isInferred(sequence)) return schema;
  const isValidity = ({ name }: StructField): boolean => includesName(Object.values(VALIDITY), name);
  return struct(schema.fields.map((each) => (isValidity(each) ? { ...each, type: sequence.type } : each)));
}

/** The table properties that the settings ask for, with their constraints. */
export function configurationOf(settings: LoadSettings): Record<string, string> {
  const constraints = Object.entries(settings.constraints ?? {}).map(([name, check]) => [constraintKey(name), check]);
  return { ...propertiesOf(settings), ...Object.fromEntries(constraints) };
}

/** A table's properties once it has those of the settings. */
export function configurationUnder(table: TableDefinition | undefined, settings: LoadSettings): Configuration {
  return withDefaultVectors({ ...table?.configuration, ...configurationOf(settings) }, settings, table);
}

function addedColumns(schema: StructType, settings: Settings): StructField[] {
  const { lineage, history, sequenceBy } = settings;
  const landing = isDatedByLanding(settings) ? LINEAGE.time : undefined;
  const sequence = history ? (landing ?? fieldFor(schema, sequenceBy as string)) : undefined;
  return [
    ...(lineage ? Object.values(LINEAGE) : []),
    ...(settings.keepsOrder ? Object.values(LANDING_ORDER) : []),
    ...(sequence ? Object.values(VALIDITY).map((name) => field(name, sequence.type)) : []),
    ...(hasValidTimes(settings) ? Object.values(VALID_TIMES).map((name) => field(name, "timestamp")) : []),
  ];
}

function checkColumns(known: StructType, incoming: StructType, exists: boolean, settings: Settings): void {
  const lacking = [...(settings.keys ?? []), ...(settings.sequenceBy ? [settings.sequenceBy] : [])].find(
    (name) => !fieldFor(incoming, name),
  );
  if (lacking)
    throw new AlluviumError(
      "SCHEMA_MISMATCH",
      `The merge needs column ${lacking}, but the header has only ${namesOf(incoming)}. Add it.`,
    );
  const deep = incoming.fields.find(({ name, type }) => listDepth(type) > MAX_LIST_DEPTH && !fieldFor(known, name));
  if (deep) {
    const remedy = `Flatten it, or in JSON set columns.${deep.name} to string, to keep it as text.`;
    throw new AlluviumError("LIMIT_EXCEEDED", `Column ${deep.name} nests lists over ${MAX_LIST_DEPTH} deep. ${remedy}`);
  }
  const added = addedFields(known, incoming);
  if (
    settings.schemaMode === "strict" &&
    (exists || known.fields.length > 0) &&
    added.length > 0 &&
    !(settings.atomic && !exists)
  ) {
    throw new AlluviumError(
      "SCHEMA_MISMATCH",
      `The table has no column ${added.join(", ")}. Leave it out, or set schemaMode to merge to add it.`,
    );
  }
}

function listDepth(type: DataType): number {
  if (typeof type === "string") return 0;
  if (type.type !== "struct") return 1 + listDepth(elementTypeOf(type) as DataType);
  return Math.max(0, ...type.fields.map((each) => listDepth(each.type)));
}

/** A file that has none of its table's columns most likely lacks its header. */
export function checkSharesColumn(table: TableDefinition | undefined, file: StructType, settings: Settings): void {
  if (!table || file.fields.some(({ name }) => fieldFor(table.schema, name) ?? fieldFor(settings.declared, name)))
    return;
  throw new AlluviumError(
    "SCHEMA_MISMATCH",
    `The file has no header that names a column of the table. It has ${namesOf(file)}, and the table has ${namesOf(table.schema)}. ` +
      "Add the header, set csv.skipRows if it is further down, or set csv.header to false.",
  );
}

/** The table with the columns of `fresh`, a definition made as if there were no table. */
export function withColumnsOf(
  current: TableDefinition,
  fresh: TableDefinition,
  settings: LoadSettings,
): TableDefinition {
  const configuration = { ...current.configuration, ...fresh.configuration, ...protocolRequestsOf(settings) };
  return redefine(current, {
    schema: fresh.schema,
    partitionBy: fresh.metadata.partitionColumns.length > 0 ? fresh.metadata.partitionColumns : undefined,
    configuration,
  });
}

/** The columns that `select` fills from the clock, or at random. */
export function volatileColumns({ selection }: Settings): string[] {
  return (selection?.items ?? []).flatMap((item) =>
    item === "*" || isDeterministic(item.expression) ? [] : item.name,
  );
}

/** The columns whose values the files decide. The others would differ if the same file were loaded again. */
export function repeatableColumns({ schema }: TableDefinition, volatile: readonly string[] = []): string[] {
  const isRepeatable = (each: StructField): boolean =>
    ![LINEAGE.time.name, LANDING_ORDER.row.name].includes(each.name) &&
    !volatile.some((name) => fieldFor(schema, name) === each) &&
    !isIdentity(each) &&
    isDeterministic(defaultOf(each));
  return schema.fields.filter(isRepeatable).map(({ name }) => name);
}
