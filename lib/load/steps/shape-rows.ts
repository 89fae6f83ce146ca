/** From a file's typed columns to the table's: values from its key are added, `select` applied, and then lineage added. */

import { isIdentity } from "../../delta/data/new-rows.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { call, column, literal } from "../../delta/expression/ast.ts";
import { parseExpression } from "../../delta/expression/parse.ts";
import { partitionsInKey } from "../../delta/protocol/paths.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, type StructField, type StructType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { withOrdinals } from "../engine/archive-entries.ts";
import type { ErasedRows } from "../engine/erased-rows.ts";
import { withCurrentNames } from "../engine/renamed-columns.ts";
import { deleteColumn, type PerFile, sourceColumns, sourceSql, withPerFile } from "../engine/source-columns.ts";
import type { FileColumns, TypedFile } from "../reading/format.ts";
import { isInferred } from "../schema/inferred.ts";
import { cleanName, fieldFor, nameKey } from "../schema/names.ts";
import { currentName, schemaWithCurrentNames } from "../schema/renamed.ts";
import { checksOf } from "../settings/checks.ts";
import type { Settings } from "../settings/settings.ts";
import { withConventions } from "../table/conventions.ts";
import {
  checkSharesColumn,
  definitionFor,
  isDatedByLanding,
  LANDING_ORDER,
  LINEAGE,
  tableColumns,
  VALIDITY,
} from "../table/definition.ts";
import { Inference } from "../values/infer.ts";
import { badValue } from "../values/messages.ts";
import { addValue, newProfile } from "../values/profile.ts";
import { notesOnDrift, notesOnWidening } from "./drift.ts";
import type { LandedFile } from "./open-file.ts";
import { planSelection, type Selected, selectRows, splitByWhere } from "./select-rows.ts";

export interface FileShape {
  /** The file's columns and those of `folders`, or what `select` makes of them. */
  readonly schema: StructType;
  /** The named parts of its key, and partition values from its `name=value` folders, as canonical text. */
  readonly folders: readonly { readonly field: StructField; readonly value: string | null }[];
  readonly selected?: Selected;
  /** The table once it has taken the file. */
  readonly definition: TableDefinition;
  /** Present if it lacks some of the columns that checks require. */
  readonly lacks?: readonly string[];
  /** Notes on the columns that it adds or lacks. */
  readonly drift?: readonly string[];
  /** A note for each column that it widens. There is none once the table has been rewritten for it. */
  readonly widening?: readonly string[];
}

/** What is known of a file besides its bytes. */
export type Origin = Pick<LandedFile, "key" | "parts" | "takenAt" | "rank" | "piece">;

/** A file whose columns fit the table. */
export interface ShapedFile extends FileShape {
  /** Its place in the batch. */
  readonly index: number;
  readonly landed: Origin;
  readonly typed: TypedFile;
}

/** `previous` is the file before, whose definition is reused if this one is like it. Drift is from `stored`. */
export function shapeOf(
  origin: Origin,
  { schema: written, detected, conventions }: FileColumns,
  table: TableDefinition | undefined,
  settings: Settings,
  previous?: ShapedFile,
  stored = table,
): FileShape {
  const own = schemaWithCurrentNames(written, settings.renamed);
  const { selection } = settings;
  if (!selection || selection.items.includes("*")) checkSharesColumn(table, own, settings);
  const inKey = valuesInKey(origin, table, settings);
  const folders = [...new Map(inKey.map((each) => [nameKey(each[0]), each])).values()]
    .filter(([name]) => !fieldFor(own, name))
    .map(([name, value]) => folderValue(name, value, table, settings));
  const read = struct([...own.fields, ...folders.map((each) => each.field)]);
  const selected = selection && planSelection(read, selection, table, settings);
  const schema = selected ? struct(selected.outputs.map(([, output]) => output)) : read;
  const isSame = table && previous?.definition === table && JSON.stringify(previous.schema) === JSON.stringify(schema);
  const definition = withConventions(isSame ? table : definitionFor(table, schema, settings), conventions);
  // A product's records have only the fields that apply to them, unless they are lines under a header.
  const isSparse = settings.preset !== undefined && !detected?.delimiter;
  const drift = notesOnDrift(schema, stored, settings, isSparse);
  return {
    schema,
    folders,
    selected,
    definition,
    lacks: lackingIn(read, settings),
    drift,
    widening: notesOnWidening(table, definition),
  };
}

/** The columns that a file takes from its key. A folder gives one only if the table is partitioned by it. */
function valuesInKey(
  { key, parts = {} }: Origin,
  table: TableDefinition | undefined,
  settings: Settings,
): [string, string | null][] {
  const partitions = new Set((settings.partitionBy ?? table?.metadata.partitionColumns ?? []).map(nameKey));
  const renamed = ([name, value]: readonly [string, string | null]): [string, string | null] => [
    currentName(settings.renamed, name),
    value,
  ];
  return [
    ...Object.entries(parts).map(renamed),
    ...partitionsInKey(key)
      .map(renamed)
      .filter(([name]) => partitions.has(nameKey(name))),
  ];
}

/** Undefined if `schema` has every column that a check requires. */
export function lackingIn(schema: StructType, settings: Settings): string[] | undefined {
  const lacks = checksOf(settings)
    .flatMap(({ columns = [] }) => columns)
    .filter((name) => !fieldFor(schema, currentName(settings.renamed, name)));
  return lacks.length > 0 ? lacks : undefined;
}

