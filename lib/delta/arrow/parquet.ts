import { buffer } from "node:stream/consumers";
import { type RecordBatch, Table, tableFromIPC, tableToIPC } from "apache-arrow";
import * as wasm from "parquet-wasm";
import { GREGORIAN_MARK } from "../../parquet/calendar.ts";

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
    .setKeyValueMetadata(new Map([[GREGORIAN_MARK.key, GREGORIAN_MARK.value]]))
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

/**
 * Each row group as a file with the plainest codec and encodings. Only the synchronous reader is used. Given a damaged
 * page, the asynchronous one stops the process with a trap that no caller can catch.
 */
export async function* plainRowGroups(bytes: Uint8Array): AsyncGenerator<Uint8Array> {
  const file = await wasm.ParquetFile.fromFile(new Blob([bytes as Uint8Array<ArrayBuffer>]));
  const groups = file.metadata().numRowGroups();
  file.free();
  for (let group = 0; group < groups; group++) {
    const rows = wasm.readParquet(bytes, { batchSize: BATCH_ROWS, rowGroups: [group] });
    yield wasm.writeParquet(rows, writerProperties({ compress: true }));
  }
}
