import { type ConversionRules, convertExactly, firstFault } from "../../delta/engine/convert.ts";
import { elementName, mapList, member, packStruct, rebuild } from "../../delta/engine/nested.ts";
import type { Relation, SqlColumn } from "../../delta/engine/relation.ts";
import { brokenRule, type Rule } from "../../delta/engine/rules.ts";
import { engineType, identifier, text } from "../../delta/engine/sql-text.ts";
import { type DataType, field, findField, type StructField, type StructType } from "../../delta/protocol/types.ts";
import { landedColumns } from "./source-columns.ts";

export interface PerFile {
  readonly field: StructField;
  /** One for each file read. */
  readonly values: readonly (string | null)[];
}

/** Adds or replaces columns whose value hangs on the file alone. */
export function withPerFile(rows: Relation, columns: readonly PerFile[]): Relation {
  const file = identifier(landedColumns(rows.engine).file);
  return rows.withSql(
    columns.map(({ field, values }) => {
      const spelt = values.map(
        (value) => `CAST(${value === null ? "NULL" : text(value)} AS ${engineType(field.type)})`,
      );
      return { field, sql: new Set(spelt).size === 1 ? (spelt[0] as string) : `[${spelt.join(", ")}][${file} + 1]` };
    }),
  );
}

export interface RowTyping {
  readonly named: StructType;
  readonly typed: StructType;
  readonly rules: ConversionRules;
}

/** Converts a file's columns, which `raw` has by position. Unless `strict`, a value that does not fit sets the row's fault. */
export function typedRows(raw: Relation, { named, typed, rules }: RowTyping, strict: boolean): Relation {
  const hidden = landedColumns(raw.engine);
  const isHidden = ({ field }: SqlColumn): boolean => Object.values(hidden).includes(field.name);
  const own = raw.columns.filter((column) => !isHidden(column));
  const conversions = named.fields.map(({ name, type: spelt }, at) => {
    const { field: source, sql } = own[at] as SqlColumn;
    const type = typeof spelt === "string" ? source.type : spelt;
    const target = findField(typed, name) as StructField;
    const value = blanksAsNull(renamed(sql, source.type, type), type, target.type, name, rules, 0);
    return { target, ...convertExactly(value, type, target.type, name, rules) };
  });
  const fault = firstFault([identifier(hidden.fault), ...conversions.map((each) => each.fault)]) as string;
  return raw.project([
    ...conversions.map((each) => ({ field: each.target, sql: strict ? each.strict : each.lenient })),
    ...raw.columns
      .filter(isHidden)
      .map((column) => (!strict && column.field.name === hidden.fault ? { ...column, sql: fault } : column)),
  ]);
}

/** The same value with the field names of `to`, matched by position. */
function renamed(sql: string, from: DataType, to: DataType): string {
  const names = new Map<StructField, string>();
  const pair = (left: DataType, right: DataType): void => {
    if (typeof left === "string" || typeof right === "string") return;
    if (left.type === "array" && right.type === "array") pair(left.elementType, right.elementType);
    if (left.type === "map" && right.type === "map") pair(left.valueType, right.valueType);
    if (left.type !== "struct" || right.type !== "struct") return;
    for (const [at, each] of left.fields.entries()) {
      names.set(each, (right.fields[at] as StructField).name);
      pair(each.type, (right.fields[at] as StructField).type);
    }
  };
  pair(from, to);
  return rebuild(sql, from, { leaf: (leaf) => leaf, name: (each) => names.get(each) ?? each.name });
}

/** A cell of spaces is empty, unless its column is text. */
function blanksAsNull(
  sql: string,
  from: DataType,
  to: DataType,
  path: string,
  rules: ConversionRules,
  depth: number,
): string {
  if (from === "string") {
    const keeps = to === "string" || to === "binary" || rules.spelling(path).plainOnly;
    return keeps ? sql : `CASE WHEN trim(${sql}) <> '' THEN ${sql} END`;
  }
  if (typeof from === "string" || typeof to === "string") return sql;
  if (from.type === "array" && to.type === "array") {
    return mapList(
      sql,
      depth,
      blanksAsNull(elementName(depth), from.elementType, to.elementType, path, rules, depth + 1),
    );
  }
  if (from.type !== "struct" || to.type !== "struct") return sql;
  const members = from.fields.map(({ name, type }): [string, string] => [
    name,
    blanksAsNull(member(sql, name), type, findField(to, name)?.type ?? type, `${path}.${name}`, rules, depth + 1),
  ]);
  return members.every(([name, value]) => value === member(sql, name)) ? sql : packStruct(sql, members);
}

/** Gives each sound row that breaks a rule its fault. `exempt` names a boolean column of rows that need not obey. */
export function withRuleFaults(rows: Relation, rules: readonly Rule[], exempt?: string): Relation {
  const { fault } = landedColumns(rows.engine);
  const broken = brokenRule(rows, rules);
  if (!broken) return rows;
  const sql = `coalesce(${identifier(fault)}, ${exempt ? `CASE WHEN NOT ${identifier(exempt)} THEN ${broken} END` : broken})`;
  return rows.withSql([{ field: field(fault, "string"), sql }]);
}

/** The bad row with the lowest line, and how many there are. */
export async function firstBadRow(rows: Relation): Promise<{ count: number; line: number; fault: string }> {
  const [line, fault] = [landedColumns(rows.engine).line, landedColumns(rows.engine).fault].map(identifier);
  const query = `SELECT count(*), min(${line}), arg_min(${fault}, coalesce(${line}, 0)) FROM (${rows.sql}) WHERE ${fault} IS NOT NULL`;
  const [[count, first, message]] = (await rows.engine.rows(query)) as [[string, string, string]];
  return { count: Number(count), line: Number(first), fault: message };
}
