import * as arrow from "apache-arrow";
import { AlluviumError } from "../../errors.ts";

const { DataType, TimeUnit } = arrow;
const DAY_MS = 86_400_000;

/** The same values in units that Parquet has. Its writer would store the others as bare integers. */
export function storable(batch: arrow.RecordBatch): arrow.RecordBatch {
  const data = convert(batch.data, "") as arrow.Data<arrow.Struct>;
  return data === batch.data ? batch : new arrow.RecordBatch(new arrow.Schema(data.type.children), data);
}

function convert(data: arrow.Data, column: string): arrow.Data {
  const { type, values } = data;
  const as = (other: arrow.DataType, converted: unknown, children = data.children): arrow.Data =>
    new arrow.Data(
      other,
      data.offset,
      data.length,
      data.nullCount,
      [data.valueOffsets, converted, data.nullBitmap] as never,
      children,
    );
  if (DataType.isTimestamp(type) && type.unit === TimeUnit.SECOND) {
    return as(
      new arrow.TimestampMillisecond(type.timezone),
      values.map((seconds: bigint) => seconds * 1000n),
    );
  }
  if (DataType.isTime(type) && type.unit === TimeUnit.SECOND) {
    return as(
      new arrow.TimeMillisecond(),
      values.map((seconds: number) => seconds * 1000),
    );
  }
  if (DataType.isDate(type) && type.unit === arrow.DateUnit.MILLISECOND) {
    return as(
      new arrow.DateDay(),
      Int32Array.from(values, (ms: bigint) => Math.floor(Number(ms) / DAY_MS)),
    );
  }
  const encoded = data.dictionary?.data[0];
  if (DataType.isDuration(type) || DataType.isUnion(type) || (encoded && convert(encoded, column) !== encoded)) {
    throw new AlluviumError("UNSUPPORTED", `Column ${column} is ${type}, which Delta has no type for. Cast it first.`);
  }
  const fields = (type.children ?? []) as arrow.Field[];
  const children = data.children.map((child, at) => convert(child, column || (fields[at] as arrow.Field).name));
  if (children.every((child, at) => child === data.children[at])) return data;
  const retyped = fields.map((field, at) => field.clone({ type: children[at]?.type }));
  return as(withChildren(type, retyped), values, children);
}

function withChildren(type: arrow.DataType, fields: arrow.Field[]): arrow.DataType {
  const [first] = fields as [arrow.Field];
  if (DataType.isStruct(type)) return new arrow.Struct(fields);
  if (DataType.isMap(type)) return new arrow.Map_(first, type.keysSorted);
  return DataType.isFixedSizeList(type) ? new arrow.FixedSizeList(type.listSize, first) : new arrow.List(first);
}
