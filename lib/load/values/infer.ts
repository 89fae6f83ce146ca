import type { Spelling } from "../../delta/engine/convert-text.ts";
import { toShape, toStrftime } from "../../delta/engine/spark/date-pattern.ts";
import { type DataType, decimal, decimalOf, isNumeric, MAX_DECIMAL_PRECISION } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import type { CsvOptions, RawFile, ReadOptions } from "../reading/format.ts";
import { ColumnProfile, NEUTRAL_GROUPING, type Sighting } from "./profile.ts";

export function profileMaker({ dateFormat, timestampFormat }: CsvOptions = {}): () => ColumnProfile {
  const shape = (pattern: string | undefined): RegExp | undefined =>
    pattern ? new RegExp(`^(?:${toShape(pattern).replace("(?i)", "")})$`, "i") : undefined;
  const formats = { date: shape(dateFormat), timestamp: shape(timestampFormat) };
  return () => new ColumnProfile(formats);
}

export interface Reading {
  readonly type: DataType;
  readonly spelling: Spelling;
}

/** Decides, from all of one file's columns, what each one's text means. It never guesses between two meanings. */
export class Inference {
  readonly #csv: CsvOptions;
  readonly #all: readonly ColumnProfile[];

  constructor(
    private readonly file: Pick<RawFile, "profiles" | "delimiter" | "thorough">,
    private readonly options: ReadOptions,
  ) {
    this.#csv = options.csv ?? {};
    this.#all = [...file.profiles.values()];
  }

  /** `known` is the column's type, if it has one already. */
  read(column: string, profile: ColumnProfile, known: DataType | undefined, declared: boolean): Reading {
    const type = known ?? this.#typeOf(column, profile);
    const { dateFormat, timestampFormat } = this.#csv;
    // Where a sample misleads, the file is read again. Where every value was seen, a refusal is final.
    const plainOnly = profile.plain && (!this.file.thorough || isPlainly(type, profile));
    if (isNumeric(type)) {
      const decimalComma = this.#separator(column, profile) === "comma";
      // A sample that shows no separator cannot say what a later "1,234" means.
      const settled =
        this.file.thorough ||
        this.#csv.decimalSeparator ||
        profile.point.alone + profile.comma.alone > 0 ||
        profile.twoWayNumber;
      const thousands = this.#csv.thousandsSeparator ?? (settled ? (decimalComma ? "." : ",") : "") + NEUTRAL_GROUPING;
      return {
        type,
        spelling: { plainOnly: plainOnly && !decimalComma, decimalComma, thousands, leadingZeros: declared },
      };
    }
    if (!/^(date|timestamp)/.test(String(type))) return { type, spelling: { plainOnly } };
    const timeZone = this.options.timeZone ?? "UTC";
    const spelling: Spelling = {
      plainOnly: plainOnly && timeZone === "UTC" && profile.times > 0 === (type !== "date"),
      dateOrder: this.#dateOrder(column, profile),
      dateFormat: dateFormat && toStrftime(dateFormat),
      timestampFormat: timestampFormat && toStrftime(timestampFormat),
      timeZone,
    };
    return { type, spelling };
  }

