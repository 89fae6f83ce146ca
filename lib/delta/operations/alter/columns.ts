import { AlluviumError } from "../../../errors.ts";
import { DEFAULT_VALUE, GENERATION } from "../../data/constraints.ts";
import { withDeclaredType } from "../../data/length-limits.ts";
import { IDENTITY, isIdentity } from "../../data/new-rows.ts";
import { parseDeclaredType, parseRule } from "../../expression/parse.ts";
import type { ColumnDefinition, ColumnPath, NewColumn } from "../../expression/statement.ts";
import { withMetadata } from "../../protocol/schema.ts";
import { canWiden, recordTypeChange } from "../../protocol/schema-evolution.ts";
import {
  type DataType,
  field,
  findField,
  isStruct,
  type StructField,
  type StructType,
  sameName,
  sameType,
  struct,
  typeName,
} from "../../protocol/types.ts";

/** Columns by name, each as Spark SQL would declare it: `{ id: "bigint not null", day: "date generated always as (cast(at as date))" }`. */
export type ColumnDeclarations = Readonly<Record<string, string>>;

export function parseColumn(name: string, declaration: string): ColumnDefinition {
  return { name, ...parseRule<Omit<ColumnDefinition, "name">>("ColumnDetails", `column ${name}`, declaration.trim()) };
}

export function fieldOf(column: ColumnDefinition): StructField {
  const { identity } = column;
  if (identity && (column.type !== "long" || identity.step === 0n)) {
    throw new AlluviumError(
      "INVALID_SCHEMA",
      `The identity column ${column.name} must be a bigint, with a step other than 0.`,
    );
  }
  const declared = column.typeWithLengths === undefined ? undefined : parseDeclaredType(column.typeWithLengths);
  return withMetadata(withDeclaredType(field(column.name, column.type, column.nullable), declared), {
    comment: column.comment,
    [DEFAULT_VALUE]: column.default?.text,
    [GENERATION]: column.generated?.text,
    [IDENTITY.start]: identity?.start,
    [IDENTITY.step]: identity?.step,
    [IDENTITY.allowExplicit]: identity && !identity.always,
  });
}

function notFound(path: ColumnPath): AlluviumError {
  return new AlluviumError("COLUMN_NOT_FOUND", `There is no column ${path.join(".")}. Check the table's schema.`);
}

/** Changes the fields of the struct at `path`, which may pass through `element`, `key` and `value`. */
function editStruct(
  type: DataType,
  path: ColumnPath,
  edit: (fields: readonly StructField[]) => StructField[],
  whole = path,
): DataType {
  const [first, ...rest] = path;
  if (first === undefined && isStruct(type)) return struct(edit(type.fields));
  if (first === undefined || typeof type === "string") throw notFound(whole);
  const inside = (part: DataType): DataType => editStruct(part, rest, edit, whole);
  if (type.type === "array" && sameName(first, "element")) return { ...type, elementType: inside(type.elementType) };
  if (type.type === "map" && sameName(first, "key")) return { ...type, keyType: inside(type.keyType) };
  if (type.type === "map" && sameName(first, "value")) return { ...type, valueType: inside(type.valueType) };
  const found = isStruct(type) && findField(type, first);
  if (!found) throw notFound(whole);
  return struct(type.fields.map((each) => (each === found ? { ...each, type: inside(each.type) } : each)));
}

/** Replaces one field, or drops it when `edit` gives nothing. */
export function editField(
  schema: StructType,
  path: ColumnPath,
  edit: (field: StructField) => StructField | undefined,
): StructType {
  const replace = (fields: readonly StructField[]): StructField[] => {
    const found = findField(struct(fields), path.at(-1) as string);
    if (!found) throw notFound(path);
    return fields.flatMap((each) => (each === found ? (edit(each) ?? []) : each));
  };
  return editStruct(schema, path.slice(0, -1), replace, path) as StructType;
}

export function addColumn(schema: StructType, column: NewColumn): StructType {
  if (!column.nullable || column.default || column.generated || column.identity) {
    throw new AlluviumError(
      "INVALID_SCHEMA",
      `Rows already in the table have no ${column.name}, so it must be added as a plain nullable column. Then set its default or NOT NULL.`,
    );
  }
  const { position } = column;
  const insert = (fields: readonly StructField[]): StructField[] => {
    const after =
      typeof position === "object" ? fields.findIndex(({ name }) => sameName(name, position.after)) : fields.length - 1;
    if (typeof position === "object" && after < 0) throw notFound([...column.parent, position.after]);
    return fields.toSpliced(position === "first" ? 0 : after + 1, 0, fieldOf(column));
  };
  return editStruct(schema, column.parent, insert) as StructType;
}

/** Widens a field, or the `element`, `key` or `value` of one. */
export function widenColumn(schema: StructType, path: ColumnPath, to: DataType): StructType {
  const parent = path.slice(0, -1).reduce(partOf, schema as DataType | undefined);
  if (
    parent === undefined ||
    typeof parent === "string" ||
    isStruct(parent) ||
    !partOf(parent, path.at(-1) as string)
  ) {
    return editField(schema, path, (column) => widened(column, to));
  }
  const part =
    parent.type === "array" ? "elementType" : sameName(path.at(-1) as string, "key") ? "keyType" : "valueType";
  return widenColumn(schema, path.slice(0, -1), { ...parent, [part]: to });
}

function partOf(type: DataType | undefined, name: string): DataType | undefined {
  if (type === undefined || typeof type === "string") return undefined;
  if (type.type === "struct") return findField(type, name)?.type;
  if (type.type === "array") return sameName(name, "element") ? type.elementType : undefined;
  return sameName(name, "key") ? type.keyType : sameName(name, "value") ? type.valueType : undefined;
}

/** The field under a wider type, with each change recorded for readers. */
function widened(column: StructField, to: DataType): StructField {
  if (isIdentity(column) && to !== column.type)
    throw new AlluviumError(
      "INVALID_SCHEMA",
      `The identity column ${column.name} must stay a bigint. Add another column.`,
    );
  let result = column;
  const widen = (from: DataType, wanted: DataType, path: readonly string[]): DataType => {
    if (sameType(from, wanted)) return from;
    if (typeof from !== "string" && typeof wanted !== "string") {
      if (from.type === "array" && wanted.type === "array") {
        return { ...from, elementType: widen(from.elementType, wanted.elementType, [...path, "element"]) };
      }
      if (from.type === "map" && wanted.type === "map") {
        const keyType = widen(from.keyType, wanted.keyType, [...path, "key"]);
        return { ...from, keyType, valueType: widen(from.valueType, wanted.valueType, [...path, "value"]) };
      }
    }
    if (!canWiden(from, wanted)) {
      throw new AlluviumError(
        "INVALID_SCHEMA",
        `Column ${column.name} cannot be widened from ${typeName(from)} to ${typeName(wanted)}. ` +
          "Overwrite the table with the column cast, and schemaMode overwrite.",
      );
    }
    result = recordTypeChange(result, from, wanted, path.join("."));
    return wanted;
  };
  const type = widen(column.type, to, []);
  return { ...result, type };
}
