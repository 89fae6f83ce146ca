import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { translate, translatePredicate } from "../../../lib/delta/engine/spark/translate.ts";
import { typedLiteral } from "../../../lib/delta/expression/ast.ts";
import { parseExpression, parseType } from "../../../lib/delta/expression/parse.ts";
import { compileSkipping } from "../../../lib/delta/expression/skipping.ts";
import { field, struct } from "../../../lib/delta/protocol/types.ts";
import { openEvaluator } from "../engine/spark/evaluate.ts";

function keeps(predicate, type, facts, metadata = {}) {
  const schema = struct([{ ...field("X", parseType(type)), metadata }]);
  return compileSkipping(parseExpression(predicate), schema)({ numRecords: 10, column: () => facts });
}

const TENS = { min: 10, max: 20, nullCount: 0 };
const JANUARY = { min: "2024-01-01", max: "2024-01-31" };

describe("a file is skipped", () => {
  test.each([
    ...[
      "x < 10",
      "x > 20",
      "21 <= x",
      "x = 9.5",
      "x = '21'",
      "x IN (1, 30, NULL)",
      "x NOT IN (1, NULL)",
      "x BETWEEN 21 AND 30",
    ].map((each) => [each, "int", TENS]),
    ...[
      "x NOT BETWEEN 10 AND 20",
      "x IS NULL",
      "x <=> 5",
      "x = NULL",
      "NOT (x >= 10 OR abs(x) = 1)",
      "x > 30 AND abs(x) = 1",
      "false",
    ].map((each) => [each, "bigint", TENS]),
    ["x != 7", "int", { min: 7, max: 7 }],
    ["x = 1 OR x IS NOT NULL", "int", { nullCount: 10 }],
    ["x = 30", "double", TENS],
    ["x > 20.01", "decimal(30,2)", TENS],
    ["x", "boolean", { min: false, max: false }],
    ["x LIKE 'd%'", "string", { min: "a", max: "c" }],
    ["x >= '2024-02-01'", "date", JANUARY],
    ["x < to_date('2024-01-01')", "date", JANUARY],
    ["x > TIMESTAMP '2024-01-01 13:00:00'", "timestamp", { max: "2024-01-01T14:00:00.000+02:00" }],
    ["x = 1.5", "decimal(5,2)", { exact: "1.25" }],
    ["x > 1.5", "double", { exact: "1.25" }],
    ["x = 2024", "string", { exact: "2023" }],
    ["x != 'a'", "string", { exact: null }],
  ])("when %s cannot hold for a %s with %j", (predicate, type, facts) => {
    expect(keeps(predicate, type, facts)).toBe(false);
  });

  test("by a nested column, which is asked for in the schema's case", () => {
    const schema = struct([field("Outer", struct([field("Inner", "integer")]))]);
    const column = (path) => (path.join() === "Outer,Inner" ? TENS : {});
    expect(compileSkipping(parseExpression("outer.INNER = 1"), schema)({ column })).toBe(false);
  });
});

