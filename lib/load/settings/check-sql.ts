import { parseExpression, parseSelectItem } from "../../delta/expression/parse.ts";
import { parseColumn } from "../../delta/operations/alter/columns.ts";
import { normalizeProperties } from "../../delta/protocol/properties.ts";

/** Each throws if its setting could not be used at a load. Whether a column exists is known only then. */
export const SETTING_CHECKS = {
  columnType: (declaration: string): unknown => parseColumn("column", declaration),
  condition: parseExpression,
  selectItem: (text: string): unknown => text.trim() === "*" || parseSelectItem(text),
  properties: normalizeProperties,
};
