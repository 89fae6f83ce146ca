/** From a file's typed columns to the table's: folder values and lineage are added, and excluded columns dropped. */

import type { Relation } from "../../delta/engine/relation.ts";
import { call, literal } from "../../delta/expression/ast.ts";
import { parseExpression } from "../../delta/expression/parse.ts";
import { partitionsInKey } from "../../delta/protocol/paths.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, type StructField, type StructType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { withCurrentNames } from "../engine/renamed-columns.ts";
import { deleteColumn, type PerFile, sourceColumns, withPerFile } from "../engine/source-columns.ts";
import type { FileColumns, TypedFile } from "../reading/format.ts";
import { cleanName, fieldFor, nameKey } from "../schema/names.ts";
import { currentName, schemaWithCurrentNames } from "../schema/renamed.ts";
import type { Settings } from "../settings/settings.ts";
import { checkSharesColumn, definitionFor, LINEAGE, tableColumns } from "../table/definition.ts";
import { Inference } from "../values/infer.ts";
import { badValue } from "../values/messages.ts";
import { addValue, newProfile } from "../values/profile.ts";

export interface FileShape {
  /** The file's columns, and those of `folders`. */
  readonly schema: StructType;
  /** Partition values from `name=value` folders in its key, as canonical text. */
  readonly folders: readonly { readonly field: StructField; readonly value: string | null }[];
  /** The table once it has taken the file. */
  readonly definition: TableDefinition;
}

/** A file whose columns fit the table. */
export interface ShapedFile extends FileShape {
  /** Its place in the batch. */
  readonly index: number;
  readonly key: string;
  readonly typed: TypedFile;
}

/** `previous` is the file before, whose definition is reused if this one is like it. */
export function shapeOf(
  key: string,
  { schema: written }: FileColumns,
  table: TableDefinition | undefined,
  settings: Settings,
  previous?: ShapedFile,
): FileShape {
  const own = schemaWithCurrentNames(written, settings.renamed);
  checkSharesColumn(table, own, settings);
  const partitions = new Set((settings.partitionBy ?? table?.metadata.partitionColumns ?? []).map(nameKey));
  const folders = [...new Map(partitionsInKey(key))]
    .map(([name, value]) => [currentName(settings.renamed, name), value] as const)
    .filter(([name]) => partitions.has(nameKey(name)) && !fieldFor(own, name))
    .map(([name, value]) => folderValue(name, value, table, settings));
  const schema = struct([...own.fields, ...folders.map((each) => each.field)]);
  const isSame = table && previous?.definition === table && JSON.stringify(previous.schema) === JSON.stringify(schema);
  return { schema, folders, definition: isSame ? table : definitionFor(table, schema, settings) };
}

function folderValue(
  folder: string,
  text: string | null,
  table: TableDefinition | undefined,
  settings: Settings,
): FileShape["folders"][number] {
  const { grammar } = settings.reading;
  const match = fieldFor(tableColumns(table, settings).known, folder);
  const name = match?.name ?? cleanName(folder);
  const known = match?.type === "void" ? undefined : match?.type;
  const column = { name, profile: newProfile(), known, isDeclared: fieldFor(settings.declared, name) !== undefined };
  if (text === null || grammar.isNull(text)) return { field: field(name, known ?? "void"), value: null };
  addValue(column.profile, grammar, text, 1, "cell");
  const { type, spelling } = new Inference([column], grammar.options).of(column);
  // A partition value spells bytes as they are.
  const value = type === "binary" ? text : grammar.converter(type, spelling)(text);
  if (value !== undefined) return { field: field(name, type), value };
  throw new AlluviumError("BAD_VALUE", `In the file's key, ${badValue(name, text, type, grammar)}`);
}

/** The rows of files that one query can read. */
export async function rowsOf(files: readonly ShapedFile[], settings: Settings, loadedAt: string): Promise<Relation> {
  return withDeleteMark(await placedRows(files, settings, loadedAt), settings);
}

/** The same, while they still have their excluded columns. */
export async function placedRows(
  files: readonly ShapedFile[],
  settings: Settings,
  loadedAt: string,
): Promise<Relation> {
  const { typed, folders } = files[0] as ShapedFile;
  const rows = withCurrentNames(await typed.rows(files.map((file) => file.typed.path)), settings.renamed);
  const perFile = (each: StructField, value: (file: ShapedFile) => string | null): PerFile => ({
    field: each,
    values: files.map(value),
  });
  return withPerFile(rows, [
    ...folders.map((folder, at) => perFile(folder.field, (file) => file.folders[at]?.value ?? null)),
    ...(settings.lineage ? [perFile(LINEAGE.key, ({ key }) => key), perFile(LINEAGE.time, () => loadedAt)] : []),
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
