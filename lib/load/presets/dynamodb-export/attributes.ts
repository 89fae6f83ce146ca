/** From DynamoDB JSON, in which each value is tagged with its type, to the cells of a row. */

import { isNumber, LosslessNumber } from "lossless-json";
import { type DataType, isNumeric, typeName } from "../../../delta/protocol/types.ts";
import type { TableColumns } from "../../reading/format.ts";
import { jsonText, kindOf } from "../../reading/json-value.ts";
import { BadRow, excerpt } from "../../report/rejection.ts";
import { cleanName, fieldFor, nameKey } from "../../schema/names.ts";

export interface Cell {
  readonly value: unknown;
  /** Absent where the column's values decide: a number may be whole or not. */
  readonly type?: DataType;
  readonly remark?: string;
}

/** DynamoDB nests 32 deep, so anything far deeper is not its own, and would only exhaust the stack. */
const MAX_DEPTH = 100;

function tagOf(attribute: unknown): string | undefined {
  const tags = kindOf(attribute) === "object" ? Object.keys(attribute as object) : [];
  return tags.length === 1 ? tags[0] : undefined;
}

function scalar(tag: string, value: unknown): unknown {
  if (typeof value !== "string") return undefined;
  return tag !== "N" ? value : isNumber(value) ? new LosslessNumber(value) : undefined;
}

/** The value with no tags, and with its numbers exact. Undefined if it is malformed. */
function untagged(attribute: unknown, depth = 0): unknown {
  const tag = tagOf(attribute);
  if (tag === undefined || depth > MAX_DEPTH) return undefined;
  const value = (attribute as Record<string, unknown>)[tag];
  const list = (convert: (each: unknown) => unknown): unknown[] | undefined => {
    const elements = Array.isArray(value) ? value.map(convert) : undefined;
    return elements?.includes(undefined) ? undefined : elements;
  };
  switch (tag) {
    case "S":
    case "N":
    case "B":
      return scalar(tag, value);
    case "BOOL":
      return typeof value === "boolean" ? value : undefined;
    case "NULL":
      return null;
    case "SS":
    case "NS":
    case "BS":
      return list((each) => scalar(tag.charAt(0), each));
    case "L":
      return list((each) => untagged(each, depth + 1));
    case "M": {
      if (kindOf(value) !== "object") return undefined;
      const members = Object.entries(value as object).map(([name, each]) => [name, untagged(each, depth + 1)]);
      return members.some(([, each]) => each === undefined) ? undefined : Object.fromEntries(members);
    }
    default:
      return undefined;
  }
}

/** The tag of the values that a column holds unchanged. Undefined for one that is not made for a single tag. */
function tagForType(type: DataType): string | undefined {
  return isNumeric(type) ? "N" : type === "boolean" ? "BOOL" : type === "binary" ? "B" : undefined;
}

interface Column {
  readonly isDeclared: boolean;
  /** Absent while the table has none. */
  readonly type?: DataType;
  /** Of the file's first value that is not NULL. */
  firstTag?: string;
}

/** Decodes the attributes of one file, and sees to it that none changes its type unnoticed. */
export class AttributeDecoder {
  readonly #columns = new Map<string, Column>();

  constructor(private readonly table: TableColumns) {}

  decode(name: string, attribute: unknown): Cell | BadRow {
    const plain = untagged(attribute);
    if (plain === undefined)
      return new BadRow(`attribute ${excerpt(name)} is not DynamoDB JSON, such as {"S": "text"}. Correct it.`);
    if (plain === null) return { value: null };
    const [tag, column] = [tagOf(attribute) as string, this.#column(name)];
    column.firstTag ??= tag;
    const type = column.type ?? (column.firstTag === "B" ? "binary" : undefined);
    const isText = type === undefined || type === "string";
    const value = isText && kindOf(plain) !== "scalar" ? jsonText(plain) : plain;
    if (column.isDeclared) return { value };

    const expected = type && tagForType(type);
    if (expected && expected !== tag) {
      const remedy = `Set columns.${cleanName(name)} to string to keep every value as text, then retry the file.`;
      return new BadRow(`attribute ${excerpt(name)} has type ${tag}, but its column is ${typeName(type)}. ${remedy}`);
    }
    if (!isText) return { value, type };
    const hasOwnType = tag === "N" || tag === "BOOL" || tag === "B";
    if (tag === column.firstTag && !(type && hasOwnType)) return { value, type: hasOwnType ? undefined : "string" };
    const remark = `attribute ${excerpt(name)} has type ${tag}, unlike other items, and its column is text. To accept that without this note, set columns.${cleanName(name)} to string.`;
    return { value, type: "string", remark };
  }

  #column(name: string): Column {
    let column = this.#columns.get(name);
    if (column) return column;
    const stored = fieldFor(this.table.known, name)?.type;
    column = this.#columns.get(nameKey(name)) ?? {
      isDeclared: fieldFor(this.table.declared, name) !== undefined,
      type: stored === "void" ? undefined : stored,
    };
    this.#columns.set(name, column).set(nameKey(name), column);
    return column;
  }
}