describe("a file is kept", () => {
  test.each([
    ["it has no statistics", "x = 1 AND x IS NULL", "int", {}],
    ["the predicate is not understood", "x + 100 = 111", "int", TENS],
    ["JSON.parse rounded a long", "x > 9007199254740992", "bigint", JSON.parse('{"max": 9007199254740993}')],
    [
      "JSON.parse rounded a decimal",
      "x != 1234567890123456.78",
      "decimal(18,2)",
      JSON.parse('{"min": 1234567890123456.78, "max": 1234567890123456.79}'),
    ],
    ["a string maximum was cut short", "x = 'abcz'", "string", { min: "abc", max: "abc" }],
    ["the tie-breaker sorts below an emoji", "x = 'a😀'", "string", { min: "a", max: "a\ufffd" }],
    ["UTF-8 orders strings differently from UTF-16", "x > '\\uff5e'", "string", { min: "😀", max: "😀" }],
    ["a finite maximum may hide NaN", "x > 100", "double", TENS],
    [
      "a timestamp maximum was cut to milliseconds",
      "x = '2024-01-01 00:00:00.000999'",
      "timestamp",
      { max: "2024-01-01T00:00:00.000Z" },
    ],
    ["a widened timestamp has date bounds", "x = TIMESTAMP_NTZ '2024-01-31 00:00:00'", "timestamp_ntz", JANUARY],
    ["text is compared as a number", "x = 9", "string", { min: "10", max: "8" }],
    ["only some of its values are null", "x IS NULL AND x IS NOT NULL", "int", { nullCount: 4 }],
  ])("when %s", (_, predicate, type, facts) => {
    expect(keeps(predicate, type, facts)).toBe(true);
  });

  test("when its bounds were a float's before the column was widened", () => {
    const widened = { "delta.typeChanges": [{ fromType: "float", toType: "double" }] };
    expect(keeps("x = 1.100000023841858", "double", { min: 1.1, max: 1.1 }, widened)).toBe(true);
  });
});

const LONG_TEXT = "a".repeat(31);
const asNumber = (text) => JSON.parse(text);
const toMillis = (text) => `${text.replace(" ", "T").slice(0, 23)}Z`;
const cutText = (text) => [...text].slice(0, 32).join("");

/** Values in ascending order, and the lossy way that some writer records each as a bound. */
const COLUMNS = {
  i: ["int", asNumber, ["-3", "0", "1", "2", "16777217"]],
  l: ["bigint", asNumber, ["-9223372036854775808", "1", "9007199254740992", "9007199254740993", "9223372036854775807"]],
  m: ["decimal(5,2)", asNumber, ["-0.01", "1.00", "1.10", "2.50"]],
  w: ["decimal(38,20)", asNumber, ["0.99999999999999999999", "1", "1.00000000000000000001", "9007199254740992.5"]],
  g: [
    "decimal(38,0)",
    asNumber,
    ["1", "3", "99999999999999999999999999999999999998", "99999999999999999999999999999999999999"],
  ],
  f: ["float", Number, ["-Infinity", "0", "1.1", "16777216", "NaN"]],
  d: ["double", Number, ["-0.0", "1", "1.1", "9007199254740992", "Infinity", "NaN"]],
  s: [
    "string",
    cutText,
    ["a", `${LONG_TEXT}a`, `${LONG_TEXT}ab`, `${LONG_TEXT}a😀`, `${LONG_TEXT}😀z`, "b", "\uff5e", "😀"],
  ],
  dt: ["date", String, ["1969-12-31", "2024-01-01", "2024-01-02"]],
  ts: [
    "timestamp",
    toMillis,
    [
      "1969-12-31 23:59:59.999500",
      "2024-01-01 00:00:00.000000",
      "2024-01-01 00:00:00.000001",
      "2024-01-01 00:00:00.000999",
      "2024-01-01 23:00:00.001000",
    ],
  ],
  b: ["boolean", asNumber, ["false", "true"]],
};
const NUMBERS = ["i", "l", "m", "w", "g", "f", "d"];
const schema = struct(Object.entries(COLUMNS).map(([name, [type]]) => field(name, parseType(type))));

function constantsFor(name) {
  const own = COLUMNS[name][2].map((text) => `'${text}'`);
  if (name === "b") return [...own, "true", "false"];
  if (name === "s") return own;
  if (NUMBERS.includes(name)) {
    const plain = NUMBERS.flatMap((each) => COLUMNS[each][2]).filter((text) => /\d$/.test(text));
    return [...own, ...plain, "1.1F", "1.1D", "9007199254740992D", "double('NaN')"];
  }
  const times = [...COLUMNS.dt[2], ...COLUMNS.ts[2], "2024-01-02 01:00:00+02:00"];
  return times.flatMap((text) => [
    `'${text}'`,
    `DATE '${text}'`,
    `TIMESTAMP '${text}'`,
    `TIMESTAMP_NTZ '${text}'`,
    `date('${text}')`,
  ]);
}

