import { isInteger, parse, stringify } from "lossless-json";
import { AlluviumError, messageOf } from "../../errors.ts";
import {
  type DataType,
  decimal,
  decimalOf,
  isStruct,
  MAX_DECIMAL_PRECISION,
  type StructField,
  type StructType,
  struct,
} from "./types.ts";

export const MAX_NESTING = 32;
export const MAX_COLUMNS = 10_000;

/** Characters that Spark refuses in a name unless the table has column mapping. */
export const FORBIDDEN_IN_NAMES = /[ ,;{}()\n\t=]/g;

const PRIMITIVES = new Set(
  "string long integer short byte float double boolean binary date timestamp timestamp_ntz variant void".split(" "),
);

export function parseSchema(schemaString: string): StructType {
  const exactNumber = (digits: string): number | bigint =>
    isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits);
  try {
    return readType(parse(schemaString, undefined, exactNumber)) as StructType;
  } catch (cause) {
    if (cause instanceof AlluviumError) throw cause;
    const message = `The table's schema is damaged (${messageOf(cause)}). Read an earlier version.`;
    throw new AlluviumError("CORRUPT_TABLE", message, { cause });
  }
}

function readType(json: unknown): DataType {
  if (typeof json === "string") {
    const name = json === "decimal" ? decimal(10, 0) : json.replaceAll(" ", "");
    if (PRIMITIVES.has(name) || decimalOf(name as DataType)) return name as DataType;
    if (/^(var)?char\(\d+\)$/.test(name)) return "string";
    throw new AlluviumError("UNSUPPORTED", `The type "${json}" is not supported. Read this table with Spark.`);
  }
  const type = json as Exclude<DataType, string> | { type: "udt"; sqlType: unknown };
  switch (type.type) {
    case "struct":
      return struct(type.fields.map((each) => ({ ...each, type: readType(each.type), metadata: each.metadata ?? {} })));
    case "array":
      return { ...type, elementType: readType(type.elementType) };
    case "map":
      return { ...type, keyType: readType(type.keyType), valueType: readType(type.valueType) };
    default:
      return readType(type.sqlType ?? JSON.stringify(json));
  }
}

export function serializeSchema(schema: StructType): string {
  return stringify(schema) as string;
}

export interface NestedField {
  readonly field: StructField;
  /** Names from the top. Arrays and maps add `element`, `key` or `value`. */
  readonly path: readonly string[];
  readonly inCollection: boolean;
}

/** Every field at every depth, parents first. */
export function* allFields(type: DataType, path: readonly string[] = [], inCollection = false): Generator<NestedField> {
  if (typeof type === "string") return;
  if (type.type === "array") yield* allFields(type.elementType, [...path, "element"], true);
  else if (type.type === "map") {
    yield* allFields(type.keyType, [...path, "key"], true);
    yield* allFields(type.valueType, [...path, "value"], true);
  } else {
    for (const field of type.fields) {
      yield { field, path: [...path, field.name], inCollection };
      yield* allFields(field.type, [...path, field.name], inCollection);
    }
  }
}

/** Rewrites every field at every depth, parents first. */
export function mapFields(type: StructType, change: (field: StructField) => StructField): StructType;
export function mapFields(type: DataType, change: (field: StructField) => StructField): DataType;
export function mapFields(type: DataType, change: (field: StructField) => StructField): DataType {
  if (typeof type === "string") return type;
  if (type.type === "array") return { ...type, elementType: mapFields(type.elementType, change) };
  if (type.type === "map") {
    return { ...type, keyType: mapFields(type.keyType, change), valueType: mapFields(type.valueType, change) };
  }
  const fields = type.fields.map(change).map((field) => ({ ...field, type: mapFields(field.type, change) }));
  return { ...type, fields };
}

export function containsType(type: DataType, wanted: DataType): boolean {
  if (typeof type === "string") return type === wanted;
  return childTypes(type).some((child) => containsType(child, wanted));
}

function childTypes(type: Exclude<DataType, string>): DataType[] {
  if (type.type === "struct") return type.fields.map((field) => field.type);
  return type.type === "array" ? [type.elementType] : [type.keyType, type.valueType];
}

export function withMetadata(field: StructField, entries: Readonly<Record<string, unknown>>): StructField {
  const metadata = Object.entries({ ...field.metadata, ...entries }).filter(([, value]) => value !== undefined);
  return { ...field, metadata: Object.fromEntries(metadata) };
}

/** Refuses a schema that Spark could not read. */
export function validateSchema(schema: StructType, columnMapping: boolean): void {
  let columns = 0;
  const visit = (type: DataType, where: string, depth: number): void => {
    if (depth > MAX_NESTING) {
      throw new AlluviumError("LIMIT_EXCEEDED", `${where} nests more than ${MAX_NESTING} deep. Flatten it.`);
    }
    if (typeof type === "string") validatePrimitive(type, where);
    else if (!isStruct(type)) for (const child of childTypes(type)) visit(child, where, depth + 1);
    if (!isStruct(type)) return;
    columns += type.fields.length;
    if (columns > MAX_COLUMNS) {
      throw new AlluviumError("LIMIT_EXCEEDED", `The table has more than ${MAX_COLUMNS} columns. Use a map column.`);
    }
    validateNames(type, where, columnMapping);
    for (const field of type.fields) visit(field.type, `Column ${field.name}`, depth + 1);
  };
  visit(schema, "The table", 0);
}

function validatePrimitive(type: DataType, where: string): void {
  const size = decimalOf(type);
  if (size && (size.precision < 1 || size.precision > MAX_DECIMAL_PRECISION || size.scale > size.precision)) {
    throw invalid(`${where} is ${type}. A decimal has 1 to 38 digits, and no more than that after the point.`);
  }
}

function validateNames(type: StructType, where: string, columnMapping: boolean): void {
  if (type.fields.length === 0) throw invalid(`${where} has no fields. Give it at least one.`);
  const seen = new Set<string>();
  for (const { name } of type.fields) {
    if (name === "") throw invalid(`${where} has a field with no name. Name it.`);
    if (seen.has(name.toLowerCase()))
      throw invalid(`${where} has two fields named "${name}", ignoring case. Rename one.`);
    seen.add(name.toLowerCase());
    if (!columnMapping && name.match(FORBIDDEN_IN_NAMES)) {
      throw invalid(
        `The name "${name}" holds a space or one of ,;{}()=. Rename it, or set delta.columnMapping.mode to name.`,
      );
    }
  }
}

function invalid(message: string): AlluviumError {
  return new AlluviumError("INVALID_SCHEMA", message);
}

/** Changes every primitive type, at any depth. */
export function mapLeaves(type: DataType, change: (leaf: DataType) => DataType): DataType {
  if (typeof type === "string") return change(type);
  if (type.type === "array") return { ...type, elementType: mapLeaves(type.elementType, change) };
  if (type.type === "map")
    return { ...type, keyType: mapLeaves(type.keyType, change), valueType: mapLeaves(type.valueType, change) };
  return struct(type.fields.map((field) => ({ ...field, type: mapLeaves(field.type, change) })));
}
