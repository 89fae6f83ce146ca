import { type DataType, decimal } from "../protocol/types.ts";

export type ComparisonOperator = "=" | "!=" | "<" | "<=" | ">" | ">=" | "<=>";
export type ArithmeticOperator = "+" | "-" | "*" | "/" | "%" | "div" | "&" | "|" | "^";

export interface CaseBranch {
  readonly when: Expression;
  readonly result: Expression;
}

/** A Spark SQL expression whose names are not yet resolved. */
export type Expression =
  /** A table alias, if one was written, is `path[0]`. */
  | { readonly kind: "column"; readonly path: readonly string[] }
  /** `text` is the value as § Partition Value Serialization writes it. */
  | { readonly kind: "literal"; readonly type: DataType; readonly text: string | null }
  /** Days stand apart from microseconds because a date plus days is still a date. */
  | { readonly kind: "interval"; readonly unit: "month" | "day" | "microsecond"; readonly amount: bigint }
  | { readonly kind: "and" | "or"; readonly operands: readonly Expression[] }
  | { readonly kind: "not" | "isNull"; readonly operand: Expression }
  | {
      readonly kind: "compare";
      readonly operator: ComparisonOperator;
      readonly left: Expression;
      readonly right: Expression;
    }
  | {
      readonly kind: "arithmetic";
      readonly operator: ArithmeticOperator;
      readonly left: Expression;
      readonly right: Expression;
    }
  | { readonly kind: "in"; readonly operand: Expression; readonly values: readonly Expression[] }
  | { readonly kind: "between"; readonly operand: Expression; readonly low: Expression; readonly high: Expression }
  | {
      readonly kind: "case";
      readonly operand?: Expression;
      readonly branches: readonly CaseBranch[];
      readonly otherwise?: Expression;
    }
  /** A lenient cast is TRY_CAST. */
  | { readonly kind: "cast"; readonly operand: Expression; readonly type: DataType; readonly lenient: boolean }
  | { readonly kind: "field"; readonly operand: Expression; readonly name: string }
  | { readonly kind: "subscript"; readonly operand: Expression; readonly index: Expression }
  /** `name` is in lower case. `offset` is where the call starts in the text it was parsed from. */
  | { readonly kind: "call"; readonly name: string; readonly args: readonly Expression[]; readonly offset?: number };

export type ExpressionOf<Kind extends Expression["kind"]> = Expression & { readonly kind: Kind };

export function column(...path: readonly string[]): Expression {
  return { kind: "column", path };
}

export function typedLiteral(type: DataType, text: string | null): Expression {
  return { kind: "literal", type, text };
}

/** A whole number takes the narrowest of int, bigint and decimal that holds it, as it does in SQL text. */
export function literal(value: string | number | bigint | boolean | null): Expression {
  if (value === null) return typedLiteral("void", null);
  if (typeof value === "string") return typedLiteral("string", value);
  if (typeof value === "boolean") return typedLiteral("boolean", String(value));
  if (typeof value === "number" && !Number.isSafeInteger(value)) return typedLiteral("double", String(value));
  const whole = BigInt(value);
  const text = String(whole);
  if (BigInt.asIntN(32, whole) === whole) return typedLiteral("integer", text);
  if (BigInt.asIntN(64, whole) === whole) return typedLiteral("long", text);
  return typedLiteral(decimal(text.replace("-", "").length, 0), text);
}

/** `and` and `or` for lists too long to pass as arguments. */
export function junction(kind: "and" | "or", operands: readonly Expression[]): Expression {
  if (operands.length > 1) return { kind, operands };
  return operands[0] ?? literal(kind === "and");
}

export function and(...operands: readonly Expression[]): Expression {
  return junction("and", operands);
}

export function or(...operands: readonly Expression[]): Expression {
  return junction("or", operands);
}

export function not(operand: Expression): Expression {
  return { kind: "not", operand };
}

export function isNull(operand: Expression): Expression {
  return { kind: "isNull", operand };
}

