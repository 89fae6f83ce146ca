/** The names, types and values of a log's fields. */

import { isDatetime } from "../../../delta/expression/datetime-text.ts";
import { type DataType, isNumeric } from "../../../delta/protocol/types.ts";
import type { Row } from "../../reading/file-profile.ts";
import type { TableColumns } from "../../reading/format.ts";
import type { FieldKind, HeadedLayout, LogLayout } from "../../reading/log-layout.ts";
import { fieldFor } from "../../schema/names.ts";
import { epochAsIso } from "../../values/epoch.ts";

export const NULL_MARK = "-";
/** A double prints these back as they are, but for the sign of a zero. */
const SHORT_NUMBER = /^(?:-(?!0))?\d{1,9}(?:\.\d{1,6})?$/;

export interface LogColumn {
  readonly name: string;
  readonly kind: FieldKind;
  /** The table's type, or else the layout's. */
  readonly type: DataType;
}

/** `cs(User-Agent)` is `cs_user_agent`. */
export function columnName(field: string): string {
  return (field.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join("_");
}

export function isOwnHeader(columns: readonly string[], { fields, telltale }: HeadedLayout): boolean {
  const isKnown = (name: string): boolean => Object.hasOwn(fields, name);
  return columns.some((name) => telltale.test(name)) || (columns.length > 0 && columns.every(isKnown));
}

export function isEpoch(kind: FieldKind): kind is "seconds" | "millis" {
  return kind === "seconds" || kind === "millis";
}

export function logColumn(name: string, { fields }: LogLayout, { known }: TableColumns): LogColumn {
  const kind = (Object.hasOwn(fields, name) && fields[name]) || "string";
  const stored = fieldFor(known, name)?.type ?? "void";
  return { name, kind, type: stored !== "void" ? stored : isEpoch(kind) ? "timestamp" : kind };
}

function decoderOf({ kind, type }: LogColumn): ((text: string) => unknown) | undefined {
  if (isEpoch(kind) && isDatetime(type)) return (text) => epochAsIso(text, kind) ?? text;
  // As text, CloudFront's status 000 would be taken for a code, and refused.
  return isNumeric(type) ? (text) => (SHORT_NUMBER.test(text) ? Number(text) : text) : undefined;
}

/** Cells that a line lacks are null, so that every file has all of the columns. */
export function rowMaker(
  names: readonly string[],
  layout: LogLayout,
  table: TableColumns,
): (cells: readonly (string | undefined)[]) => Row {
  const columns = names.map((name) => logColumn(name, layout, table));
  const [types, decoders] = [columns.map(({ type }) => type), columns.map(decoderOf)];
  return (cells) => ({
    names,
    types,
    values: decoders.map((decode, at) => {
      const cell = cells[at];
      return cell === undefined || cell === NULL_MARK ? null : decode ? decode(cell) : cell;
    }),
  });
}
