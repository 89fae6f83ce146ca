/** The engine passes a JSON fraction through a double. These find the files in which that would change a value. */

import { allFields } from "../../../delta/protocol/schema.ts";
import { type DataType, isNumeric, type StructType } from "../../../delta/protocol/types.ts";
import { nameKey, type RawFile } from "../../reading/format.ts";
import type { ColumnProfile } from "../../values/profile.ts";

/** Whether some number would not come back with the same digits. */
export function losesDigits(lines: Buffer): boolean {
  const text = lines.toString("latin1");
  const isDigit = (at: number): boolean => text.charCodeAt(at) >= 48 && text.charCodeAt(at) <= 57;
  // Only the digits around a point are looked at, which is many times faster than a regular expression over them all.
  for (let point = text.indexOf("."); point >= 0; point = text.indexOf(".", point + 1)) {
    let [start, end] = [point, point + 1];
    while (isDigit(start - 1)) start--;
    while (isDigit(end)) end++;
    const number = end - start > 16 && text.slice(start, end);
    if (number && String(Number(number)) !== number.replace(/\.0$/, "")) return true;
  }
  return /[eE](?:-\d{3}|(?<=\d{16}.)[+-]?\d+)[,}\]\s]/.test(text);
}

/** A key that holds scalars, or lists of them. */
export interface Leaf {
  readonly name: string;
  readonly profile: ColumnProfile;
  /** Its type in the table. */
  readonly known?: DataType;
}

export function leavesOf({ schema, profiles }: Pick<RawFile, "schema" | "profiles">, wanted: StructType): Leaf[] {
  const keyOf = (path: readonly string[]): string => path.map(nameKey).join("\0");
  const known = new Map([...allFields(wanted)].map(({ path, field }) => [keyOf(path), field.type]));
  return [...allFields(schema)].flatMap(({ field, path }) => {
    const profile = profiles.get(field);
    return profile ? [{ name: field.name, profile, known: known.get(keyOf(path)) }] : [];
  });
}

function isNumber({ known, profile: { count, quoted, point } }: Leaf): boolean {
  let type = known;
  while (typeof type === "object" && type.type === "array") type = type.elementType;
  return type ? isNumeric(type) : count > 0 && point.fits === count && !quoted && !point.codeLike && !point.pastLong;
}

/** Tells whether lines have, under a key that is stored as text, a value that the engine respells, as 1.10 is 1.1. */
export function respellsText(leaves: readonly Leaf[]): (lines: string) => boolean {
  const keys = leaves.filter((leaf) => !isNumber(leaf)).map(({ name }) => JSON.stringify(name).replace(/\W/g, "\\$&"));
  const kept = String.raw`[\s[\],]|"(?:[^"\\]|\\.)*"(?!\s*:)|null|true|false|(?!-0)-?\d{1,18}(?![\d.eE])`;
  const pattern = new RegExp(String.raw`(?:${keys.join("|")})\s*:(?:${kept})*(?:-?\d+[.eE]|-?\d{19}|-0|\{)`);
  return (lines) => keys.length > 0 && pattern.test(lines);
}
