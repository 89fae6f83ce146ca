/** What a stored cell means. */

import { LosslessNumber } from "lossless-json";
import { excerpt } from "../../report/rejection.ts";
import type { Grammar } from "../../values/grammar.ts";
import { isoText, serialText } from "./dates.ts";
import type { NumberFormat } from "./number-formats.ts";
import type { SharedStrings } from "./shared-strings.ts";
import { cellName, type StoredCell } from "./stored-rows.ts";
import type { Workbook } from "./workbook.ts";
import { damagedWorkbook, unescaped } from "./xml.ts";

const GENERAL: NumberFormat = { kind: "number" };
/** Some writers store an id with more digits than a double holds. */
const LONG_INTEGER = /^-?[1-9]\d{15,18}$/;

const NOT_AVAILABLE = "a cell with the error #N/A loaded as null.";
const PLACEHOLDER =
  "a formula's saved result is 0, in a workbook that asks to be calculated when it is opened. If the 0 is a placeholder, save the workbook from a spreadsheet and land it again.";

export interface Cell {
  /** For the header, for messages, and for telling a title or a total from data. */
  readonly text: string;
  /** As in JSON, so that text is never taken for a number and no setting changes a number. */
  readonly value: string | boolean | LosslessNumber | null;
  /** The value of a padded code in a column of numbers. */
  readonly number?: LosslessNumber;
  readonly remark?: string;
  /** Follows "In row 7, ". */
  readonly fault?: string;
}

export class CellReader {
  /** Dates are passed on as ISO text, which a pattern such as `yyyy-dd-MM` would misread. */
  readonly #misreadsDates: boolean;

  constructor(
    private readonly workbook: Pick<Workbook, "dateSystem" | "needsCalculation">,
    private readonly formats: readonly NumberFormat[],
    private readonly strings: SharedStrings,
    grammar: Grammar,
  ) {
    this.#misreadsDates = ["2001-02-03", "2001-02-03T00:00:00"].some(
      (iso) => grammar.datetime(iso, "day")?.local !== Date.UTC(2001, 1, 3),
    );
  }

  read(cell: StoredCell, row: number): Cell {
    const { content, type } = cell;
    if (content === undefined) {
      const remedy = "Save the workbook from a spreadsheet, which calculates it, or write values in place of formulas.";
      return faulty("=", cell, row, `has a formula with no saved result. ${remedy}`);
    }
    switch (type) {
      case "n":
        return this.#number(content, cell, row);
      case "s":
        return textCell(this.strings.at(Number(content)) ?? refuse(cell, row));
      case "str":
      case "inlineStr":
        return textCell(unescaped(content));
      case "b": {
        const value = /^(?:1|true)$/.test(content) || (/^(?:0|false)$/.test(content) ? false : refuse(cell, row));
        return { text: String(value), value };
      }
      case "d":
        return this.#date(isoText(content, this.formats[cell.style] ?? GENERAL), cell, row);
      case "e":
        if (content === "#N/A") return { text: content, value: null, remark: NOT_AVAILABLE };
        return faulty(content, cell, row, `has the error ${excerpt(content)}. Correct it.`);
      default:
        return refuse(cell, row);
    }
  }

  #number(content: string, cell: StoredCell, row: number): Cell {
    const number = Number(content);
    if (!Number.isFinite(number) || !/\d/.test(content)) return refuse(cell, row);
    const read = this.#formatted(number, content, cell, row);
    return number === 0 && cell.hasFormula && this.workbook.needsCalculation ? { ...read, remark: PLACEHOLDER } : read;
  }

  #formatted(number: number, content: string, cell: StoredCell, row: number): Cell {
    const format = this.formats[cell.style] ?? GENERAL;
    if (format.kind !== "number" && format.kind !== "code") {
      const text = serialText(number, format, this.workbook.dateSystem);
      if (text !== undefined) return this.#date(text, cell, row);
      return faulty(content, cell, row, `is formatted as a date, but ${number} is none. Correct it, or its format.`);
    }
    // Past a bigint, digits with no exponent would make the column text.
    const shortest = Math.abs(number) < 2 ** 63 ? String(number) : number.toExponential();
    const text = content.length > 15 && LONG_INTEGER.test(content) ? content : shortest;
    const value = new LosslessNumber(text);
    if (format.kind === "code" && /^\d+$/.test(text)) return { ...textCell(padded(text, format.mask)), number: value };
    return { text, value };
  }

  #date(text: string, cell: StoredCell, row: number): Cell {
    if (!this.#misreadsDates) return textCell(text);
    const remedy = "Remove csv.dateFormat or csv.timestampFormat.";
    return faulty(text, cell, row, `is a date, whose day and month the settings would swap. ${remedy}`);
  }
}

function textCell(text: string): Cell {
  return { text, value: text };
}

function faulty(text: string, { column }: StoredCell, row: number, fault: string): Cell {
  return { text, value: null, fault: `cell ${cellName(column, row)} ${fault}` };
}

function refuse({ column, content = "" }: StoredCell, row: number): never {
  throw damagedWorkbook(`cell ${cellName(column, row)} holds "${excerpt(content)}", which does not fit its type`);
}

/** Fills the mask's zeros from the right. Its first zero takes any digits that are left. */
function padded(digits: string, mask: string): string {
  const rest = [...digits];
  const filled = [...mask].reverse().map((mark) => (mark === "0" ? (rest.pop() ?? "0") : mark));
  return rest.join("") + filled.reverse().join("");
}
