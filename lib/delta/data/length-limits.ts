/**
 * `char(n)` and `varchar(n)`. Delta stores them as strings, and Spark keeps the column's whole type as it was declared, such
 * as `array<varchar(3)>`, in the column's metadata.
 */

import { parseDeclaredType } from "../expression/parse.ts";
import { mapFields, withMetadata } from "../protocol/schema.ts";
import { type DataType, findField, isStruct, type StructField, type StructType, typeName } from "../protocol/types.ts";

const DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING";
const HAS_LENGTH = /char\(\d/;

/** The field's type, with `varchar(n)` in place of each string that has a limit. Undefined if none has. */
export function declaredTypeOf(field: StructField): DataType | undefined {
  const text = field.metadata[DECLARED_TYPE];
  return typeof text === "string" ? withLengthsOf(parseDeclaredType(text), field.type) : undefined;
}

export function withDeclaredType(field: StructField, declared: DataType | undefined): StructField {
  const text = declared && typeName(declared);
  return withMetadata(field, { [DECLARED_TYPE]: text && HAS_LENGTH.test(text) ? text : undefined });
}

/** After a nested field is added, renamed or dropped, the declared type must show that too. */
export function withDeclaredTypesInStep(schema: StructType): StructType {
  return mapFields(schema, (field) =>
    DECLARED_TYPE in field.metadata ? withDeclaredType(field, declaredTypeOf(field)) : field,
  );
}

function withLengthsOf(declared: DataType | undefined, type: DataType): DataType {
  if (typeof declared !== "object" || typeof type === "string")
    return type === "string" && HAS_LENGTH.test(String(declared)) ? (declared as DataType) : type;
  if (type.type === "array" && declared.type === "array")
    return { ...type, elementType: withLengthsOf(declared.elementType, type.elementType) };
  if (type.type === "map" && declared.type === "map") {
    const keyType = withLengthsOf(declared.keyType, type.keyType);
    return { ...type, keyType, valueType: withLengthsOf(declared.valueType, type.valueType) };
  }
  if (!isStruct(type) || !isStruct(declared)) return type;
  // With as many fields as before, one that has a new name was renamed.
  const inPlace = declared.fields.length === type.fields.length ? declared.fields : [];
  const fields = type.fields.map((each, at) => ({
    ...each,
    type: withLengthsOf((findField(declared, each.name) ?? inPlace[at])?.type, each.type),
  }));
  return { ...type, fields };
}
