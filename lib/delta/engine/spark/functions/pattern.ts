/** LIKE and regular expressions. The engine's are RE2's, which fails on Java's look-around and back-references. */

import { text } from "../../sql-text.ts";
import { invalidSql, type Typed } from "../typed.ts";
import { argument, constant, type FunctionFamily, fixed, generic, type SqlFunction, typed } from "./definition.ts";

function like(operator: "LIKE" | "ILIKE"): SqlFunction {
  return generic(2, 3, (value, pattern, written?: Typed) => {
    const escaper = written ? constant(written, "escape") : "\\";
    if (!/^[ -~]$/.test(escaper)) throw invalidSql(`The escape '${escaper}' must be one ASCII character.`);
    if (pattern.literal !== undefined) checkEscapes(pattern.literal, escaper);
    // The engine turns a pattern into a range or a prefix test only if it has no ESCAPE clause.
    const clause = pattern.literal?.includes(escaper) === false ? "" : ` ESCAPE ${text(escaper)}`;
    return {
      sql: `(${argument(value, "string")} ${operator} ${argument(pattern, "string")}${clause})`,
      type: "boolean",
    };
  });
}

function checkEscapes(pattern: string, escaper: string): void {
  for (let at = pattern.indexOf(escaper); at >= 0; at = pattern.indexOf(escaper, at + 2)) {
    if (!["%", "_", escaper].includes(pattern[at + 1] ?? "")) {
      throw invalidSql(`In the pattern '${pattern}', ${escaper} must come before %, _ or itself. Double it.`);
    }
  }
}

/** Java writes a group as $1 and RE2 as \1. */
function replacement(value: Typed): string {
  const rewritten = constant(value, "replacement").replace(
    /\\(.)|\$(\d)|[\\$]/gs,
    (all, plain?: string, group?: string) => {
      if (group !== undefined) return `\\${group}`;
      if (plain === undefined) throw invalidSql(`The replacement holds a lone ${all}. Put a backslash before it.`);
      return plain === "\\" ? "\\\\" : plain;
    },
  );
  return text(rewritten);
}

function groupOf(pattern: Typed, index: Typed | undefined): number {
  const group = index ? Number(constant(index, "group")) : 1;
  const bare = constant(pattern, "pattern").replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, "");
  const groups = bare.match(/\((?!\?[^<])/g)?.length ?? 0;
  if (Number.isInteger(group) && group >= 0 && group <= groups) return group;
  throw invalidSql(`The pattern has ${groups} groups, so it has no group ${group}. Ask for 0 to get the whole match.`);
}

const STRINGS = { type: "array", elementType: "string", containsNull: true } as const;

export const PATTERN_FUNCTIONS: FunctionFamily = {
  like: like("LIKE"),
  ilike: like("ILIKE"),
  "rlike regexp regexp_like": fixed(
    ["string", "string"],
    "boolean",
    (value, pattern) => `regexp_matches(${value}, ${pattern})`,
  ),
  regexp_extract: generic(2, 3, (value, pattern, index?: Typed) =>
    typed(
      `regexp_extract(${argument(value, "string")}, ${argument(pattern, "string")}, ${groupOf(pattern, index)})`,
      "string",
    ),
  ),
  regexp_replace: generic(3, 3, (value, pattern, to) =>
    typed(
      `regexp_replace(${argument(value, "string")}, ${argument(pattern, "string")}, ${replacement(to)}, 'g')`,
      "string",
    ),
  ),
  split: fixed(
    ["string", "string"],
    STRINGS,
    (value, pattern) => `CASE WHEN ${pattern} IS NOT NULL THEN string_split_regex(${value}, ${pattern}) END`,
  ),
};
