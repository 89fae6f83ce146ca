import { type DataType, decimalOf } from "../protocol/types.ts";

/** Up to this many digits, a number is the same as a decimal and as a double. */
export const DOUBLE_DIGITS = 15;

/**
 * Whether a string constant is compared as the decimal `type`. Spark compares the two as doubles, so a long decimal that was
 * read as a string would also match its neighbours.
 */
export function isComparedAsDecimal(text: string, type: DataType): boolean {
  const [, whole, fraction = ""] = /^-?(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  const { precision = 0, scale = 0 } = decimalOf(type) ?? {};
  const fits = whole !== undefined && whole.replace(/^0+/, "").length <= precision - scale && fraction.length <= scale;
  return precision > DOUBLE_DIGITS && fits;
}