/** For a file with no rows, which may still empty a table. One that names no columns, as `[]` does, lacks none. */
export function lackingInHeader(
  origin: Origin,
  header: StructType,
  table: TableDefinition | undefined,
  settings: Settings,
): string[] | undefined {
  if (header.fields.length === 0 || !checksOf(settings).some(({ columns }) => columns)) return undefined;
  const inKey = valuesInKey(origin, table, settings).map(([name]) => field(name, "string"));
  return lackingIn(struct([...schemaWithCurrentNames(header, settings.renamed).fields, ...inKey]), settings);
}

export function notesOnShape({ widening = [], drift = [] }: FileShape): string[] {
  return [...widening, ...drift];
}

function folderValue(
  folder: string,
  text: string | null,
  table: TableDefinition | undefined,
  settings: Settings,
): FileShape["folders"][number] {
  const { grammar } = settings.reading;
  const { known: columns, declared } = tableColumns(table, settings);
  const match = fieldFor(columns, folder);
  const name = match?.name ?? cleanName(folder);
  const known = match?.type === "void" ? undefined : match?.type;
  // Folders pad months, days and hours, so that they sort.
  const isDeclared = fieldFor(declared, name) !== undefined || /^0\d$/.test(text ?? "");
  // As numbers, versions 1.10 and 1.1 would be one.
  if (!known && /^\d+\.\d+$/.test(text ?? "")) return { field: field(name, "string"), value: text };
  const column = { name, profile: newProfile(), known, isDeclared, isInferred: isInferred(match), isKey: true };
  if (text === null || grammar.isNull(text)) return { field: field(name, known ?? "void"), value: null };
  addValue(column.profile, grammar, text, 1, "cell");
  const { type, spelling } = new Inference([column], grammar.options).of(column);
  // A partition value spells bytes as they are.
  const value = type === "binary" ? text : grammar.converter(type, spelling)(text);
  if (value !== undefined) return { field: field(name, type), value };
  throw new AlluviumError("BAD_VALUE", `In the file's key, ${badValue(name, text, { type, spelling }, grammar)}`);
}

/** The rows of files that one query can read. Reading them fails if one is `erased`. */
export async function rowsOf(
  files: readonly ShapedFile[],
  settings: Settings,
  loadedAt: string,
  erased?: ErasedRows,
): Promise<Relation> {
  const placed = await placedRows(files, settings, loadedAt);
  return splitByWhere(withDeleteMark(erased?.refusing(placed) ?? placed, settings)).kept;
}

/** The same, while they still have their excluded columns, and the rows that `where` leaves out. */
export async function placedRows(
  files: readonly ShapedFile[],
  settings: Settings,
  loadedAt: string,
): Promise<Relation> {
  const { typed, folders, selected } = files[0] as ShapedFile;
  const rows = withCurrentNames(await typed.rows(files.map((file) => file.typed.path)), settings.renamed);
  const perFile = (each: StructField, value: (file: ShapedFile) => string | null): PerFile => ({
    field: each,
    values: files.map(value),
  });
  const keyed = withPerFile(
    settings.keepsOrder ? withOrdinals(rows, (files[0] as ShapedFile).landed.piece?.from) : rows,
    folders.map((folder, at) => perFile(folder.field, (file) => file.folders[at]?.value ?? null)),
  );
  const timeOf = ({ landed }: ShapedFile): string => new Date(landed.takenAt ?? loadedAt).toISOString();
  const shaped = selected ? await selectRows(keyed, selected, settings) : keyed;
  const rowOrder = { name: LANDING_ORDER.row.name, expression: column(sourceColumns(rows.engine).ordinal) };
  return withPerFile(shaped.with(settings.keepsOrder ? [rowOrder] : []), [
    ...(settings.keepsOrder ? [perFile(LANDING_ORDER.file, ({ landed }) => String(landed.rank ?? 0))] : []),
    ...(settings.lineage
      ? [perFile(LINEAGE.key, ({ landed }) => landed.key), perFile(LINEAGE.time, () => loadedAt)]
      : []),
    ...(isDatedByLanding(settings) ? [perFile(field(VALIDITY.from, "timestamp"), timeOf)] : []),
    perFile(field(sourceColumns(rows.engine).file, "integer"), ({ index }) => String(index)),
  ]);
}

/** Evaluates `deleteWhen`, and then drops the excluded columns. One of those that the rows lack counts as null. */
export function withDeleteMark(rows: Relation, { exclude = [], deleteWhen, isExcluded }: Settings): Relation {
  const absent = exclude.filter((name) => !fieldFor(rows.schema, name));
  const all = rows.with(absent.map((name) => ({ name, expression: literal(null) })));
  const deletes = deleteWhen ? call("coalesce", parseExpression(deleteWhen), literal(false)) : literal(false);
  const marked = all.with([{ name: deleteColumn(rows.engine), expression: deletes, type: "boolean" }]);
  return exclude.length > 0 ? marked.without(...marked.names.filter(isExcluded)) : marked;
}

/** As a file with the table's columns and no rows gives them. */
export function noRows(engine: Engine, { schema }: TableDefinition, settings: Settings): Relation {
  const columns = struct(schema.fields.filter((each) => each.name !== VALIDITY.to && !isIdentity(each)));
  return withDeleteMark(Relation.empty(engine, columns).withSql(sourceSql(engine, {})), settings);
}