export function compare(operator: ComparisonOperator, left: Expression, right: Expression): Expression {
  return { kind: "compare", operator, left, right };
}

export function inList(operand: Expression, values: readonly Expression[]): Expression {
  return values.length === 0 ? literal(false) : { kind: "in", operand, values };
}

export function call(name: string, ...args: readonly Expression[]): Expression {
  return { kind: "call", name: name.toLowerCase(), args };
}

export function cast(operand: Expression, type: DataType): Expression {
  return { kind: "cast", operand, type, lenient: false };
}

/** The same node over new children. */
function mapChildren(node: Expression, map: (child: Expression) => Expression): Expression {
  const all = (children: readonly Expression[]): Expression[] => children.map((child) => map(child));
  switch (node.kind) {
    case "column":
    case "literal":
    case "interval":
      return node;
    case "and":
    case "or":
      return { ...node, operands: all(node.operands) };
    case "not":
    case "isNull":
    case "cast":
    case "field":
      return { ...node, operand: map(node.operand) };
    case "compare":
    case "arithmetic":
      return { ...node, left: map(node.left), right: map(node.right) };
    case "in":
      return { ...node, operand: map(node.operand), values: all(node.values) };
    case "between":
      return { ...node, operand: map(node.operand), low: map(node.low), high: map(node.high) };
    case "case":
      return {
        kind: "case",
        ...(node.operand && { operand: map(node.operand) }),
        branches: node.branches.map((branch) => ({ when: map(branch.when), result: map(branch.result) })),
        ...(node.otherwise && { otherwise: map(node.otherwise) }),
      };
    case "subscript":
      return { ...node, operand: map(node.operand), index: map(node.index) };
    case "call":
      return { ...node, args: all(node.args) };
  }
}

export function childrenOf(node: Expression): Expression[] {
  const children: Expression[] = [];
  mapChildren(node, (child) => {
    children.push(child);
    return child;
  });
  return children;
}

/** The terms that must all be true for `predicate` to be true. */
export function conjuncts(predicate: Expression): Expression[] {
  return predicate.kind === "and" ? predicate.operands.flatMap(conjuncts) : [predicate];
}

/** Each distinct column path, as written, in order of first use. */
export function columnsOf(expression: Expression): (readonly string[])[] {
  const paths = new Map<string, readonly string[]>();
  mapColumns(expression, (path) => {
    paths.set(JSON.stringify(path), path);
    return column(...path);
  });
  return [...paths.values()];
}

export function mapColumns(expression: Expression, replace: (path: readonly string[]) => Expression): Expression {
  if (expression.kind === "column") return replace(expression.path);
  return mapChildren(expression, (child) => mapColumns(child, replace));
}

const VOLATILE = new Set([
  "rand",
  "random",
  "uuid",
  "now",
  "current_timestamp",
  "localtimestamp",
  "current_date",
  "curdate",
]);

/** The same expression with each reading of the clock replaced by one time, as Spark does for a whole statement. */
export function atTime(expression: Expression, epochMs: number): Expression {
  if (expression.kind === "call" && expression.args.length === 0) {
    const { name } = expression;
    const [day, time] = new Date(epochMs).toISOString().slice(0, -1).split("T");
    if (name === "now" || name === "current_timestamp") return typedLiteral("timestamp", `${day} ${time}`);
    if (name === "localtimestamp") return typedLiteral("timestamp_ntz", `${day} ${time}`);
    if (name === "current_date" || name === "curdate") return typedLiteral("date", day as string);
    if (name === "unix_timestamp") return typedLiteral("long", String(Math.floor(epochMs / 1000)));
  }
  return mapChildren(expression, (child) => atTime(child, epochMs));
}

/** Whether the same row always gives the same value. Reading the clock counts as not. */
export function isDeterministic(expression: Expression): boolean {
  if (expression.kind === "call") {
    if (VOLATILE.has(expression.name)) return false;
    if (expression.name === "unix_timestamp" && expression.args.length === 0) return false;
  }
  return childrenOf(expression).every(isDeterministic);
}
