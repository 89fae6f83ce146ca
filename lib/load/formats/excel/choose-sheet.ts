/** Which of a workbook's sheets loads. */

import { sameName } from "../../../delta/protocol/types.ts";
import { excerpt, unreadable } from "../../report/rejection.ts";
import { storedRows } from "./stored-rows.ts";
import { openWorkbook, type Sheet, type Workbook } from "./workbook.ts";

/** The names of the visible sheets that hold something, in the workbook's order. */
export async function sheetsWithData(path: string): Promise<string[]> {
  // Nothing is unpacked to disk.
  using workbook = await openWorkbook(path, Number.POSITIVE_INFINITY);
  return (await withData(workbook.sheets.filter(({ isHidden }) => !isHidden))).map(({ name }) => name);
}

/** Undefined for a workbook that holds nothing. */
export async function chooseSheet({ sheets }: Workbook, wanted: string | undefined): Promise<Sheet | undefined> {
  if (wanted !== undefined) {
    const named = sheets.find(({ name }) => sameName(name, wanted));
    if (named) return named;
    throw unreadable(`The workbook has no sheet "${excerpt(wanted)}". Set excel.sheet to one of ${listOf(sheets)}.`);
  }
  const visible = await withData(sheets.filter(({ isHidden }) => !isHidden));
  if (visible.length === 1) return visible[0];
  if (visible.length > 1)
    throw unreadable(
      `The workbook has ${visible.length} sheets with data. Set excel.sheet to one of ${listOf(visible)}.`,
    );
  const hidden = await withData(sheets.filter(({ isHidden }) => isHidden));
  if (hidden.length === 0) return undefined;
  throw unreadable(`The workbook has data only in hidden sheets. Set excel.sheet to one of ${listOf(hidden)}.`);
}

async function withData(sheets: readonly Sheet[]): Promise<Sheet[]> {
  const found: Sheet[] = [];
  for (const sheet of sheets) if (await hasData(sheet)) found.push(sheet);
  return found;
}

async function hasData({ part }: Sheet): Promise<boolean> {
  for await (const rows of storedRows(part))
    if (rows.some(({ cells }) => cells.some(({ content }) => content !== ""))) return true;
  return false;
}

function listOf(sheets: readonly Sheet[]): string {
  return sheets
    .map(({ name }) => `"${excerpt(name)}"`)
    .join(", ")
    .slice(0, 600);
}
