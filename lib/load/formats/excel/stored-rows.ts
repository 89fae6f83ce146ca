/** A sheet's cells as its XML stores them. */

import { excerpt, MAX_ROW_BYTES } from "../../report/rejection.ts";
import type { ZipEntry } from "../../unpack/zip.ts";
import { type Attributes, damagedWorkbook, isStringText, parseInSteps, textTooLong, type XmlHandler } from "./xml.ts";

/** Excel's own limits. */
const LAST_ROW = 2 ** 20;
const COLUMNS = 2 ** 14;

export interface StoredCell {
  /** Column A is 0. */
  readonly column: number;
  readonly type: string;
  readonly style: number;
  /** Absent for a formula whose result was not saved. */
  content?: string;
  hasFormula: boolean;
}

export interface StoredRow {
  /** As the spreadsheet shows it, from 1. */
  readonly number: number;
  /** From left to right, without the empty ones. There is at least one. */
  readonly cells: StoredCell[];
}

export async function* storedRows(sheet: ZipEntry): AsyncGenerator<StoredRow[]> {
  const handler = new SheetHandler();
  for await (const _ of parseInSteps(sheet, handler)) if (handler.rows.length > 0) yield handler.rows.splice(0);
}

/** Such as `AB12`. */
export function cellName(column: number, row: number): string {
  let letters = "";
  for (let rest = column; rest >= 0; rest = Math.floor(rest / 26) - 1)
    letters = String.fromCharCode(65 + (rest % 26)) + letters;
  return letters + row;
}

function columnOf(reference: string): number {
  let column = 0;
  for (let at = 0; at < reference.length; at++) {
    const letter = (reference.charCodeAt(at) | 32) - 96;
    if (letter < 1 || letter > 26) break;
    column = column * 26 + letter;
  }
  return column - 1;
}

class SheetHandler implements XmlHandler {
  readonly rows: StoredRow[] = [];
  #row?: StoredRow;
  #cell?: StoredCell;
  #lastRow = 0;
  #lastColumn = -1;
  #rowLength = 0;

  open(element: string, attributes: Attributes, parent: string | undefined): void {
    if (this.#cell) {
      if (element === "f") this.#cell.hasFormula = true;
      // Only text can be empty. Writers that do not calculate leave an empty `v` with no type.
      else if (element === "is" || (element === "v" && this.#cell.type === "str")) this.#cell.content = "";
    } else if (element === "c" && this.#row) this.#openCell(attributes);
    else if (element === "row" && parent === "sheetData") this.#openRow(attributes);
  }

  text(text: string, element: string | undefined, parent: string | undefined): void {
    if (!this.#cell || (element !== "v" && !isStringText(element, parent))) return;
    this.#cell.content = (this.#cell.content ?? "") + text;
    this.#rowLength += text.length;
    if (this.#rowLength > MAX_ROW_BYTES) throw textTooLong();
  }

  close(element: string): void {
    if (element === "c" && this.#cell) {
      if (this.#cell.content !== undefined || this.#cell.hasFormula) this.#row?.cells.push(this.#cell);
      this.#cell = undefined;
    } else if (element === "row" && this.#row) {
      if (this.#row.cells.length > 0) this.rows.push(this.#row);
      this.#row = undefined;
    }
  }

  #openRow({ r }: Attributes): void {
    const number = r === undefined ? this.#lastRow + 1 : Number(r);
    if (!Number.isInteger(number) || number <= this.#lastRow || number > LAST_ROW)
      throw damagedWorkbook(`row ${excerpt(r ?? String(number))} is out of order, or past row ${LAST_ROW}`);
    this.#row = { number, cells: [] };
    this.#lastRow = number;
    this.#lastColumn = -1;
    this.#rowLength = 0;
  }

  #openCell({ r, t = "n", s = "0" }: Attributes): void {
    const column = r === undefined ? this.#lastColumn + 1 : columnOf(r);
    if (column <= this.#lastColumn || column >= COLUMNS)
      throw damagedWorkbook(
        `cell ${excerpt(r ?? cellName(column, this.#lastRow))} is out of order, or past column XFD`,
      );
    this.#cell = { column, type: t, style: Number(s), content: undefined, hasFormula: false };
    this.#lastColumn = column;
  }
}
