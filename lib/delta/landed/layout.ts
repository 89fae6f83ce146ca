import type { StructType } from "../protocol/types.ts";
import { csvLayoutOf } from "./csv.ts";
import { hasOneRecordPerLine } from "./json.ts";
import { codecOf, formatOf } from "./open.ts";
import { decoderFor, headOf } from "./plain-text.ts";
import type { Layout, ReadOptions } from "./raw-file.ts";

/** What a file's first bytes say about all of its pieces. Undefined for a file that cannot be read in pieces. */
export function layoutOf(name: string, first: Buffer, options: ReadOptions, wanted: StructType): Layout | undefined {
  const start = first.toString("latin1", 0, 256);
  if (codecOf(start)) return undefined;
  const format = formatOf(name, start, options);
  if (format === "parquet") return { format };
  const { encoding } = decoderFor(options.csv?.encoding);
  // In these, the bytes of a line end or a quote can be part of another character.
  if (format === "arrow" || /utf-16|2022/.test(encoding) || first.includes(0)) return undefined;
  const head = headOf(first.subarray(0, first.lastIndexOf("\n") + 1), encoding);
  if (format === "json" || format === "jsonl")
    return hasOneRecordPerLine(head, format) ? { format: "jsonl" } : undefined;
  const layout = head.trim() === "" ? undefined : csvLayoutOf(head, { ...options, format }, wanted);
  const isOneByte = (mark: string): boolean => Buffer.byteLength(mark) <= 1 && (encoding === "utf-8" || mark < "0");
  return layout && [layout.dialect.delimiter, layout.dialect.quote].every(isOneByte) ? layout : undefined;
}
