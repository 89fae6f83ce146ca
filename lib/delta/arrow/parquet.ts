import { buffer } from "node:stream/consumers";
import { type RecordBatch, type Schema, Table, tableFromIPC, tableToIPC } from "apache-arrow";
import * as wasm from "parquet-wasm";

const BATCH_ROWS = 65_536;

export interface EncodeOptions {
  /** Off for bytes that only cross to the engine. */
  readonly compress: boolean;
}

function writerProperties({ compress }: EncodeOptions): wasm.WriterProperties {
  return new wasm.WriterPropertiesBuilder()
    .setWriterVersion(wasm.WriterVersion.V1)
    .setCompression(compress ? wasm.Compression.SNAPPY : wasm.Compression.UNCOMPRESSED)
    .setDictionaryEnabled(compress)
    .setStatisticsEnabled(compress ? wasm.EnabledStatistics.Chunk : wasm.EnabledStatistics.None)
    .setMaxRowGroupSize(BATCH_ROWS)
    .build();
}

function wasmTable(batches: readonly RecordBatch[]): wasm.Table {
  return wasm.Table.fromIPCStream(tableToIPC(new Table(batches), "stream"));
}

export function encodeParquet(batches: readonly RecordBatch[], options: EncodeOptions): Uint8Array {
  return wasm.writeParquet(wasmTable(batches), writerProperties(options));
}

/** Takes each batch only when the last has been encoded, so that they are never all in memory. */
export async function encodeParquetLazily(batches: Iterator<RecordBatch>, options: EncodeOptions): Promise<Uint8Array> {
  let failure: { error: unknown } | undefined;
  const source = new ReadableStream<wasm.RecordBatch>({
    pull(controller) {
      try {
        const next = batches.next();
        if (next.done) return controller.close();
        const table = wasmTable([next.value]);
        for (const batch of table.recordBatches()) controller.enqueue(batch);
        table.free();
      } catch (error) {
        // The encoder would keep only the text of an error that the stream gave it.
        failure = { error };
        controller.close();
      }
    },
  });
  try {
    const bytes = await buffer(await wasm.transformParquetStream(source, writerProperties(options)));
    if (!failure) return bytes;
  } catch (error) {
    failure ??= { error };
  }
  throw failure.error;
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
