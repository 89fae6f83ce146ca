import type { Format } from "../../reading/format.ts";
import { textReader } from "../../reading/text-reader.ts";
import { canCutBytes, headOf, openText } from "../../unpack/text-file.ts";
import { framingOf, jsonRecords } from "./records.ts";
import { jsonScan } from "./scan.ts";

/** `expectsLines` is for a file that says it is JSON Lines, in which a broken first line is a bad row. */
function jsonFormat(expectsLines: boolean): Format {
  return {
    async open(engine, path, options) {
      const { piece, csv, json, unwrapper } = options;
      const text = await openText(engine, path, csv.encoding, piece?.from);
      const framing = json?.records ? "array" : piece ? "lines" : framingOf(text.head, expectsLines);
      const isScannable = framing === "lines" && !unwrapper && !csv.nullValues?.length && !csv.formulaGuard;
      return textReader(engine, options, async (table) => ({
        text,
        records: (extent) =>
          jsonRecords(text, framing, { piece, unwrap: unwrapper?.(table), path: json?.records }, extent),
        scan: (typing, width) => (isScannable ? jsonScan(engine, typing, options.grammar.options, width) : undefined),
      }));
    },

    async cutting(first, { csv, json }) {
      const isLines =
        !json?.records &&
        canCutBytes(first, csv.encoding, []) &&
        framingOf(headOf(first, csv.encoding), expectsLines) === "lines";
      return isLines ? { at: "rows" } : undefined;
    },
  };
}

export const json = jsonFormat(false);
export const jsonLines = jsonFormat(true);
