import { AlluviumError } from "../../../errors.ts";
import { canWiden } from "../../protocol/schema-evolution.ts";
import {
  type DataType,
  findField,
  isFloating,
  isNumeric,
  type StructField,
  sameType,
  typeName,
} from "../../protocol/types.ts";
import { elementName, entryParts, mapEntries, mapList, member, packStruct } from "../nested.ts";
import type { Relation } from "../relation.ts";
import { nullOf } from "../spark/literal.ts";
import { engineType, identifier, raise, text } from "../sql-text.ts";
import { fromText, inZone, type Spelling } from "./from-text.ts";

/** SQL for one value under a new type, which must hold it exactly. */
export interface Conversion {
  /** Fails the query where the value does not fit. */
  readonly strict: string;
  /** Null where the value does not fit. */
  readonly lenient: string;
  /** A message where the value does not fit, and otherwise null. Absent when every value fits. */
  readonly fault?: string;
}

export interface ConversionRules {
  /** `path` is dotted, and does not name list elements. */
  readonly spelling: (path: string) => Spelling;
  readonly remedy: (path: string, type: DataType) => string;
}

const SHOWN_CHARACTERS = 80;

const DEFAULT_RULES: ConversionRules = {
  spelling: () => ({}),
  remedy: () => "Correct the value, cast it first, or change the column's type.",
};

export function firstFault(faults: readonly (string | undefined)[]): string | undefined {
  const present = faults.filter((fault) => fault !== undefined);
  return present.length === 0 ? undefined : `coalesce(${present.join(", ")})`;
}

/** The first fault among a list's elements. `fault` is SQL over `elementName(depth)`. */
export function faultInList(depth: number, list: string, fault: string | undefined): string | undefined {
  return fault && `list_any_value(${mapList(list, depth, fault)})`;
}

export function shown(sql: string): string {
  return `coalesce(left(CAST(${sql} AS VARCHAR), ${SHOWN_CHARACTERS}), 'null')`;
}

/** Struct fields match by name, and one that the value lacks is null. */
export function convertExactly(
  sql: string,
  from: DataType,
  to: DataType,
  path: string,
  rules = DEFAULT_RULES,
  depth = 0,
): Conversion {
  if (sameType(from, to)) return { strict: sql, lenient: sql };
  if (from === "void") return { strict: nullOf(to), lenient: nullOf(to) };
  const inner = (part: string, partFrom: DataType, partTo: DataType, partPath = path): Conversion =>
    convertExactly(part, partFrom, partTo, partPath, rules, depth + 1);
  const both = (build: (side: "strict" | "lenient") => string): Conversion => ({
    strict: build("strict"),
    lenient: build("lenient"),
  });

  if (typeof from === "string" || typeof to === "string") return convertLeaf(sql, from, to, path, rules);
  if (onlyGainsFields(from, to)) {
    // The engine's work on nested lambdas doubles with each level, and its work on a cast does not.
    const cast = `CAST(${sql} AS ${engineType(to)})`;
    return { strict: cast, lenient: cast };
  }
  if (from.type === "array" && to.type === "array") {
    const element = inner(elementName(depth), from.elementType, to.elementType);
    return { ...both((side) => mapList(sql, depth, element[side])), fault: faultInList(depth, sql, element.fault) };
  }
  if (from.type === "map" && to.type === "map") {
    const key = inner(entryParts(depth)[0], from.keyType, to.keyType);
    const value = inner(entryParts(depth)[1], from.valueType, to.valueType);
    const fault = faultInList(depth, `map_entries(${sql})`, firstFault([key.fault, value.fault]));
    const convert = both((side) => mapEntries(sql, depth, key[side], value[side]));
    // A map with a null key cannot be built at all.
    return {
      ...convert,
      lenient: key.fault ? `CASE WHEN ${fault} IS NULL THEN ${convert.lenient} END` : convert.lenient,
      fault,
    };
  }
  if (from.type !== "struct" || to.type !== "struct") throw mismatch(path, from, to);
  const members = to.fields.map(({ name, type }): [string, Conversion] => {
    const found = findField(from, name);
    return [name, inner(found ? member(sql, found.name) : "NULL", found?.type ?? "void", type, `${path}.${name}`)];
  });
  return {
    ...both((side) =>
      packStruct(
        sql,
        members.map(([name, each]) => [name, each[side]]),
      ),
    ),
    fault: firstFault(members.map(([, each]) => each.fault)),
  };
}

