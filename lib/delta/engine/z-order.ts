import { AlluviumError } from "../../errors.ts";
import { column } from "../expression/ast.ts";
import { field } from "../protocol/types.ts";
import type { Relation } from "./relation.ts";
import { translate } from "./spark/translate.ts";

const SAMPLE_ROWS = 16_384;
/** The ranks of all columns together fill this many bits, which is finer than any file or row group. */
const CURVE_BITS = 16;
export const MAX_Z_ORDER_COLUMNS = 8;

type Paths = readonly (readonly string[])[];

/** Sorts rows along a curve that keeps neighbours in every column together. One column is a plain sort. */
export async function zOrder(rows: Relation, paths: Paths): Promise<Relation> {
  const keys = keysOf(rows, paths);
  return rows.having(`ORDER BY ${keys.length === 1 ? `${keys[0]} NULLS FIRST` : (await curveOf(rows, keys)).sql}`);
}

/** Gives a function for any of the rows, which adds `name`: which of at most `count` even stretches of that curve each is on. */
export async function stretchesOf(
  rows: Relation,
  paths: Paths,
  name: string,
  count: number,
): Promise<(some: Relation) => Relation> {
  const { sql, bits } = await curveOf(rows, keysOf(rows, paths));
  const shift = Math.max(0, bits - Math.floor(Math.log2(count)));
  return (some) => some.withSql([{ field: field(name, "integer"), sql: `CAST((${sql}) >> ${shift} AS INTEGER)` }]);
}

function keysOf(rows: Relation, paths: Paths): string[] {
  return paths.map((path) => {
    const { sql, type } = translate(column(...path), [{ schema: rows.schema }]);
    if (typeof type === "string" && type !== "variant") return sql;
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `Column ${path.join(".")} is nested, so it has no order. Name a field inside it.`,
    );
  });
}

async function curveOf(rows: Relation, keys: readonly string[]): Promise<{ sql: string; bits: number }> {
  // Ranks, unlike values, spread evenly whatever the type and the skew.
  const bits = Math.min(keys.length === 1 ? 8 : 6, Math.floor(CURVE_BITS / keys.length));
  const cuts = Array.from({ length: 2 ** bits - 1 }, (_, at) => (at + 1) / 2 ** bits);
  const sample = `SELECT ${keys.map((key, at) => `${key} AS k${at}`).join(", ")} FROM (${rows.sql}) USING SAMPLE reservoir(${SAMPLE_ROWS} ROWS) REPEATABLE (1)`;
  const quantiles = keys.map((_, at) => `quantile_disc(k${at}, [${cuts.join(", ")}])`);
  const variable = rows.engine.newName();
  await rows.engine.run(`SET VARIABLE ${variable} = (SELECT row(${quantiles.join(", ")}) FROM (${sample}))`);

  // A binary search whose leaves hold each rank with its bits already spread to their places on the curve.
  const search = (at: number, low: number, high: number): string => {
    if (high - low === 1)
      return String(
        Number.parseInt([...low.toString(2)].join("0".repeat(keys.length - 1)), 2) << (keys.length - 1 - at),
      );
    const middle = (low + high) / 2;
    const cut = `getvariable('${variable}')[${at + 1}][${middle}]`;
    return `CASE WHEN ${keys[at]} >= ${cut} THEN ${search(at, middle, high)} ELSE ${search(at, low, middle)} END`;
  };
  return { sql: keys.map((_, at) => search(at, 0, 2 ** bits)).join(" + "), bits: bits * keys.length };
}