const leaf = fc.constantFrom(...Object.keys(COLUMNS)).chain((name) => {
  const constant = fc.constantFrom(...constantsFor(name), "NULL");
  const operator = fc.constantFrom("=", "!=", "<", "<=", ">", ">=", "<=>");
  return fc.oneof(
    fc.tuple(operator, constant).map(([op, value]) => `${name} ${op} ${value}`),
    fc.tuple(operator, constant).map(([op, value]) => `${value} ${op} ${name}`),
    fc.tuple(constant, constant).map(([low, high]) => `${name} BETWEEN ${low} AND ${high}`),
    fc.array(constant, { minLength: 1, maxLength: 3 }).map((values) => `${name} IN (${values})`),
    fc.constantFrom(
      `${name} IS NULL`,
      `${name} IS NOT NULL`,
      `s LIKE '${LONG_TEXT}a_'`,
      "s LIKE 'a%'",
      "startswith(s, '😀')",
      "b",
    ),
  );
});
const signed = fc.tuple(fc.constantFrom("", "NOT "), leaf).map((parts) => parts.join(""));
const joined = fc
  .tuple(fc.constantFrom("", "NOT"), signed, fc.constantFrom("AND", "OR"), signed)
  .map(([sign, ...rest]) => `${sign} (${rest.join(" ")})`);

const ROWS = 3;

/** One column of one file: its cells, and what the log says about them. */
function cellsAndFacts([, asBound, values]) {
  const index = fc.option(fc.nat(values.length - 1), { freq: 5 });
  const partition = index.map((at) => ({
    cells: Array(ROWS).fill(values[at] ?? null),
    facts: { exact: values[at] ?? null },
  }));
  const data = fc.array(index, { minLength: ROWS, maxLength: ROWS }).map((indexes) => {
    const ranked = indexes.filter((at) => at !== null && values[at] !== "NaN");
    const bounds = ranked.length > 0 && {
      min: asBound(values[Math.min(...ranked)]),
      max: asBound(values[Math.max(...ranked)]),
    };
    return {
      cells: indexes.map((at) => values[at] ?? null),
      facts: { ...bounds, nullCount: indexes.filter((at) => at === null).length },
    };
  });
  return fc.oneof(partition, data, data);
}

test("skipping never drops a file in which the engine finds a match", { tags: "slow" }, async () => {
  const files = fc.sample(fc.tuple(...Object.values(COLUMNS).map(cellsAndFacts)), { seed: 7, numRuns: 60 });
  const rows = files.flatMap((file, id) =>
    Array.from({ length: ROWS }, (_, row) => {
      const cells = file.map((each, at) => translate(typedLiteral(schema.fields[at].type, each.cells[row]), []).sql);
      return `(${id}, ${cells})`;
    }),
  );
  const engine = await openEvaluator();
  await engine.query(`CREATE TABLE t AS FROM (VALUES ${rows}) v(file, ${Object.keys(COLUMNS)})`);
  const facts = files.map((file) => ({
    numRecords: ROWS,
    column: ([name]) => file[Object.keys(COLUMNS).indexOf(name)].facts,
  }));
  let skipped = 0;
  await fc.assert(
    fc.asyncProperty(fc.oneof(signed, signed, joined), async (text) => {
      const predicate = parseExpression(text);
      const mayMatch = compileSkipping(predicate, schema);
      const matches = await engine.query(
        `SELECT DISTINCT file FROM t WHERE ${translatePredicate(predicate, [{ schema }])}`,
      );
      expect(matches.flat().filter((id) => !mayMatch(facts[id]))).toEqual([]);
      skipped += facts.filter((file) => !mayMatch(file)).length;
    }),
    { seed: 7, numRuns: 1000 },
  );
  engine.close();
  expect(skipped).toBeGreaterThan(15_000);
});
