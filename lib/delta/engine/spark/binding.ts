/**
 * Spark's meaning often needs an operand several times. Repeating its text would multiply the query's size at
 * every level of nesting, and would draw a random value anew each time.
 */

import { invalidSql } from "./typed.ts";

const LONGEST_REPEATED = 120;

/** The engine takes twice as long to plan a query for each lambda that is in another's body. */
const MOST_NESTED_LAMBDAS = 8;

/** Lambdas being built around the current point. Their variables are numbered by it, so none hides another. */
let openLambdas = 0;

function withVariables(count: number, build: (names: readonly string[]) => string): string {
  const depth = openLambdas++;
  try {
    return build(Array.from({ length: count }, (_, at) => `__alluvium_${depth}_${at}`));
  } finally {
    openLambdas--;
  }
}

function lambdaDepth(sql: string): number {
  // For each lambda whose body is being read, the brackets open where it began.
  const starts: number[] = [];
  let [brackets, deepest] = [0, 0];
  for (const [token] of sql.matchAll(/'[^']*'|"[^"]*"|lambda [^:]*:|[()[\]{},]/g)) {
    if (token.startsWith("lambda")) deepest = Math.max(deepest, starts.push(brackets));
    else if ("([{".includes(token)) brackets++;
    else if (token.length === 1) {
      if (starts.at(-1) === brackets) starts.pop();
      if (token !== ",") brackets--;
    }
  }
  return deepest;
}

function lambda(variables: readonly string[], body: string): string {
  if (lambdaDepth(body) >= MOST_NESTED_LAMBDAS) {
    throw invalidSql("The expression nests conditions or collections too deeply to be planned. Flatten it.");
  }
  return `lambda ${variables.join(", ")}: ${body}`;
}

function isRepeatable(sql: string): boolean {
  return sql.length <= LONGEST_REPEATED && !/\b(random|uuid)\(/.test(sql);
}

/** Calls `body` with SQL for the same values that it may repeat freely. */
export function bind<const Values extends readonly string[]>(
  values: Values,
  body: (...values: { -readonly [At in keyof Values]: string }) => string,
): string {
  const run = body as (...values: readonly string[]) => string;
  if (values.every(isRepeatable)) return run(...values);
  return withVariables(values.length, (names) => {
    const variables = values.map((value, at) => (isRepeatable(value) ? undefined : names[at]));
    const result = run(...values.map((value, at) => variables[at] ?? value));
    const passed = values.filter((_, at) => variables[at]);
    return `invoke(${lambda(
      variables.filter((name) => name !== undefined),
      result,
    )}, ${passed.join(", ")})`;
  });
}

/** The list of `body` applied to each element. */
export function mapList(list: string, body: (element: string) => string): string {
  return withVariables(1, (names) => `list_transform(${list}, ${lambda(names, body(names[0] as string))})`);
}

/** `sql`, or null when any of `values` is. The values must be bound. */
export function unlessNull(values: readonly string[], sql: string): string {
  return `CASE WHEN ${values.map((value) => `${value} IS NOT NULL`).join(" AND ")} THEN ${sql} END`;
}
