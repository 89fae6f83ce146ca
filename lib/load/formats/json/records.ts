import type { TextRecord } from "../../reading/file-profile.ts";
import type { Piece, ReadOptions } from "../../reading/format.ts";
import { kindOf, parseJson } from "../../reading/json-value.ts";
import { BadRow, excerpt } from "../../report/rejection.ts";
import type { TextFile } from "../../unpack/text-file.ts";
import { type Framing, JsonSplitter, type JsonText } from "./splitter.ts";

type Unwrap = ReturnType<NonNullable<ReadOptions["unwrapper"]>>;

export function framingOf(head: string, expectsLines: boolean): Framing {
  const [first = "", second] = head
    .trimStart()
    .split(/[\r\n]\s*/, 2)
    .map((line) => line.trimEnd());
  // A list among JSON Lines is one bad row, in the first line as in any other.
  if (first.startsWith("[")) return first.endsWith("]") && second?.startsWith("{") ? "lines" : "array";
  if (expectsLines) return first === "{" ? "values" : "lines";
  const isWhole = (line: string): boolean => line.startsWith("{") && line.endsWith("}");
  return first.startsWith("{") && second && !isWhole(first) && !isWhole(second) ? "values" : "lines";
}

export async function* jsonRecords(
  text: TextFile,
  framing: Framing,
  { piece, unwrap }: { readonly piece?: Piece; readonly unwrap?: Unwrap },
  extent: "all" | "sample",
): AsyncGenerator<TextRecord[]> {
  const recordsOf = (texts: readonly JsonText[]): TextRecord[] =>
    texts.flatMap((found) => {
      const content = rowOf(found.text, unwrap);
      return content ? { ...found, content } : [];
    });
  const splitter = new JsonSplitter(framing, piece?.from ?? 0);
  for await (const chunk of extent === "all" ? text.chunks() : [text.head]) yield recordsOf(splitter.push(chunk));
  if (extent === "all" || text.isAllHead) yield recordsOf(splitter.end());
}

/** Undefined for a record that a preset skips. */
function rowOf(text: string, unwrap: Unwrap | undefined): TextRecord["content"] | undefined {
  const record = parseJson(text);
  if (record instanceof BadRow) return record;
  if (unwrap) return unwrap(record);
  if (kindOf(record) === "object")
    return { names: Object.keys(record as object), values: Object.values(record as object) };
  return new BadRow(`${excerpt(text.trim())} is not a JSON object. Give one object for each row.`);
}