  #typeOf(column: string, profile: ColumnProfile): DataType {
    const { count, specials } = profile;
    if (count === 0) return "string";
    if (profile.dates === count) return profile.times > 0 ? "timestamp" : "date";
    if (profile.quoted) return "string";
    if (profile.booleans === count) return "boolean";
    if (specials === count || !isAllNumbers(profile)) return "string";
    const separator = this.#separator(column, profile);
    const numbers = profile[separator];
    if (numbers.fits + specials < count || numbers.codeLike) return "string";
    // Between commas, "10,20" is as likely a list as a number.
    if (separator === "comma" && this.file.delimiter === "," && !this.#csv.decimalSeparator && profile.firstNumber) {
      throw ambiguous(
        column,
        profile.firstNumber,
        "may be a number or a list",
        `Set csv.decimalSeparator to ",", or columns.${column} to string`,
      );
    }
    if (!numbers.fractional && specials === 0) return numbers.pastLong ? "string" : "long";
    if (!numbers.pastDouble) return "double";
    const fits = specials === 0 && numbers.wholeDigits + numbers.scale <= MAX_DECIMAL_PRECISION;
    return fits ? decimal(MAX_DECIMAL_PRECISION, numbers.scale) : "string";
  }

  #separator(column: string, profile: ColumnProfile): "point" | "comma" {
    const { decimalSeparator, thousandsSeparator } = this.#csv;
    const shown = separatorShownBy([profile]);
    // JSON's own numbers have a point whatever the settings say.
    if (this.file.delimiter === undefined && !profile.quoted) return "point";
    if (decimalSeparator || thousandsSeparator === ".") return decimalSeparator === "." ? "point" : "comma";
    if (thousandsSeparator === ",") return "point";
    const { twoWayNumber } = profile;
    const settled =
      shown ?? (profile.point.alone > 0 || !twoWayNumber ? "point" : separatorShownBy(this.#all.filter(isAllNumbers)));
    if (settled || !twoWayNumber) return settled ?? "point";
    if (!twoWayNumber.text.includes(",") && this.file.delimiter !== ";") return "point";
    throw ambiguous(
      column,
      twoWayNumber,
      "may have a decimal or a thousands separator",
      'Set csv.decimalSeparator to "." or ","',
    );
  }

  #dateOrder(column: string, profile: ColumnProfile): Spelling["dateOrder"] {
    const format = this.#csv.dateFormat ?? this.#csv.timestampFormat;
    const remedy = "Set csv.dateFormat, such as dd/MM/yyyy or MM/dd/yyyy";
    if (profile.shortYear)
      throw ambiguous(column, profile.shortYear, "has a two-digit year", remedy.replaceAll("yyyy", "yy"));
    if (format && !/^y/.test(format)) return format.indexOf("d") < format.indexOf("M") ? "day" : "month";
    const { dayFirst, monthFirst, twoWayDate } = profile;
    if (dayFirst && monthFirst)
      throw ambiguous(column, monthFirst, `has the month first, but "${dayFirst.text}" has the day first`, remedy);
    const shown = orderShownBy([profile]) ?? orderShownBy(this.#all.filter(({ dates, count }) => dates === count));
    if (!shown && twoWayDate) throw ambiguous(column, twoWayDate, "may have the day or the month first", remedy);
    // With no order shown, only dates such as 05/05/2026 were seen, and a sample cannot speak for the rest.
    return shown ?? (this.file.thorough ? "day" : undefined);
  }
}

/** Whether values that are each in some type's commonest form are all in this type's. */
function isPlainly(type: DataType, { count, point, booleans, dates, times }: ColumnProfile): boolean {
  if (type === "boolean") return booleans === count;
  if (type === "date" || type === "timestamp") return dates === count && times === (type === "date" ? 0 : count);
  if (type === "double") return point.fits === count && point.wholeDigits + point.scale <= 13;
  return isNumeric(type) && type !== "float" && point.fits === count && point.scale <= (decimalOf(type)?.scale ?? 0);
}

function isAllNumbers({ point, comma, specials, count }: ColumnProfile): boolean {
  return Math.max(point.fits, comma.fits) + specials === count;
}

function separatorShownBy(profiles: readonly ColumnProfile[]): "point" | "comma" | undefined {
  const [point, comma] = [profiles.some((each) => each.point.alone > 0), profiles.some((each) => each.comma.alone > 0)];
  return point === comma ? undefined : point ? "point" : "comma";
}

function orderShownBy(profiles: readonly ColumnProfile[]): Spelling["dateOrder"] {
  const [day, month] = [profiles.some((each) => each.dayFirst), profiles.some((each) => each.monthFirst)];
  return day === month ? undefined : day ? "day" : "month";
}

function ambiguous(column: string, { line, text }: Sighting, doubt: string, remedy: string): AlluviumError {
  return new AlluviumError("BAD_VALUE", `In line ${line}, column ${column}: "${text}" ${doubt}. ${remedy}.`);
}
