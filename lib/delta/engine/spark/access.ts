/** Reaching into structs, arrays and maps. */

import { isInteger, isStruct, typeName } from "../../protocol/types.ts";
import { identifier, raise, text } from "../sql-text.ts";
import { bind, mapList, unlessNull } from "./binding.ts";
import { castTo } from "./cast.ts";
import { isImplicit } from "./coercion.ts";
import { memberOf } from "./scope.ts";
import { invalidSql, type Typed } from "./typed.ts";

export function member(value: Typed, written: string): Typed {
  const { name, type } = memberOf(value.type, written, [written]);
  const extract = (holder: string): string => `(${holder}).${identifier(name)}`;
  if (isStruct(value.type)) return { sql: extract(value.sql), type };
  if (typeof value.type !== "string" && value.type.type === "array") return { sql: mapList(value.sql, extract), type };
  return subscript(value, { sql: text(name), type: "string", literal: name });
}

/** SQL that fails the query over a position that an array does not have. */
export function outOfBounds(list: string, index: string): string {
  const remedy = text(" elements. Use get or try_element_at to get null instead.");
  return raise("BAD_VALUE", `concat('There is no index ', ${index}, ' in an array of ', len(${list}), ${remedy})`);
}

/** `value[index]`. Arrays count from 0. */
export function subscript(value: Typed, index: Typed): Typed {
  const { type } = value;
  if (typeof type !== "string" && type.type === "map" && isImplicit(index.type, type.keyType)) {
    return { sql: `map_extract_value(${value.sql}, ${castTo(index, type.keyType)})`, type: type.valueType };
  }
  if (typeof type !== "string" && type.type === "array" && isInteger(index.type)) {
    const sql = bind([value.sql, castTo(index, "long")], (list, at) => {
      const element = `CASE WHEN ${at} < 0 OR ${at} >= len(${list}) THEN ${outOfBounds(list, at)} ELSE list_extract(${list}, ${at} + 1) END`;
      return unlessNull([list], element);
    });
    return { sql, type: type.elementType };
  }
  if (typeof type !== "string" && type.type !== "map" && index.type === "string" && index.literal !== undefined) {
    return member(value, index.literal);
  }
  throw invalidSql(
    `A ${typeName(type)} cannot be indexed by a ${typeName(index.type)}. An array takes a whole number and a map its key.`,
  );
}
