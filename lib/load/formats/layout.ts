import type { StructType } from "../../delta/protocol/types.ts";
import type { Layout, ReadOptions } from "../reading/format.ts";
import { decoderFor, headOf } from "../unpack/text-file.ts";
import { csvLayoutOf } from "./csv/index.ts";
import { codecOf, formatOf } from "./index.ts";
import { hasOneRecordPerLine } from "./json/index.ts";

/** Encodings whose characters can end in a byte that alone is a digit, or "@" or anything after it. */
const REUSES_ASCII = /^(shift_jis|gbk|gb18030|big5|euc-kr)$/;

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
  if (format === "json" || format === "jsonl") {
    // A first line that is longer than these bytes still shows whether it opens an array.
    const opensArray = /^\s*\[/.test(headOf(first, encoding));
    return !opensArray && hasOneRecordPerLine(head, format) ? { format: "jsonl" } : undefined;
  }
  const layout = head.trim() === "" ? undefined : csvLayoutOf(head, { ...options, format }, wanted);
  // Cuts know wide spaces only in UTF-8, and the parser drops those too before a quote.
  if (layout?.dialect.spaced && (REUSES_ASCII.test(encoding) || encoding === "euc-jp")) return undefined;
  const isOneByte = (mark: string): boolean =>
    Buffer.byteLength(mark) <= 1 && !(REUSES_ASCII.test(encoding) && /[0-9@-\x7f]/.test(mark));
  return layout && [layout.dialect.delimiter, layout.dialect.quote].every(isOneByte) ? layout : undefined;
}
