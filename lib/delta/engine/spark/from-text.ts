/** Reads text as Spark's CAST does. The engine alone would round '1.6' to an integer, and accept '0x1F' and '1_000'. */

import { type DataType, decimalOf, isFloating, isInteger } from "../../protocol/types.ts";
import { engineType, text } from "../sql-text.ts";
import { bind } from "./binding.ts";

const SPACE = "[\\x00-\\x20]*";
const NUMBER = "[+-]?(?:\\d+\\.?\\d*|\\.\\d+)(?:[eE][+-]?\\d+)?";
const YEAR = "\\+?(\\d{4,6})";
const DATE = `${YEAR}(?:-(\\d\\d?)(?:-(\\d\\d?)(?:[ T].*)?)?)?`;
const ZONE = "Z|UTC|GMT|[+-]\\d\\d(?::?\\d\\d)?|[A-Za-z]+/[\\w/+-]+";
const TIME = `([01]?\\d|2[0-3])(?::([0-5]?\\d)(?::([0-5]?\\d)(?:\\.(\\d*))? *(${ZONE})?)?)?`;
const TIMESTAMP = `${YEAR}(?:-(\\d\\d?)(?:-(\\d\\d?)(?:[ T]${TIME})?)?)?`;

/** The text without its padding, or '' unless all of it matches. */
function matched(value: string, pattern: string, suffix = ""): string {
  return `regexp_extract(${value}, ${text(`^${SPACE}(${pattern})${suffix}${SPACE}$`)}, 1)`;
}

function datetime(value: string, type: DataType): string {
  const [pattern, names] = type === "date" ? [DATE, "ymd"] : [TIMESTAMP, "ymdhisfz"];
  const groups = `regexp_extract(${value}, ${text(`^${SPACE}${pattern}${SPACE}$`)}, [${[...names].map(text).join(", ")}])`;
  return bind([groups], (parts) => {
    const part = (name: string, absent: string): string => `coalesce(nullif((${parts}).${name}, ''), '${absent}')`;
    const pieces = [`(${parts}).y`, "'-'", part("m", "1"), "'-'", part("d", "1")];
    if (type !== "date") {
      for (const [name, before] of Object.entries({ h: " ", i: ":", s: ":" })) {
        pieces.push(text(before), `lpad((${parts}).${name}, 2, '0')`);
      }
      pieces.push("'.'", `left(${part("f", "0")}, 6)`);
    }
    if (type === "timestamp") pieces.push(`regexp_replace(${part("z", "Z")}, '^(\\w\\w)', ' \\1')`);
    return `TRY_CAST(${pieces.join(" || ")} AS ${engineType(type)})`;
  });
}

/** SQL that is null where Spark cannot read the text, or undefined if text never converts to `type`. */
export function fromText(value: string, type: DataType): string | undefined {
  if (isInteger(type)) return `TRY_CAST(${matched(value, "[+-]?\\d+")} AS ${engineType(type)})`;
  if (decimalOf(type)) return `TRY_CAST(${matched(value, NUMBER)} AS ${engineType(type)})`;
  if (isFloating(type)) {
    return `TRY_CAST(${matched(value, `${NUMBER}|(?i:[+-]?inf(?:inity)?|nan)`, "[dDfF]?")} AS ${engineType(type)})`;
  }
  if (type === "boolean") return `TRY_CAST(${matched(value, "(?i:t|true|y|yes|1|f|false|n|no|0)")} AS BOOLEAN)`;
  if (type === "date" || type === "timestamp" || type === "timestamp_ntz") return datetime(value, type);
  return undefined;
}
