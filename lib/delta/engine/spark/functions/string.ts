import { raise, text } from "../../sql-text.ts";
import { bind, mapList, unlessNull } from "../binding.ts";
import { castTo } from "../cast.ts";
import { requireCommonType } from "../coercion.ts";
import type { Typed } from "../typed.ts";
import { argument, type FunctionFamily, fixed, generic, type SqlFunction, typed, wrongType } from "./definition.ts";

function isArray({ type }: Typed): boolean {
  return typeof type !== "string" && type.type === "array";
}

/** Spark treats binary as bytes in these functions, so passing it as text would give another answer. */
function textOnly(definition: SqlFunction): SqlFunction {
  return generic(...definition.arity, (...args) => {
    if (args[0]?.type === "binary") throw wrongType(args[0], "a string");
    return definition.emit(...args);
  });
}

/** Position 0 is the same as 1, and a negative position counts from the end, even to before the start. */
function substring(value: string, position: string, length = "2147483647"): string {
  const from = `CASE WHEN ${position} < 0 THEN length(${value}) + ${position} ELSE greatest(${position} - 1::BIGINT, 0) END`;
  const piece = bind(
    [from],
    (start) => `substr(${value}, greatest(${start}, 0) + 1, greatest(${length} + least(${start}, 0), 0))`,
  );
  return unlessNull([position, length], piece);
}

function locate(part: string, value: string, start = "1"): string {
  const found = `strpos(substr(${value}, ${start}), ${part})`;
  const position = `CASE WHEN ${start} < 1 THEN 0 WHEN ${part} = '' THEN 1 ELSE coalesce(nullif(${found}, 0) + ${start} - 1, 0) END`;
  return `CASE WHEN ${start} IS NULL THEN 0 ELSE ${unlessNull([part, value], position)} END`;
}

function pad(side: "lpad" | "rpad"): SqlFunction {
  const body = (value: string, length: string, filler = "' '"): string => {
    const size = `greatest(${length}, 0)`;
    return unlessNull(
      [length],
      `CASE WHEN ${filler} = '' THEN left(${value}, ${size}) ELSE ${side}(${value}, ${size}, ${filler}) END`,
    );
  };
  return textOnly(fixed(["string", "integer", "string"], "string", body, 2));
}

/** With two arguments, the characters to remove come first. Without them only spaces go, unlike in the engine. */
function trim(name: "trim" | "ltrim" | "rtrim"): SqlFunction {
  const body = (first: string, second?: string): string =>
    second ? `${name}(${second}, ${first})` : `${name}(${first}, ' ')`;
  return fixed(["string", "string"], "string", body, 1);
}

// Java maps ß and İ to two characters each, and the engine to one.
const upper = (value: string): string => `upper(replace(${value}, 'ß', 'SS'))`;
const lower = (value: string): string => `lower(replace(${value}, 'İ', 'i\u0307'))`;

function concat(...args: Typed[]): Typed {
  if (args.some(isArray)) {
    const type = requireCommonType(
      args.map((arg) => arg.type),
      "It",
    );
    const lists = args.map((arg) => castTo(arg, type));
    return { sql: bind(lists, (...bound) => unlessNull(bound, `list_concat(${bound.join(", ")})`)), type };
  }
  const type = args.every((arg) => arg.type === "binary") ? "binary" : "string";
  return typed(args.map((arg) => argument(arg, type)).join(" || "), type);
}

function joinWith(separator: Typed, ...args: Typed[]): Typed {
  const strings = { type: "array", elementType: "string", containsNull: true } as const;
  if (!args.some(isArray)) {
    return typed(`concat_ws(${[separator, ...args].map((arg) => argument(arg, "string")).join(", ")})`, "string");
  }
  const lists = args.map((arg) => (isArray(arg) ? castTo(arg, strings) : `[${argument(arg, "string")}]`));
  return typed(joinList(`list_concat(${lists.join(", ")})`, argument(separator, "string")), "string");
}

/** The elements that are not null, with `separator` between them. */
export function joinList(list: string, separator: string): string {
  return bind([separator], (between) => {
    const joined = `list_aggregate(${mapList(list, (element) => `${between} || ${element}`)}, 'string_agg', '')`;
    return `substr(coalesce(${joined}, ''), length(${between}) + 1)`;
  });
}

