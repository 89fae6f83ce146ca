import { type ArrayType, type DataType, field, type MapType, sameName, struct } from "../../../protocol/types.ts";
import { identifier } from "../../sql-text.ts";
import { outOfBounds, subscript } from "../access.ts";
import { bind, mapList, unlessNull } from "../binding.ts";
import { castTo } from "../cast.ts";
import { requireCommonType } from "../coercion.ts";
import { comparableType } from "../comparison.ts";
import { invalidSql, type Typed } from "../typed.ts";
import { argument, constant, type FunctionFamily, generic, type SqlFunction, typed, wrongType } from "./definition.ts";
import { joinList } from "./string.ts";

function arrayOf(elementType: DataType): ArrayType {
  return { type: "array", elementType, containsNull: true };
}

function isMap(type: DataType): type is MapType {
  return typeof type !== "string" && type.type === "map";
}

function elementTypeOf(value: Typed): DataType {
  if (typeof value.type === "string" || value.type.type !== "array") throw wrongType(value, "an array");
  return value.type.elementType;
}

function mapTypeOf(value: Typed): MapType {
  if (!isMap(value.type)) throw wrongType(value, "a map");
  return value.type;
}

function array(...elements: Typed[]): Typed & { type: ArrayType } {
  const type = arrayOf(
    requireCommonType(
      elements.map((each) => each.type),
      "It",
    ),
  );
  return { ...typed(`[${elements.map((each) => castTo(each, type.elementType)).join(", ")}]`, type), type };
}

function pairs(args: readonly Typed[]): [Typed[], Typed[]] {
  if (args.length % 2 === 1) throw invalidSql("The last key has no value. Give an even number of arguments.");
  return [args.filter((_, at) => at % 2 === 0), args.filter((_, at) => at % 2 === 1)];
}

function map(...args: Typed[]): Typed {
  const [keys, values] = pairs(args).map((each) => array(...each)) as [Typed, Typed];
  const type: MapType = {
    type: "map",
    keyType: elementTypeOf(keys),
    valueType: elementTypeOf(values),
    valueContainsNull: true,
  };
  return { sql: `map(${keys.sql}, ${values.sql})`, type };
}

function namedStruct(...args: Typed[]): Typed {
  const [names, values] = pairs(args);
  const fields = values.map((value, at) => field(constant(names[at] as Typed, "field name"), value.type));
  const clash = fields.find(
    ({ name }, at) => name === "" || fields.findIndex((each) => sameName(each.name, name)) < at,
  );
  if (clash) throw invalidSql(`The field name '${clash.name}' is empty or repeated. Give each field its own name.`);
  const members = fields.map(({ name }, at) => `${identifier(name)} := ${values[at]?.sql}`);
  return { sql: `struct_pack(${members.join(", ")})`, type: struct(fields) };
}

/** Counts from 1, or back from -1. */
function elementAt(lenient: boolean): SqlFunction {
  return generic(2, 2, (value, index) => {
    if (isMap(value.type)) return subscript(value, index);
    const sql = bind([value.sql, argument(index, "integer")], (list, at) => {
      const missing = lenient ? `${at} = 0` : `${at} = 0 OR abs(${at}) > len(${list})`;
      return unlessNull(
        [list],
        `CASE WHEN ${missing} THEN ${outOfBounds(list, at)} ELSE list_extract(${list}, ${at}) END`,
      );
    });
    return { sql, type: elementTypeOf(value) };
  });
}

/** Like IN, it is null when the value is not found and the array holds a null. */
function arrayContains(list: Typed, value: Typed): Typed {
  if (value.type === "void") throw wrongType(value, "a value to look for");
  const type = comparableType([elementTypeOf(list), value.type], "It", false);
  const body = (all: string, one: string): string =>
    unlessNull(
      [one],
      `CASE WHEN list_contains(${all}, ${one}) THEN TRUE WHEN list_count(${all}) = len(${all}) THEN FALSE END`,
    );
  return { sql: bind([castTo(list, arrayOf(type)), castTo(value, type)], body), type: "boolean" };
}

function arrayJoin(list: Typed, separator: Typed, forNull?: Typed): Typed {
  if (elementTypeOf(list) !== "string") throw wrongType(list, "an array of strings");
  const sql = bind([list.sql, forNull ? argument(forNull, "string") : "NULL"], (all, filler) => {
    const filled = mapList(all, (element) => `coalesce(${element}, ${filler})`);
    return unlessNull(forNull ? [all, filler] : [all], joinList(filled, argument(separator, "string")));
  });
  return typed(sql, "string");
}

function sortableElement(list: Typed): DataType {
  return comparableType([elementTypeOf(list)], "It", true);
}

export const COLLECTION_FUNCTIONS: FunctionFamily = {
  array: generic(0, Infinity, array),
  map: generic(0, Infinity, map),
  named_struct: generic(2, Infinity, namedStruct),
  "size cardinality array_size": generic(1, 1, (value) => {
    if (!isMap(value.type)) elementTypeOf(value);
    return typed(`${isMap(value.type) ? "cardinality" : "len"}(${value.sql})`, "integer");
  }),
  element_at: elementAt(false),
  try_element_at: elementAt(true),
  get: generic(2, 2, (list, index) => ({
    sql: bind(
      [argument(index, "integer")],
      (at) => `CASE WHEN ${at} >= 0 THEN list_extract(${list.sql}, ${at} + 1::BIGINT) END`,
    ),
    type: elementTypeOf(list),
  })),
  array_contains: generic(2, 2, arrayContains),
  array_join: generic(2, 3, arrayJoin),
  array_min: generic(1, 1, (list) => typed(`list_min(${list.sql})`, sortableElement(list))),
  array_max: generic(1, 1, (list) => typed(`list_max(${list.sql})`, sortableElement(list))),
  array_append: generic(2, 2, (list, value) => {
    const type = requireCommonType([elementTypeOf(list), value.type], "It");
    const body = (all: string): string => unlessNull([all], `list_append(${all}, ${castTo(value, type)})`);
    return typed(bind([castTo(list, arrayOf(type))], body), arrayOf(type));
  }),
  sort_array: generic(1, 2, (list, ascending?: Typed) => {
    const order =
      ascending && constant(ascending, "order") === "false" ? "'DESC', 'NULLS LAST'" : "'ASC', 'NULLS FIRST'";
    return typed(`list_sort(${list.sql}, ${order})`, arrayOf(sortableElement(list)));
  }),
  map_keys: generic(1, 1, (value) => typed(`map_keys(${value.sql})`, arrayOf(mapTypeOf(value).keyType))),
  map_values: generic(1, 1, (value) => typed(`map_values(${value.sql})`, arrayOf(mapTypeOf(value).valueType))),
  map_contains_key: generic(2, 2, (value, key) =>
    arrayContains({ sql: `map_keys(${value.sql})`, type: arrayOf(mapTypeOf(value).keyType) }, key),
  ),
};
