import { OTHER_NEGATIVE, TIME_PART } from "../../delta/engine/convert-text.ts";
import { parseDatetime } from "../../delta/expression/datetime-text.ts";

/** Marks that group thousands under either decimal separator. */
export const NEUTRAL_GROUPING = " '\u00a0\u202f\u2019";

function numberPattern(point: string, group: string): RegExp {
  const whole = `[1-9]\\d{0,2}(?:[${group}${NEUTRAL_GROUPING}]\\d{3})+|\\d*`;
  return new RegExp(`^([+-]?)(?=[${point}]?\\d)(${whole})(?:[${point}](\\d+))?(?:[eE]([+-]?\\d{1,3}))?$`);
}

const NUMBERS = { point: numberPattern(".", ","), comma: numberPattern(",", ".") };
const NEGATIVE = new RegExp(OTHER_NEGATIVE);
const PLAIN_WHOLE = /^(?:0|-?[1-9]\d{0,14})$/;
/** A day that every month has, and perhaps a time. */
const PLAIN_DAY =
  /^[1-9]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])([T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?Z?)?$/;
const PLAIN =
  /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:Z|[+-]\d\d(?::\d\d)?)?)?)$/;
const MAY_BE_DATE = /^(?:\d+[/.-]\d+[/.-]|(?:\d\d?[ /-])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))/i;
const TIME = new RegExp(TIME_PART.replace("(?i)", ""), "i");
const MONTH =
  "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
const NAMED_DATE = new RegExp(`^(?:\\d\\d?([ /-])${MONTH}\\1\\d{4}|${MONTH} \\d\\d?,? \\d{4})$`, "i");

export interface Sighting {
  readonly text: string;
  readonly line: number;
}

/** What was seen at one place in a file's rows, as plain data. Members of a CSV row are in the order of its cells. */
export interface Survey {
  readonly kinds?: readonly ("scalar" | "object" | "array")[];
  readonly profile?: object;
  readonly members?: readonly (readonly [name: string, seen: Survey])[];
  readonly inner?: Survey;
}

/** What a column's numbers would need, if they were read with one decimal separator. */
export class NumberReading {
  /** Values that it can read, and those among them that the other separator cannot. */
  fits = 0;
  alone = 0;
  /** A value that reads as a number but is more likely a code, such as 02134, +4930 or 12E3. */
  codeLike = false;
  fractional = false;
  pastLong = false;
  pastDouble = false;
  wholeDigits = 0;
  scale = 0;

  absorb(other: NumberReading): void {
    for (const name of ["fits", "alone"] as const) this[name] += other[name];
    for (const name of ["codeLike", "fractional", "pastLong", "pastDouble"] as const) this[name] ||= other[name];
    for (const name of ["wholeDigits", "scale"] as const) this[name] = Math.max(this[name], other[name]);
  }

  add([, sign, grouped = "", fraction = "", exponent]: RegExpExecArray, alone: boolean): void {
    const whole = grouped.replace(/\D/g, "");
    const shift = Number(exponent ?? 0);
    this.fits++;
    if (alone) this.alone++;
    this.codeLike ||=
      /^0\d/.test(whole) || (fraction === "" && (exponent === undefined ? sign === "+" : /^\d/.test(exponent)));
    this.fractional ||= fraction !== "" || exponent !== undefined;
    this.wholeDigits = Math.max(this.wholeDigits, whole.length + shift);
    this.scale = Math.max(this.scale, fraction.length - shift);
    if (whole.length + fraction.length <= 15 && Math.abs(shift) < 290) return;
    this.pastLong ||= whole !== "" && BigInt.asIntN(64, BigInt(sign + whole)) !== BigInt(sign + whole);
    const digits = significant(whole + fraction);
    const value = Number(`${whole || 0}.${fraction}e${shift}`);
    const printed = [value.toExponential(), value.toExponential(Math.min(Math.max(digits.length - 1, 0), 100))];
    this.pastDouble ||= !printed.some((each) => significant(each.replace(/e.*|\./g, "")) === digits);
  }
}

function significant(digits: string): string {
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}

const SIGHTINGS = ["twoWayNumber", "firstNumber", "dayFirst", "monthFirst", "twoWayDate", "shortYear"] as const;

/** Longer text is no number, date or truth value. */
const LONGEST_VALUE = 400;

/** What one column's text could mean. */
export class ColumnProfile {
  /** Values that are not blank. */
  count = 0;
  /** Whether every value is in the commonest form of some type. */
  plain = true;
  /** Whether JSON gave a value in quotes, which makes it no number. */
  quoted = false;
  booleans = 0;
  /** NaN and infinities. */
  specials = 0;
  readonly point = new NumberReading();
  readonly comma = new NumberReading();
  /** A number whose value hangs on the decimal separator. */
  twoWayNumber?: Sighting;
  firstNumber?: Sighting;
  dates = 0;
  /** Those of the dates that have a time of day. */
  times = 0;
  dayFirst?: Sighting;
  monthFirst?: Sighting;
  /** A date whose value hangs on the order of day and month. */
  twoWayDate?: Sighting;
  shortYear?: Sighting;