function splitPart(value: string, separator: string, index: string): string {
  const parts = `CASE WHEN ${separator} = '' THEN [${value}] ELSE string_split(${value}, ${separator}) END`;
  const zero = raise("BAD_VALUE", text("split_part has no part 0. Count from 1, or back from -1."));
  const part = `CASE WHEN ${index} = 0 THEN ${zero} ELSE coalesce(list_extract(${parts}, ${index}), '') END`;
  return unlessNull([value, separator, index], part);
}

function substringIndex(value: string, separator: string, count: string): string {
  const parts = `string_split(${value}, ${separator})`;
  const kept = `CASE WHEN ${count} > 0 THEN list_slice(${parts}, 1, ${count}) ELSE list_slice(${parts}, greatest(len(${parts}) + ${count} + 1, 1), -1) END`;
  return unlessNull(
    [value, separator, count],
    `CASE WHEN ${separator} = '' THEN '' ELSE ${joinList(kept, separator)} END`,
  );
}

export const STRING_FUNCTIONS: FunctionFamily = {
  "length len char_length character_length": generic(1, 1, (value) =>
    typed(value.type === "binary" ? `octet_length(${value.sql})` : `length(${argument(value, "string")})`, "integer"),
  ),
  octet_length: generic(1, 1, (value) =>
    typed(value.type === "binary" ? `octet_length(${value.sql})` : `strlen(${argument(value, "string")})`, "integer"),
  ),
  "upper ucase": fixed(["string"], "string", upper),
  "lower lcase": fixed(["string"], "string", lower),
  initcap: fixed(["string"], "string", (value) => {
    const words = mapList(
      `string_split(${lower(value)}, ' ')`,
      (word) => `upper(left(${word}, 1)) || substr(${word}, 2)`,
    );
    return `list_aggregate(${words}, 'string_agg', ' ')`;
  }),
  trim: trim("trim"),
  ltrim: trim("ltrim"),
  rtrim: trim("rtrim"),
  btrim: fixed(["string", "string"], "string", (value, characters = "' '") => `trim(${value}, ${characters})`, 1),
  "substring substr": textOnly(fixed(["string", "integer", "integer"], "string", substring, 2)),
  left: textOnly(fixed(["string", "integer"], "string", (value, length) => substring(value, "1", length))),
  right: fixed(["string", "integer"], "string", (value, length) =>
    unlessNull([length], `right(${value}, greatest(${length}, 0))`),
  ),
  substring_index: fixed(["string", "string", "integer"], "string", substringIndex),
  split_part: fixed(["string", "string", "integer"], "string", splitPart),
  concat: generic(1, Infinity, concat),
  concat_ws: generic(2, Infinity, joinWith),
  replace: fixed(
    ["string", "string", "string"],
    "string",
    (value, from, to = "''") => `replace(${value}, ${from}, ${to})`,
    2,
  ),
  translate: fixed(
    ["string", "string", "string"],
    "string",
    (value, from, to) => `translate(${value}, ${from}, ${to})`,
  ),
  repeat: fixed(["string", "integer"], "string", (value, count) => `repeat(${value}, ${count})`),
  // The engine's own reverse keeps a letter and its accents together, and Spark's does not.
  reverse: generic(1, 1, (value) => {
    if (isArray(value)) return { sql: `list_reverse(${value.sql})`, type: value.type };
    const characters = `regexp_extract_all(${argument(value, "string")}, '(?s).|^$')`;
    return typed(`list_aggregate(list_reverse(${characters}), 'string_agg', '')`, "string");
  }),
  lpad: pad("lpad"),
  rpad: pad("rpad"),
  instr: fixed(["string", "string"], "integer", (value, part) => `strpos(${value}, ${part})`),
  "locate position": fixed(["string", "string", "integer"], "integer", locate, 2),
  contains: fixed(["string", "string"], "boolean", (value, part) => `contains(${value}, ${part})`),
  startswith: fixed(["string", "string"], "boolean", (value, part) => `starts_with(${value}, ${part})`),
  endswith: fixed(["string", "string"], "boolean", (value, part) => `ends_with(${value}, ${part})`),
  ascii: fixed(["string"], "integer", (value) => `ascii(${value})`),
  "chr char": fixed(
    ["long"],
    "string",
    (code) => `CASE WHEN ${code} < 0 THEN '' ELSE chr(CAST(${code} % 256 AS INTEGER)) END`,
  ),
};