/** Whether `to` has all of `from` unchanged. The engine's cast then matches fields by name, and leaves new ones null. */
function onlyGainsFields(from: DataType, to: DataType): boolean {
  if (typeof from === "string" || typeof to === "string") return from === to || from === "void";
  if (from.type === "array") return to.type === "array" && onlyGainsFields(from.elementType, to.elementType);
  if (from.type === "map")
    return to.type === "map" && sameType(from.keyType, to.keyType) && onlyGainsFields(from.valueType, to.valueType);
  const kept = ({ name, type }: StructField): boolean => {
    const other = to.type === "struct" && findField(to, name);
    return other ? onlyGainsFields(type, other.type) : false;
  };
  return from.fields.every(kept);
}

function convertLeaf(sql: string, from: DataType, to: DataType, path: string, rules: ConversionRules): Conversion {
  const always = losslessCast(sql, from, to);
  if (always) return { strict: always, lenient: always };
  const lenient = checkedCast(sql, from, to, rules.spelling(path));
  if (!lenient) throw mismatch(path, from, to);
  const ending = `" is not exactly ${/^[aeiou]/.test(typeName(to)) ? "an" : "a"} ${typeName(to)}. ${rules.remedy(path, to)}`;
  const message = `${text(`column ${path}: "`)} || ${shown(sql)} || ${text(ending)}`;
  return {
    lenient,
    strict: `coalesce(${lenient}, CASE WHEN ${sql} IS NOT NULL THEN ${raise("BAD_VALUE", `'In ' || ${message}`)} END)`,
    fault: `CASE WHEN ${sql} IS NOT NULL AND (${lenient}) IS NULL THEN ${message} END`,
  };
}

function losslessCast(sql: string, from: DataType, to: DataType): string | undefined {
  if (canWiden(from, to) || (to === "variant" && from !== "string")) return `CAST(${sql} AS ${engineType(to)})`;
  if (to === "binary" && from === "string") return `encode(${sql})`;
  if (to !== "string" || from === "binary") return undefined;
  if (from === "variant") return `CAST(CAST(${sql} AS JSON) AS VARCHAR)`;
  return typeof from === "string" ? `CAST(${sql} AS VARCHAR)` : undefined;
}

function checkedCast(sql: string, from: DataType, to: DataType, spelling: Spelling): string | undefined {
  if (typeof from !== "string" || typeof to !== "string") return undefined;
  if (from === "string") return fromText(sql, to, spelling);
  if (from === "binary" && to === "string") return `try(decode(${sql}))`;
  if (to === "void") return "NULL";
  const there = `TRY_CAST(${sql} AS ${engineType(to)})`;
  const roundTrip = `CASE WHEN TRY_CAST(${there} AS ${engineType(from)}) = ${sql} THEN ${there} END`;
  if (isNumeric(from) && isNumeric(to)) {
    // 0.1 is the decimal 0.1 to those who wrote it, whatever its binary digits are.
    const byDigits =
      isFloating(from) !== isFloating(to) ? /^decimal/.test(from) || /^decimal/.test(to) : isFloating(from);
    return byDigits ? fromText(`CAST(${sql} AS VARCHAR)`, to, { leadingZeros: true }) : roundTrip;
  }
  if (to === "timestamp" && (from === "date" || from === "timestamp_ntz"))
    return inZone(`CAST(${sql} AS TIMESTAMP)`, spelling.timeZone);
  return /^timestamp/.test(from) && /^(date|timestamp_ntz)$/.test(to) ? roundTrip : undefined;
}

function mismatch(path: string, from: DataType, to: DataType): AlluviumError {
  const message = `Column ${path} is ${typeName(to)} in the table, but ${typeName(from)} here. Cast it first, or give it another name.`;
  return new AlluviumError("SCHEMA_MISMATCH", message);
}

/** Adds or replaces each field, as the exact conversion of the column named beside it. */
export function withExactly(
  rows: Relation,
  fields: readonly (readonly [field: StructField, source: string, label?: string])[],
): Relation {
  const types = new Map(rows.schema.fields.map(({ name, type }) => [name, type]));
  return rows.withSql(
    fields.map(([field, source, label = field.name]) => ({
      field,
      sql: convertExactly(identifier(source), types.get(source) as DataType, field.type, label).strict,
    })),
  );
}
