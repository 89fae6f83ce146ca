/** Delta's types, in the shape of § Schema Serialization Format. */

export type DecimalType = `decimal(${number},${number})`;

export type PrimitiveType =
  | "string"
  | "long"
  | "integer"
  | "short"
  | "byte"
  | "float"
  | "double"
  | "boolean"
  | "binary"
  | "date"
  | "timestamp"
  | "timestamp_ntz"
  | "variant"
  | "void"
  | DecimalType;

export interface StructField {
  readonly name: string;
  readonly type: DataType;
  readonly nullable: boolean;
  /** Integers past 2^53 are bigints. */
  readonly metadata: Readonly<Record<string, unknown>>;
}

export interface StructType {
  readonly type: "struct";
  readonly fields: readonly StructField[];
}

export interface ArrayType {
  readonly type: "array";
  readonly elementType: DataType;
  readonly containsNull: boolean;
}

export interface MapType {
  readonly type: "map";
  readonly keyType: DataType;
  readonly valueType: DataType;
  readonly valueContainsNull: boolean;
}

export type DataType = PrimitiveType | StructType | ArrayType | MapType;

export interface Decimal {
  readonly precision: number;
  readonly scale: number;
}

export const MAX_DECIMAL_PRECISION = 38;

/** From narrowest to widest. */
export const INTEGER_TYPES = ["byte", "short", "integer", "long"] as const;
export type IntegerType = (typeof INTEGER_TYPES)[number];

export function struct(fields: readonly StructField[]): StructType {
  return { type: "struct", fields };
}

export function field(name: string, type: DataType, nullable = true): StructField {
  return { name, type, nullable, metadata: {} };
}

export function decimal(precision: number, scale: number): DecimalType {
  return `decimal(${precision},${scale})`;
}

export function decimalOf(type: DataType): Decimal | undefined {
  const match = typeof type === "string" ? /^decimal\((\d+),(\d+)\)$/.exec(type) : null;
  return match ? { precision: Number(match[1]), scale: Number(match[2]) } : undefined;
}

export function isInteger(type: DataType): type is IntegerType {
  return INTEGER_TYPES.includes(type as IntegerType);
}

export function isFloating(type: DataType): type is "float" | "double" {
  return type === "float" || type === "double";
}

export function isNumeric(type: DataType): boolean {
  return isInteger(type) || isFloating(type) || decimalOf(type) !== undefined;
}

export function isStruct(type: DataType): type is StructType {
  return typeof type !== "string" && type.type === "struct";
}

/** Names in Delta match ignoring case. */
export function sameName(left: string, right: string): boolean {
  return left === right || left.toLowerCase() === right.toLowerCase();
}

export function findField(type: StructType, name: string): StructField | undefined {
  return type.fields.find((each) => each.name === name) ?? type.fields.find((each) => sameName(each.name, name));
}

const SQL_NAMES: Readonly<Record<string, string>> = {
  long: "bigint",
  integer: "int",
  short: "smallint",
  byte: "tinyint",
};

/** A type as Spark SQL spells it. */
export function typeName(type: DataType): string {
  if (typeof type === "string") return SQL_NAMES[type] ?? type;
  if (type.type === "array") return `array<${typeName(type.elementType)}>`;
  if (type.type === "map") return `map<${typeName(type.keyType)},${typeName(type.valueType)}>`;
  return `struct<${type.fields.map((each) => `${quoteName(each.name)}:${typeName(each.type)}`).join(",")}>`;
}

/** A name as Spark SQL needs it written. */
export function quoteName(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;
}

/** Equal but for nullability and metadata. */
export function sameType(left: DataType, right: DataType): boolean {
  return left === right || typeName(left) === typeName(right);
}
