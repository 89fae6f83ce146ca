import { AlluviumError, type ErrorCode } from "../../errors.ts";
import { type DataType, decimalOf } from "../protocol/types.ts";

/** Marks an error raised on purpose inside a query, so that it reaches the caller under its own code. */
export const RAISED = "alluvium-raised:";

export function identifier(name: string): string {
  if (name.includes("\0")) throw new AlluviumError("INVALID_SCHEMA", "A name holds a NUL character. Rename it.");
  return `"${name.replaceAll('"', '""')}"`;
}

export function text(value: string): string {
  const quoted = `'${value.replaceAll("'", "''")}'`;
  return value.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted;
}

/** An expression that fails the query with `code`. `message` is SQL for a string. */
export function raise(code: ErrorCode, message: string): string {
  return `error(concat(${text(`${RAISED}${code}:`)}, ${message}))`;
}

const ENGINE_TYPES: Readonly<Record<string, string>> = {
  string: "VARCHAR",
  long: "BIGINT",
  integer: "INTEGER",
  short: "SMALLINT",
  byte: "TINYINT",
  float: "FLOAT",
  double: "DOUBLE",
  boolean: "BOOLEAN",
  binary: "BLOB",
  date: "DATE",
  timestamp: "TIMESTAMPTZ",
  timestamp_ntz: "TIMESTAMP",
  variant: "VARIANT",
  // The engine has no column type that holds only nulls.
  void: "INTEGER",
};

export function engineType(type: DataType): string {
  if (typeof type === "string") return decimalOf(type) ? type.toUpperCase() : (ENGINE_TYPES[type] as string);
  if (type.type === "array") return `${engineType(type.elementType)}[]`;
  if (type.type === "map") return `MAP(${engineType(type.keyType)}, ${engineType(type.valueType)})`;
  if (type.fields.length === 0) {
    throw new AlluviumError("UNSUPPORTED", "A column is a struct with no fields. Drop it, or give it a field.");
  }
  return `STRUCT(${type.fields.map((each) => `${identifier(each.name)} ${engineType(each.type)}`).join(", ")})`;
}

/** The engine would otherwise expand these characters in a file's name. */
export function escapeGlob(path: string): string {
  return path.replace(/[[*?]/g, "[$&]");
}
