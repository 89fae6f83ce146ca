import type { Row, TextRecord } from "../../reading/file-profile.ts";
import type { Piece, ReadOptions } from "../../reading/format.ts";
import { jsonText, kindOf, parseJson } from "../../reading/json-value.ts";
import { BadRow, excerpt } from "../../report/rejection.ts";
import type { TextFile } from "../../unpack/text-file.ts";
import { InnerArray } from "./inner-array.ts";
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
  { piece, unwrap, path }: { readonly piece?: Piece; readonly unwrap?: Unwrap; readonly path?: string },
  extent: "all" | "sample",
): AsyncGenerator<TextRecord[]> {
  const recordsOf = (texts: readonly JsonText[]): TextRecord[] =>
    texts.flatMap((found) => {
      const contents = [rowsOf(found.text, unwrap) ?? []].flat();
      // The text of a record with many rows would be kept once for each.
      const textOf = (row: Row | BadRow): string =>
        contents.length === 1 || row instanceof BadRow
          ? found.text
          : jsonText(Object.fromEntries(row.names.map((name, at) => [name, row.values[at]])));
      return contents.map((content) => ({ line: found.line, text: textOf(content), content }));
    });
  const inner = path === undefined ? undefined : new InnerArray(path);
  const splitter = new JsonSplitter(framing, piece?.from ?? 0);
  for await (const chunk of extent === "all" ? text.chunks() : [text.head])
    yield recordsOf(splitter.push(inner ? inner.push(chunk) : chunk));
  if (extent === "sample" && !text.isAllHead) return;
  inner?.end();
  yield recordsOf(splitter.end());
}

/** Undefined for a record that a preset skips. */
function rowsOf(text: string, unwrap: Unwrap | undefined): ReturnType<Unwrap> {
  const record = parseJson(text);
  if (record instanceof BadRow) return record;
  if (unwrap) return unwrap(record);
  if (kindOf(record) === "object") return rowOf(record as Record<string, unknown>, text);
  return new BadRow(`${excerpt(text.trim())} is not a JSON object. Give one object for each row.`);
}

/** JavaScript lists keys such as `2025` first, so their places are looked up in the text. */
function rowOf(record: Record<string, unknown>, text: string): Row {
  const keys = Object.keys(record);
  if (!/^\d+$/.test(keys[0] ?? "")) return { names: keys, values: Object.values(record) };
  const written = new Set<string>();
  let depth = 0;
  for (const [token, name, colon] of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g)) {
    if (name === undefined) depth += token === "{" ? 1 : -1;
    else if (colon && depth === 1) written.add(JSON.parse(name));
  }
  const names = [...written].filter((name) => Object.hasOwn(record, name));
  return names.length === keys.length
    ? { names, values: names.map((name) => record[name]) }
    : { names: keys, values: Object.values(record) };
}
