import { readFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { toStrftime } from "../../../../lib/delta/engine/spark/date-pattern.ts";
import { FUNCTIONS } from "../../../../lib/delta/engine/spark/functions/catalog.ts";
import { assign, resolveColumn, translate, translatePredicate } from "../../../../lib/delta/engine/spark/translate.ts";
import { call, column, literal, typedLiteral } from "../../../../lib/delta/expression/ast.ts";
import { parseExpression, parseType } from "../../../../lib/delta/expression/parse.ts";
import { field, struct } from "../../../../lib/delta/protocol/types.ts";
import { openEvaluator } from "./evaluate.ts";

const engine = await openEvaluator();
afterAll(() => engine.close());

const failure = (code, message) => expect.objectContaining({ code, message: expect.stringContaining(message) });
const nest = (times, wrap, core) => Array.from({ length: times }).reduce(wrap, core);

describe("where the engine's own SQL would differ", () => {
  test.each([
    ["CAST(7.9 AS BIGINT)", 7n],
    ['"a" || NULL', null],
    ["concat('a', NULL)", null],
    ["NULL <=> NULL", true],
    ["substring('abc', 0, 2)", "ab"],
    ["array(1, 2)[1]", 2],
    ["1.00 / 128", "0.007813"],
    ["round(1.005D, 2)", 1.01],
    ["CAST(1e10 AS STRING)", "1.0E10"],
    ["DATE '2024-01-31' + INTERVAL 1 MONTH", "2024-02-29"],
    ["dayofweek('2024-01-07')", 1],
  ])("%s is %s", async (text, expected) => {
    expect(await engine.evaluate(text)).toEqual(expected);
  });

  test.each(["CAST('1.6' AS INT)", "CAST('0x1F' AS INT)", "CAST(300 AS TINYINT)", "1 / 0", "array(1)[1]"])(
    "%s fails as a bad value",
    async (text) => {
      await expect(engine.evaluate(text)).rejects.toThrow("BAD_VALUE");
    },
  );

  test("a condition guards the division after it", async () => {
    const typed = translate(parseExpression("n != 0 AND 4 / n > 2"), [{ schema: parseType("struct<n:bigint>") }]);
    expect(await engine.values(typed, "FROM range(3) t(n)")).toEqual([false, true, false]);
  });

  test("a random value is drawn once however often its SQL is needed", async () => {
    const typed = translate(parseExpression("nullif(rand() < 0.5, true)"), []);
    expect(new Set(await engine.values(typed, "FROM range(200)"))).toEqual(new Set([false, null]));
  });
});

describe("user text never becomes engine SQL", () => {
  test("any string or name survives as itself", async () => {
    const awkward = fc
      .array(fc.constantFrom("'", '"', "\\", ")", ";--", "$1", "lambda x:", "😀", "a"), { minLength: 1 })
      .map((parts) => parts.join(""));
    await fc.assert(
      fc.asyncProperty(awkward, async (text) => {
        const typed = translate(
          {
            kind: "field",
            name: text,
            operand: call("named_struct", literal(text), call("right", literal(`\0${text}`), literal(999))),
          },
          [],
        );
        expect(await engine.values(typed)).toEqual([`\0${text}`]);
      }),
      { seed: 3, numRuns: 50 },
    );
  });

  test("a typed literal's text is a value", async () => {
    await expect(engine.values(translate(typedLiteral("long", "1) + (1"), []))).rejects.toThrow(
      "cannot be cast to bigint",
    );
  });

  test.each(["read_text", "getenv", "constructor"])("the function %s is refused with its position", (name) => {
    expect(() => translate(parseExpression(`1 + ${name}('x')`), [])).toThrow(
      failure("INVALID_SQL", `${name} (at character 5)`),
    );
  });
});

describe("large expressions", () => {
  test("grow in step with their nesting", async () => {
    const text = nest(60, (inner) => `nullif(${inner}, 0)`, "7");
    expect(translate(parseExpression(text), []).sql.length).toBeLessThan(20_000);
    expect(await engine.evaluate(text)).toBe(7);
  });

  test("may list many conditions that can fail", async () => {
    const terms = Array.from({ length: 700 }, (_, at) => `1 / (699 - ${at}) = 1`);
    expect(await engine.evaluate(terms.join(" OR "))).toBe(true);
  });

  test("are refused where planning would take exponential time", () => {
    const text = nest(30, (inner) => `int(string(1)) > 0 AND (${inner})`, "true");
    expect(() => translate(parseExpression(text), [])).toThrow(failure("INVALID_SQL", "too deeply"));
  });
});

describe("names", () => {
  const target = { schema: parseType("struct<Id:bigint,Info:struct<City:string>>"), alias: "t", sqlAlias: "target" };
  const source = { schema: parseType("struct<id:bigint,n:bigint>"), alias: "s", sqlAlias: "source" };

  test("resolve ignoring case, with or without an alias", () => {
    expect(resolveColumn(["T", "info", "city"], [target, source])).toEqual({
      scope: 0,
      path: ["Info", "City"],
      type: "string",
    });
    expect(resolveColumn(["N"], [target, source])).toEqual({ scope: 1, path: ["n"], type: "long" });
  });

  test("fail when two tables have them", () => {
    expect(() => resolveColumn(["id"], [target, source])).toThrow(failure("INVALID_SQL", "t.id or s.id"));
  });

  test("fail listing the columns that exist", () => {
    expect(() => resolveColumn(["nope"], [target])).toThrow(failure("COLUMN_NOT_FOUND", "Id, Info"));
    expect(() => resolveColumn(["info", "zip"], [target])).toThrow(failure("COLUMN_NOT_FOUND", "Info.City"));
  });

  test("may hold quotes and dots", async () => {
    const typed = translate(column('a".b'), [{ schema: struct([field('a".b', "long")]) }]);
    expect(await engine.values(typed, 'FROM range(1) t("a"".b")')).toEqual([0n]);
  });

  test("a join condition keeps its keys where the engine can hash them", async () => {
    const on = translatePredicate(parseExpression("1 / s.n > 0 AND t.id = CAST(s.id AS INT)"), [target, source]);
    const plan = await engine.query(
      `EXPLAIN FROM range(9999) target(id) JOIN (SELECT id, id n FROM range(9999) r(id)) source ON ${on}`,
    );
    expect(String(plan)).toMatch(/hash.join/i);
  });

  test("a predicate must be a boolean", () => {
    expect(() => translatePredicate(column("id"), [target])).toThrow(failure("INVALID_SQL", "true or false"));
  });
});

describe("storing a value in a column", () => {
  async function stored(text, typeText) {
    const type = parseType(typeText);
    return (await engine.values({ sql: assign(translate(parseExpression(text), []), type, "c"), type }))[0];
  }

  test.each([
    ["7.9", "int", 7],
    ["1.239", "decimal(5,2)", "1.24"],
    ["'2024-01-31'", "date", "2024-01-31"],
    ["NULL", "array<int>", null],
    ["named_struct('B', 1)", "struct<a:string,b:bigint>", { a: null, b: 1n }],
    ["struct(1, 2)", "struct<a:string,b:bigint>", { a: "1", b: 2n }],
    ["array(named_struct('b', 1, 'a', 2), NULL)", "array<struct<a:int,b:int>>", [{ a: 2, b: 1 }, null]],
    ["map(1, array(1.5))", "map<string,array<int>>", new Map([["1", [1]]])],
  ])("converts %s to %s", async (text, type, expected) => {
    expect(await stored(text, type)).toEqual(expected);
  });

  test.each([
    ["300", "tinyint"],
    ["'1.6'", "int"],
    ["array(1000)", "array<decimal(3,1)>"],
    ["double('NaN')", "bigint"],
  ])("fails on %s for %s, naming the column", async (text, type) => {
    await expect(stored(text, type)).rejects.toThrow(/BAD_VALUE.*column c/);
  });

  test.each([
    ["true", "int"],
    ["1", "timestamp"],
    ["array(1)", "string"],
    ["named_struct('z', 1)", "struct<a:int>"],
  ])("refuses %s for %s before any row is read", async (text, type) => {
    await expect(stored(text, type)).rejects.toEqual(failure("SCHEMA_MISMATCH", "column c"));
  });
});

test("a Java date pattern becomes a strftime format, or is refused", () => {
  expect(toStrftime("d/MM/yyyy 'at' HH:mm:ss.SSS%")).toBe("%-d/%m/%Y at %H:%M:%S.%g%%");
  expect(() => toStrftime("YYYY-ww")).toThrow(failure("INVALID_SQL", "holds YYYY"));
});

test("the manual lists every function", () => {
  const manual = readFileSync(new URL("../../../../docs/sql.md", import.meta.url), "utf8");
  expect([...FUNCTIONS.keys()].filter((name) => /\w/.test(name) && !manual.includes(`\`${name}\``))).toEqual([]);
});
