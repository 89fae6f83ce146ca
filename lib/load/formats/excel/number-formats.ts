/** A workbook stores dates, times and padded codes as numbers. Only a cell's number format tells them apart. */

import type { ZipEntry } from "../../unpack/zip.ts";
import { parseWhole } from "./xml.ts";

export type NumberFormat =
  | { readonly kind: "number" | "date" | "datetime" | "time" | "elapsed" }
  /** Such as `00000` or `000-00-0000`. */
  | { readonly kind: "code"; readonly mask: string };

const NUMBER: NumberFormat = { kind: "number" };

/** ECMA-376 part 1, § 18.8.30, with the East Asian and Thai ids. The first range that holds an id counts. */
const BUILT_IN = [
  [14, 17, "date"],
  [18, 21, "time"],
  [22, 22, "datetime"],
  [32, 33, "time"],
  [27, 36, "date"],
  [46, 46, "elapsed"],
  [45, 47, "time"],
  [50, 58, "date"],
  [77, 77, "datetime"],
  [79, 79, "elapsed"],
  [75, 80, "time"],
  [71, 81, "date"],
] as const;

/** Quoted and escaped text, padding, and what is in brackets: a colour, a locale, a condition or an elapsed unit. */
const NOT_A_PLACEHOLDER = /"[^"]*"|[\\_*].|\[[^[\]]*\]/g;
const ELAPSED = /^\[(?:h+|m+|s+)\]$/i;

/** One for each style that a cell can name. */
export async function readNumberFormats(styles: ZipEntry): Promise<NumberFormat[]> {
  const custom = new Map<number, NumberFormat>();
  const ids: number[] = [];
  await parseWhole(styles, {
    open(element, { numFmtId = "0", formatCode = "" }, parent) {
      if (element === "numFmt" && parent === "numFmts") custom.set(Number(numFmtId), formatOfCode(formatCode));
      if (element === "xf" && parent === "cellXfs") ids.push(Number(numFmtId));
    },
  });
  return ids.map((id) => custom.get(id) ?? builtIn(id));
}

function builtIn(id: number): NumberFormat {
  const [, , kind] = BUILT_IN.find(([first, last]) => id >= first && id <= last) ?? [];
  return kind ? { kind } : NUMBER;
}

function formatOfCode(code: string): NumberFormat {
  const mask = code.replace(/;@$|[\\"]/g, "");
  if (/^0[0 -]*0$/.test(mask)) return { kind: "code", mask };
  const [positive = ""] = code.replace(NOT_A_PLACEHOLDER, (found) => (ELAPSED.test(found) ? "[h]" : "")).split(";");
  if (positive.includes("[h]")) return { kind: "elapsed" };
  const letters = positive.toLowerCase().replace(/general|am\/pm|a\/p|(?<=s)[.,]0+/g, "");
  if (/[0#?]/.test(letters)) return NUMBER;
  // Beside hours or seconds, `m` and `mm` are minutes.
  if (/[hs]/.test(letters)) return { kind: /[dy]|mmm/.test(letters) ? "datetime" : "time" };
  return /[dmy]/.test(letters) ? { kind: "date" } : NUMBER;
}
