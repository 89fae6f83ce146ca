import { type RecordBatch, type Schema, Table, tableFromIPC, tableToIPC } from "apache-arrow";
import * as wasm from "parquet-wasm";

const BATCH_ROWS = 65_536;

export interface EncodeOptions {
  /** Off for bytes that only cross to the engine. */
  readonly compress: boolean;
}

export function encodeParquet(batches: readonly RecordBatch[], { compress }: EncodeOptions): Uint8Array {
  const properties = new wasm.WriterPropertiesBuilder()
    .setWriterVersion(wasm.WriterVersion.V1)
    .setCompression(compress ? wasm.Compression.SNAPPY : wasm.Compression.UNCOMPRESSED)
    .setDictionaryEnabled(compress)
    .setStatisticsEnabled(compress ? wasm.EnabledStatistics.Chunk : wasm.EnabledStatistics.None)
    .setMaxRowGroupSize(BATCH_ROWS)
    .build();
  return wasm.writeParquet(wasm.Table.fromIPCStream(tableToIPC(new Table(batches), "stream")), properties);
}

export function decodeParquet(bytes: Uint8Array): RecordBatch[] {
  return tableFromIPC(wasm.readParquet(bytes, { batchSize: BATCH_ROWS }).intoIPCStream()).batches;
}

/** Decodes only the columns that `choose` picks from the file's schema. Nested ones are dotted. */
export async function decodeColumns(bytes: Uint8Array, choose: (schema: Schema) => string[]): Promise<RecordBatch[]> {
  const file = await wasm.ParquetFile.fromFile(new Blob([bytes as Uint8Array<ArrayBuffer>]));
  try {
    const columns = choose(tableFromIPC(file.schema().intoIPCStream()).schema);
    if (columns.length === 0) return [];
    const batches: RecordBatch[] = [];
    // WebAssembly never gives memory back, so it decodes one row group at a time.
    for (let group = 0, count = file.metadata().numRowGroups(); group < count; group++) {
      const table = await file.read({ columns, batchSize: BATCH_ROWS, rowGroups: [group] });
      batches.push(...tableFromIPC(table.intoIPCStream()).batches);
    }
    return batches;
  } finally {
    file.free();
  }
}