  /** `formats` are the shapes of dates and times that the settings name. */
  constructor(private readonly formats: { readonly date?: RegExp; readonly timestamp?: RegExp } = {}) {}

  /** Adds another profile, which may have been through JSON. */
  absorb(seen: object): void {
    const other = seen as ColumnProfile;
    for (const name of ["count", "booleans", "specials", "dates", "times"] as const) this[name] += other[name];
    for (const name of SIGHTINGS) this[name] ??= other[name];
    this.plain &&= other.plain;
    this.quoted ||= other.quoted;
    this.point.absorb(other.point);
    this.comma.absorb(other.comma);
  }

  /** `unquoted` is for a JSON number, whose point is never in doubt. */
  add(written: string, line: number, unquoted = false): void {
    if (PLAIN_WHOLE.test(written) && !this.formats.date && !this.formats.timestamp) {
      this.count++;
      for (const reading of [this.point, this.comma]) {
        reading.fits++;
        reading.wholeDigits = Math.max(reading.wholeDigits, written.length);
      }
      return;
    }
    const day = this.formats.date || this.formats.timestamp ? null : PLAIN_DAY.exec(written);
    if (day) {
      this.count++;
      this.dates++;
      if (day[1]) this.times++;
      return;
    }
    this.plain &&= PLAIN.test(written);
    const text = written.trim();
    if (text === "") return;
    this.count++;
    if (text.length > LONGEST_VALUE) return;
    if (/^(?:true|false)$/i.test(text)) this.booleans++;
    else if (/^(?:NaN|[+-]?(?:Infinity|[Ii]nf)|nan)$/.test(text)) this.specials++;
    else if (/\d/.test(text)) {
      this.#addNumber({ text, line }, unquoted);
      if (!unquoted && (this.formats.date || this.formats.timestamp || MAY_BE_DATE.test(text)))
        this.#addDate({ text, line });
    }
  }

  #addNumber(seen: Sighting, unquoted: boolean): void {
    const text = seen.text.replace(NEGATIVE, "-$1$2$3");
    const [point, comma] = [NUMBERS.point.exec(text), unquoted ? null : NUMBERS.comma.exec(text)];
    if (point) this.point.add(point, !comma);
    if (comma) this.comma.add(comma, !point);
    if (point && comma && /[.,]/.test(seen.text)) this.twoWayNumber ??= seen;
    if (comma && !point) this.firstNumber ??= seen;
  }

  #addDate(seen: Sighting): void {
    const formatted = this.formats.timestamp?.test(seen.text) ?? false;
    const time = formatted ? null : TIME.exec(seen.text);
    const day = time ? seen.text.slice(0, time.index) : seen.text;
    const [hour, half] = [Number(time?.[1]), time?.[5]];
    if (time && (half ? hour < 1 || hour > 12 : hour > 23)) return;
    if (!formatted && !this.formats.date?.test(day) && !this.#isDay(day, seen)) return;
    this.dates++;
    if (formatted || time) this.times++;
  }

  #isDay(day: string, seen: Sighting): boolean {
    const [, a = "", mark, b, c = ""] = /^(\d{4}|\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d?)$/.exec(day) ?? [];
    if (!mark) return NAMED_DATE.test(day) && new Date(`${day} UTC`).getUTCDate() === Number(/\d+/.exec(day)?.[0]);
    const real = (year: string, month?: string, date?: string): boolean =>
      parseDatetime(`${year}-${month}-${date}`) !== undefined;
    if (a.length === 4) return real(a, b, c);
    const short = mark === "/" && c.length === 2;
    const year = short ? `20${c}` : c;
    const [dayFirst, monthFirst] = [real(year, b, a), real(year, a, b)];
    if (short && (dayFirst || monthFirst)) this.shortYear ??= seen;
    else if (dayFirst && monthFirst) this.twoWayDate ??= Number(a) === Number(b) ? undefined : seen;
    else if (dayFirst) this.dayFirst ??= seen;
    else if (monthFirst) this.monthFirst ??= seen;
    return dayFirst || monthFirst;
  }
}

/** Whether a cell is a number or a date, which a header's cells seldom are. */
export function looksLikeValue(cell: string): boolean {
  const profile = new ColumnProfile();
  profile.add(cell, 0);
  return profile.point.fits + profile.comma.fits + profile.dates > 0;
}
