import * as arrow from "apache-arrow";
import { type DataType, decimalOf, type StructType } from "../protocol/types.ts";

const PRIMITIVES: Readonly<Record<string, () => arrow.DataType>> = {
  string: () => new arrow.Utf8(),
  long: () => new arrow.Int64(),
  integer: () => new arrow.Int32(),
  short: () => new arrow.Int16(),
  byte: () => new arrow.Int8(),
  float: () => new arrow.Float32(),
  double: () => new arrow.Float64(),
  boolean: () => new arrow.Bool(),
  binary: () => new arrow.Binary(),
  date: () => new arrow.DateDay(),
  timestamp: () => new arrow.TimestampMicrosecond("UTC"),
  timestamp_ntz: () => new arrow.TimestampMicrosecond(),
  // A variant leaves a table as JSON text.
  variant: () => new arrow.Utf8(),
  void: () => new arrow.Null(),
};

export function arrowType(type: DataType): arrow.DataType {
  if (typeof type === "string") {
    const size = decimalOf(type);
    return size ? new arrow.Decimal(size.scale, size.precision, 128) : (PRIMITIVES[type] as () => arrow.DataType)();
  }
  if (type.type === "struct") return new arrow.Struct(arrowSchema(type).fields);
  if (type.type === "array") return new arrow.List(new arrow.Field("element", arrowType(type.elementType), true));
  const entry = new arrow.Struct<{ key: arrow.DataType; value: arrow.DataType }>([
    new arrow.Field("key", arrowType(type.keyType), false),
    new arrow.Field("value", arrowType(type.valueType), true),
  ]);
  return new arrow.Map_(new arrow.Field("key_value", entry, false));
}

/** Arrow's own empty batch lacks the children of nested columns, and cannot be serialised. */
export function emptyBatch(schema: arrow.Schema): arrow.RecordBatch {
  const empty = (type: arrow.DataType): arrow.Data => {
    const children = (type.children ?? []).map((child) => empty(child.type));
    return arrow.makeData({ type, length: 0, valueOffsets: Int32Array.of(0), children, child: children[0] } as never);
  };
  return new arrow.RecordBatch(schema, empty(new arrow.Struct(schema.fields)) as arrow.Data<arrow.Struct>);
}

export function arrowSchema(schema: StructType): arrow.Schema {
  return new arrow.Schema(schema.fields.map(({ name, type }) => new arrow.Field(name, arrowType(type), true)));
}
