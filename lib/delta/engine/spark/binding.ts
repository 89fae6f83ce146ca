/**
 * Spark's meaning often needs an operand several times. Repeating its text would multiply the query's size at
 * every level of nesting, and would draw a random value anew each time.
 */

const LONGEST_REPEATED = 120;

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
    const bound = values.flatMap((value, at) => (isRepeatable(value) ? [] : [{ name: names[at], value }]));
    const result = run(...values.map((value, at) => (isRepeatable(value) ? value : (names[at] as string))));
    return `invoke(lambda ${bound.map(({ name }) => name).join(", ")}: ${result}, ${bound.map(({ value }) => value).join(", ")})`;
  });
}

/** The list of `body` applied to each element. */
export function mapList(list: string, body: (element: string) => string): string {
  return withVariables(1, ([name]) => `list_transform(${list}, lambda ${name}: ${body(name as string)})`);
}

/** `sql`, or null when any of `values` is. The values must be bound. */
export function unlessNull(values: readonly string[], sql: string): string {
  return `CASE WHEN ${values.map((value) => `${value} IS NOT NULL`).join(" AND ")} THEN ${sql} END`;
}
