import { AlluviumError } from "../../errors.ts";
import { allFields, withMetadata } from "./schema.ts";
import {
  type DataType,
  decimalOf,
  findField,
  INTEGER_TYPES,
  isInteger,
  isStruct,
  type StructField,
  type StructType,
  struct,
  typeName,
} from "./types.ts";

export const TYPE_CHANGES = "delta.typeChanges";

/** The changes that § Type Widening allows. */
export function canWiden(from: DataType, to: DataType): boolean {
  const source = isInteger(from) ? { precision: from === "long" ? 20 : 10, scale: 0 } : decimalOf(from);
  const target = decimalOf(to);
  if (source && target) {
    return (
      from !== to && target.scale >= source.scale && target.precision - target.scale >= source.precision - source.scale
    );
  }
  if (isInteger(from) && isInteger(to)) return INTEGER_TYPES.indexOf(from) < INTEGER_TYPES.indexOf(to);
  if (to === "double") return from === "float" || (isInteger(from) && from !== "long");
  return from === "date" && to === "timestamp_ntz";
}

/** `fieldPath` leads into an array or a map, as in `element.key`. */
export function recordTypeChange(field: StructField, from: DataType, to: DataType, fieldPath?: string): StructField {
  const earlier = (field.metadata[TYPE_CHANGES] ?? []) as unknown[];
  const change = { fromType: from, toType: to, ...(fieldPath ? { fieldPath } : {}) };
  return withMetadata(field, { [TYPE_CHANGES]: [...earlier, change] });
}

/** A preview of the feature made these changes. They lose nothing, though the protocol now asks for ten digits. */
function fitsSmallDecimal(from: DataType, to: DataType): boolean {
  const { precision = 0, scale = 0 } = decimalOf(to) ?? {};
  return (from === "byte" || from === "short") && precision - scale >= (from === "byte" ? 3 : 5);
}

/** § Reader Requirements for Type Widening. Old files are read under the new type, which must hold each of their values. */
export function checkTypeChanges(schema: StructType): void {
  for (const { field, path } of allFields(schema))
    for (const { fromType, toType } of (field.metadata[TYPE_CHANGES] ?? []) as Record<string, string>[]) {
      const [from, to] = [fromType, toType].map((name) =>
        String(name)
          .replaceAll(" ", "")
          .replace(/^((var)?char\(|stringcollate).*/i, "string"),
      ) as [DataType, DataType];
      if (from === to || from === "void" || canWiden(from, to) || fitsSmallDecimal(from, to)) continue;
      const message = `Column ${path.join(".")} was changed from ${fromType} to ${toType}, which can lose values. Read an earlier version.`;
      throw new AlluviumError("UNSUPPORTED", message);
    }
}

/** A type as a table stores it when it comes from data: nullable throughout, with no metadata. */
export function asStored(type: StructType): StructType;
export function asStored(type: DataType): DataType;
export function asStored(type: DataType): DataType {
  if (typeof type === "string") return type === "void" ? "string" : type;
  if (type.type === "array") return { ...type, elementType: asStored(type.elementType), containsNull: true };
  if (type.type === "map") {
    return { ...type, keyType: asStored(type.keyType), valueType: asStored(type.valueType), valueContainsNull: true };
  }
  const fields = type.fields.map(({ name, type }) => ({ name, type: asStored(type), nullable: true, metadata: {} }));
  return { ...type, fields };
}

/** `stored` with the fields that only `incoming` has, at any depth. No stored type changes. */
export function mergeSchemas(stored: StructType, incoming: StructType): StructType {
  const arriving = new Map(incoming.fields.map((field) => [field.name.toLowerCase(), field]));
  const kept = stored.fields.map((field) => {
    const other = arriving.get(field.name.toLowerCase());
    arriving.delete(field.name.toLowerCase());
    return other ? { ...field, type: mergeTypes(field.type, other.type) } : field;
  });
  return struct([...kept, ...asStored(struct([...arriving.values()])).fields]);
}

function mergeTypes(stored: DataType, incoming: DataType): DataType {
  if (stored === "void" && incoming !== "void") return asStored(incoming);
  if (typeof stored === "string" || typeof incoming === "string") return stored;
  if (isStruct(stored) && isStruct(incoming)) return mergeSchemas(stored, incoming);
  if (stored.type === "array" && incoming.type === "array") {
    return { ...stored, elementType: mergeTypes(stored.elementType, incoming.elementType) };
  }
  if (stored.type === "map" && incoming.type === "map") {
    return { ...stored, valueType: mergeTypes(stored.valueType, incoming.valueType) };
  }
  return stored;
}

/** Dotted names of the fields that `mergeSchemas` would add. */
export function addedFields(stored: DataType, incoming: DataType, prefix = ""): string[] {
  if (typeof stored === "string" || typeof incoming === "string") return [];
  if (stored.type === "array" && incoming.type === "array") {
    return addedFields(stored.elementType, incoming.elementType, prefix);
  }
  if (stored.type === "map" && incoming.type === "map")
    return addedFields(stored.valueType, incoming.valueType, prefix);
  if (!isStruct(stored) || !isStruct(incoming)) return [];
  return incoming.fields.flatMap(({ name, type }) => {
    const known = findField(stored, name);
    return known ? addedFields(known.type, type, `${prefix}${name}.`) : [prefix + name];
  });
}

export function enforceSchema(stored: StructType, incoming: StructType): void {
  const added = addedFields(stored, incoming);
  if (added.length === 0) return;
  throw new AlluviumError(
    "SCHEMA_MISMATCH",
    `The table has no column ${added.join(", ")}. Set schemaMode to merge to add it, or leave it out. ` +
      `The table is ${typeName(stored).slice(0, 500)}.`,
  );
}
