/** A Delta schema as Iceberg writes it. Column mapping's ids are the field ids. */

import { fieldId, nestedId, partsOf } from "../protocol/column-mapping.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { type DataType, isStruct, type StructField } from "../protocol/types.ts";

const RENAMED: Readonly<Record<string, string>> = {
  byte: "int",
  short: "int",
  integer: "int",
  timestamp: "timestamptz",
  timestamp_ntz: "timestamp",
};

export function idOf(field: StructField): number {
  return fieldId(field, "id") as number;
}

export function icebergFields(fields: readonly StructField[]): object[] {
  return fields.map((field) => ({
    id: idOf(field),
    name: field.name,
    required: !field.nullable,
    type: icebergType(field, field.type, []),
    ...(typeof field.metadata.comment === "string" && { doc: field.metadata.comment }),
  }));
}

/** `path` leads from `field` to `type` through arrays and maps. */
function icebergType(field: StructField, type: DataType, path: readonly string[]): unknown {
  if (typeof type === "string") return RENAMED[type] ?? type;
  if (isStruct(type)) return { type: "struct", fields: icebergFields(type.fields) };
  const parts = partsOf(type).flatMap(([word, part]) => [
    [`${word}-id`, nestedId(field, [...path, word])],
    [word, icebergType(field, part, [...path, word])],
  ]);
  return type.type === "array"
    ? { type: "list", ...Object.fromEntries(parts), "element-required": !type.containsNull }
    : { type: "map", ...Object.fromEntries(parts), "value-required": !type.valueContainsNull };
}

/** By this, readers find the columns of a file that was written before the table had ids. */
export function nameMapping(definition: TableDefinition, fields = definition.schema.fields): object[] {
  const inside = (field: StructField, type: DataType, path: readonly string[]): object => {
    const parts = partsOf(type).map(([word, part]) => ({
      "field-id": nestedId(field, [...path, word]),
      names: [word],
      ...inside(field, part, [...path, word]),
    }));
    return typeof type === "string" ? {} : { fields: isStruct(type) ? nameMapping(definition, type.fields) : parts };
  };
  return fields.map((field) => ({
    "field-id": idOf(field),
    names: [definition.physicalName(field)],
    ...inside(field, field.type, []),
  }));
}
