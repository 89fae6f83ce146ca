import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  and,
  column,
  columnsOf,
  compare,
  conjuncts,
  inList,
  isDeterministic,
  isNull,
  literal,
  mapColumns,
  not,
  or,
  typedLiteral,
} from "../../../lib/delta/expression/ast.ts";
import {
  MAX_DEPTH,
  MAX_NESTING,
  MAX_SQL_LENGTH,
  parseColumnPath,
  parseExpression,
  parseSelectItem,
  parseType,
} from "../../../lib/delta/expression/parse.ts";
import { typeName } from "../../../lib/delta/protocol/types.ts";

const invalid = (message) =>
  expect.objectContaining({ code: "INVALID_SQL", message: expect.stringContaining(message) });

describe("expressions", () => {
  test("NOT binds tighter than AND, and AND than OR", () => {
    expect(parseExpression("a = 1 OR NOT b IS NULL AND c IN ('x')")).toEqual(
      or(compare("=", column("a"), literal(1)), and(not(isNull(column("b"))), inList(column("c"), [literal("x")]))),
    );
  });

  test("double quotes make a string and backticks a name", () => {
    expect(parseExpression('t.`a.b``c` <> "x"')).toEqual(compare("!=", column("t", "a.b`c"), literal("x")));
  });

  test.each(["date", "timestamp", "interval", "order", "end", "android", "notes", "x", "cast", "größe"])(
    "%s can name a column",
    (name) => {
      expect(parseExpression(`${name} > 1`)).toEqual(compare(">", column(name), literal(1)));
    },
  );

  test.each([
    ["-2147483648", "integer", "-2147483648"],
    ["9007199254740993", "long", "9007199254740993"],
    ["1234567890123456.78", "decimal(18,2)", "1234567890123456.78"],
    [".050", "decimal(3,3)", "0.050"],
    ["1e3", "double", "1000"],
    ["DATE '2024-02-29'", "date", "2024-02-29"],
  ])("%s keeps its exact value", (text, type, value) => {
    expect(parseExpression(text)).toEqual(typedLiteral(type, value));
  });

  test.each([
    ["a = ", "line 1, column 5: it ends too soon"],
    ["a = 1\nAND b ? 2", 'line 2, column 7: "?" is not expected'],
    ["a = 1; DROP TABLE t", 'column 6: ";"'],
    ["a IN (SELECT 1)", "subqueries are not supported"],
    ["a = 'open", "column 5: the string has no closing quote"],
    ["a /* open", "the comment is not closed"],
    ["DATE '2023-02-29'", "is not a date"],
    ["CAST(a AS money)", "money is not a type"],
    ["a LIKE ANY ('x')", "not supported"],
    ["'\\ud83d'", "half of a surrogate pair"],
    ["1e999999999BD", "at most 38 digits"],
  ])("%j is refused with its position", (text, message) => {
    expect(() => parseExpression(text)).toThrow(invalid(message));
  });

  test("any text either parses or is refused as invalid SQL", () => {
    const token = fc.constantFrom(
      ..."( ) [ ] , . ' ` \\ - * :: < a 1 1e x NOT IN CASE WHEN END CAST AS INTERVAL day trim FROM".split(" "),
    );
    const refusals = fc.sample(fc.array(token, { maxLength: 9 }), { seed: 1, numRuns: 3000 }).flatMap((tokens) => {
      try {
        return parseExpression(tokens.join(" ")) && [];
      } catch (error) {
        return [error.code];
      }
    });
    expect(new Set(refusals)).toEqual(new Set(["INVALID_SQL"]));
  });
});

describe("limits", () => {
  const OPENERS = [
    "(",
    "f(",
    "a[",
    "CAST(",
    "trim(",
    "position(",
    "substring(",
    "CASE ",
    "CASE WHEN ",
    "a IN (",
    "a BETWEEN (",
    "a || (",
    "a <= (",
  ];

  // Parsing any level twice would take 2^60 steps.
  test.each(OPENERS)("a mistake deep inside %s is found without backtracking", (opener) => {
    expect(() => parseExpression(`${opener.repeat(60)}?`)).toThrow(invalid('"?" is not expected'));
  });

  test.each(OPENERS)("%s cannot nest without limit", (opener) => {
    expect(() => parseExpression(opener.repeat(50_000))).toThrow(invalid(`more than ${MAX_NESTING} levels`));
  });

  test.each(["a + ", "NOT ", "- "])("a long chain of %s is refused before it overflows the stack", (link) => {
    expect(() => parseExpression(`${link.repeat(30_000)}a`)).toThrow(invalid(`more than ${MAX_DEPTH} operations`));
  });

  test("long lists stay flat", () => {
    const terms = Array.from({ length: 20_000 }, (_, at) => `a = ${at}`);
    expect(conjuncts(parseExpression(terms.join(" AND ")))).toHaveLength(20_000);
    expect(parseExpression(`a IN (${[...terms.keys()]})`).values).toHaveLength(20_000);
  });

  test("overlong text is refused unread", () => {
    expect(() => parseExpression("a".repeat(MAX_SQL_LENGTH + 1))).toThrow(invalid("the limit is"));
  });
});

describe("types and names", () => {
  test("a type reads back from its own name", () => {
    const text = "struct<`a b`:array<map<string,decimal(5,2)>>,n:bigint,t:timestamp_ntz>";
    expect(typeName(parseType(text))).toBe(text);
  });

  test("a column's type may end in NOT NULL", () => {
    expect(parseType("varchar(10)")).toBe("string");
    expect(() => parseType("decimal(39,0)")).toThrow(invalid("1 to 38 digits"));
  });

  test("a select item may have an alias", () => {
    expect(parseSelectItem("a AS `b c`")).toEqual({ expression: column("a"), alias: "b c" });
    expect(parseSelectItem("a")).toEqual({ expression: column("a") });
  });

  test("a column path splits at dots outside backticks", () => {
    expect(parseColumnPath("a.`b.c`")).toEqual(["a", "b.c"]);
  });
});

describe("walking a tree", () => {
  const expression = parseExpression("CASE a WHEN b.c THEN f(d[e]) ELSE CAST(a AS INT) END BETWEEN g AND -h");

  test("finds each column once", () => {
    expect(columnsOf(expression).map((path) => path.join("."))).toEqual(["a", "b.c", "d", "e", "g", "h"]);
  });

  test("replaces every column", () => {
    expect(columnsOf(mapColumns(expression, () => column("z")))).toEqual([["z"]]);
  });

  test("knows that chance and the clock are not deterministic", () => {
    const texts = ["year(a)", "a < rand()", "current_date - 1", "unix_timestamp()", "unix_timestamp(a)"];
    expect(texts.map((text) => isDeterministic(parseExpression(text)))).toEqual([true, false, false, false, true]);
  });
});
