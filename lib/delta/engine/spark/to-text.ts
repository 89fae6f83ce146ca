/** Writes a value as Spark's CAST to string does. */

import { decimalOf, isFloating } from "../../protocol/types.ts";
import { identifier } from "../sql-text.ts";
import { bind, mapList, unlessNull } from "./binding.ts";
import type { Typed } from "./typed.ts";
import { wallClock } from "./utc.ts";

/** Java turns to the form 1.0E7 outside 0.001 to 10^7; the engine does so outside 0.0001 to 10^16. */
function floating(value: string): string {
  const plain = `CAST(${value} AS VARCHAR)`;
  const mantissa = `trim(replace(split_part(${plain}, 'e', 1), '.', ''), '-0')`;
  const exponent = `coalesce(TRY_CAST(split_part(${plain}, 'e', 2) AS INTEGER),
    CASE WHEN abs(${value}) < 1 THEN -4 ELSE strpos(ltrim(${plain}, '-'), '.') - 2 END)`;
  const scientific = bind(
    [mantissa],
    (digits) => `left(${digits}, 1) || '.' || coalesce(nullif(substr(${digits}, 2), ''), '0')`,
  );
  const sign = `CASE WHEN ${value} < 0 THEN '-' ELSE '' END`;
  return `CASE WHEN isnan(${value}) THEN 'NaN' WHEN isinf(${value}) THEN ${sign} || 'Infinity'
    WHEN ${value} = 0 OR abs(${value}) >= 0.001 AND abs(${value}) < 10000000 THEN ${plain}
    ELSE ${sign} || ${scientific} || 'E' || ${exponent} END`;
}

function member(value: Typed): string {
  return `coalesce(${toText(value)}, 'null')`;
}

export function toText(value: Typed): string {
  const { sql, type } = value;
  if (typeof type === "string") {
    if (type === "string") return sql;
    if (type === "binary") return `decode(${sql})`;
    if (type === "variant") return `json_extract_string(CAST(${sql} AS JSON), '$')`;
    if (isFloating(type)) return bind([sql], floating);
    const plain = `CAST(${type === "timestamp" ? wallClock(value) : sql} AS VARCHAR)`;
    const exact = decimalOf(type);
    return exact && exact.precision === exact.scale ? `replace(${plain}, '.', '0.')` : plain;
  }
  const joined = (list: string): string => `coalesce(list_aggregate(${list}, 'string_agg', ', '), '')`;
  return bind([sql], (whole) => {
    if (type.type === "array") {
      const elements = mapList(whole, (element) => member({ sql: element, type: type.elementType }));
      return unlessNull([whole], `'[' || ${joined(elements)} || ']'`);
    }
    if (type.type === "map") {
      const entries = mapList(`map_entries(${whole})`, (entry) => {
        const key = member({ sql: `(${entry}).key`, type: type.keyType });
        return `${key} || ' -> ' || ${member({ sql: `(${entry}).value`, type: type.valueType })}`;
      });
      return unlessNull([whole], `'{' || ${joined(entries)} || '}'`);
    }
    const fields = type.fields.map((each) => member({ sql: `(${whole}).${identifier(each.name)}`, type: each.type }));
    return unlessNull([whole], `'{' || concat_ws(', ', ${fields.join(", ")}) || '}'`);
  });
}
