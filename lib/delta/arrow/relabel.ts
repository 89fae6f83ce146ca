import { Data, DataType, makeData, RecordBatch, type Schema, Struct } from "apache-arrow";

/** The same buffers under `schema`. A Parquet file names list elements and marks nullability as its writer likes. */
export function relabel(batch: RecordBatch, schema: Schema): RecordBatch {
  return new RecordBatch(schema, retype(batch.data, new Struct(schema.fields)) as Data<Struct>);
}

function retype(data: Data, type: DataType): Data {
  if (DataType.isNull(type)) return makeData({ type, length: data.length });
  const children = data.children.map((child, at) => retype(child, type.children[at]?.type));
  return new Data(type, data.offset, data.length, data.nullCount, data.buffers, children);
}
