/** Decides from a file's partition values and statistics whether any of its rows could match a predicate. */

import { findField, isFloating, isStruct, type StructField, type StructType } from "../protocol/types.ts";
import { and, type ComparisonOperator, compare, type Expression, type ExpressionOf, isNull, literal } from "./ast.ts";
import { type Constant, type Key, type Ordering, orderingOf, prefixSpan, type Span } from "./bounds.ts";
import { isDatetime } from "./datetime-text.ts";
import { isComparedAsDecimal } from "./decimal-text.ts";

export interface ColumnFacts {
  /** A partition value as the log has it, with null for a null or empty one. */
  readonly exact?: string | null;
  /** As `JSON.parse` reads them from the statistics. */
  readonly min?: unknown;
  readonly max?: unknown;
  readonly nullCount?: number;
}

export interface FileFacts {
  /** The rows in the Parquet file, deleted ones included. */
  readonly numRecords?: number;
  /**
   * § Per-file Statistics: wide bounds still enclose every row, and a wide null count still means something when it
   * is none or all. Skipping draws no other conclusion, so it holds either way.
   */
  /** `path` is the logical one, in the schema's own case. */
  column(path: readonly string[]): ColumnFacts;
}

type FileTest = (file: FileFacts) => boolean;

interface Column {
  readonly path: readonly string[];
  readonly field: StructField;
}

const MOST_PARTITIONS_REMEMBERED = 4096;

const KEEP: FileTest = () => true;
const SKIP: FileTest = () => false;

/** The test is false only when no row of the file can make `predicate` true. What it cannot judge, it keeps. */
export function compileSkipping(predicate: Expression, schema: StructType): (file: FileFacts) => boolean {
  return mayBe(true, predicate, schema);
}

/** NOT cannot just invert a test, since a row may give null. So each node is asked for one outcome. */
function mayBe(outcome: boolean, node: Expression, schema: StructType): FileTest {
  switch (node.kind) {
    case "literal":
      return node.text === null || (node.type === "boolean" && node.text === String(!outcome)) ? SKIP : KEEP;
    case "column":
      return mayBe(outcome, compare("=", node, literal(true)), schema);
    case "not":
      return mayBe(!outcome, node.operand, schema);
    case "and":
    case "or": {
      const tests = node.operands.map((operand) => mayBe(outcome, operand, schema));
      return (node.kind === "and") === outcome ? every(tests) : some(tests);
    }
    case "isNull":
      return nullTest(outcome, columnOf(node.operand, schema));
    case "between":
      return mayBe(outcome, and(compare(">=", node.operand, node.low), compare("<=", node.operand, node.high)), schema);
    case "compare":
      return comparisonTest(outcome, node, schema);
    case "in":
      return listTest(outcome, node, schema);
    case "call":
      return outcome ? prefixTest(node, schema) : KEEP;
    default:
      return KEEP;
  }
}

function every(tests: readonly FileTest[]): FileTest {
  const useful = tests.filter((test) => test !== KEEP);
  return useful.length === 0 ? KEEP : (file) => useful.every((test) => test(file));
}

function some(tests: readonly FileTest[]): FileTest {
  return tests.includes(KEEP) ? KEEP : (file) => tests.some((test) => test(file));
}

/** Only primitive columns: writers disagree on what the null count of an array or a map counts. */
function columnOf(node: Expression, schema: StructType): Column | undefined {
  if (node.kind !== "column") return undefined;
  const path: string[] = [];
  let field: StructField | undefined;
  for (const name of node.path) {
    const parent = field?.type ?? schema;
    field = isStruct(parent) ? findField(parent, name) : undefined;
    if (!field) return undefined;
    path.push(field.name);
  }
  return field && typeof field.type === "string" && field.type !== "variant" ? { path, field } : undefined;
}

const DATETIME_READERS: ReadonlyMap<string, "date" | "timestamp"> = new Map([
  ["date", "date"],
  ["to_date", "date"],
  ["timestamp", "timestamp"],
  ["to_timestamp", "timestamp"],
]);

/** Null for NULL, and undefined for what is not a constant. */
function constantOf(node: Expression, beside?: Column): Constant | null | undefined {
  if (node.kind === "literal") {
    if (node.text === null) return null;
    const isDecimal = beside && node.type === "string" && isComparedAsDecimal(node.text, beside.field.type);
    return { type: isDecimal ? beside.field.type : node.type, text: node.text };
  }
  const [type, source] =
    node.kind === "cast"
      ? [node.type, node.operand]
      : node.kind === "call" && node.args.length === 1
        ? [DATETIME_READERS.get(node.name), node.args[0]]
        : [];
  const isText = source?.kind === "literal" && source.type === "string";
  return type && isDatetime(type) && isText && source.text !== null ? { type, text: source.text } : undefined;
}

function isAllNull(facts: ColumnFacts, file: FileFacts): boolean {
  if (facts.exact !== undefined) return facts.exact === null;
  return facts.nullCount !== undefined && facts.nullCount === file.numRecords;
}

function nullTest(outcome: boolean, column: Column | undefined): FileTest {
  if (!column) return KEEP;
  if (!outcome) return (file) => !isAllNull(file.column(column.path), file);
  return (file) => {
    const { exact, nullCount } = file.column(column.path);
    return exact === undefined ? nullCount !== 0 : exact === null;
  };
}

/** Whether a value between these bounds could pass. A bound is undefined when it is not known. */
type BoundsTest = (low: Key | undefined, high: Key | undefined) => boolean;

type Operator = Exclude<ComparisonOperator, "<=>">;

/** `operator` is the comparison that `passes` stands for, which tells the bounds it needs. */
function valueTest(column: Column, ordering: Ordering, operator: Operator, passes: BoundsTest): FileTest {
  const [above, below] = [operator.startsWith(">"), operator.startsWith("<")];
  // NaN is above every number in Spark, but many writers leave it out of the maximum.
  const nanMayPass = (above || operator === "!=") && isFloating(column.field.type);
  const byPartition = new Map<string, boolean>();
  return (file) => {
    const facts = file.column(column.path);
    if (typeof facts.exact !== "string") {
      const mayPass =
        nanMayPass ||
        passes(above ? undefined : ordering.minimum(facts.min), below ? undefined : ordering.maximum(facts.max));
      return mayPass && !isAllNull(facts, file);
    }
    let verdict = byPartition.get(facts.exact);
    if (verdict === undefined) {
      const value = ordering.partitionValue(facts.exact);
      verdict = passes(value?.low, value?.high);
      if (byPartition.size < MOST_PARTITIONS_REMEMBERED) byPartition.set(facts.exact, verdict);
    }
    return verdict;
  };
}

const MIRRORED = { "=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "<=>": "<=>" } as const;
const NEGATED = { "=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<" } as const;

function boundsTest(operator: Operator, value: Span): BoundsTest {
  switch (operator) {
    case "<":
      return (low) => low === undefined || low < value.high;
    case "<=":
      return (low) => low === undefined || low <= value.high;
    case ">":
      return (_, high) => high === undefined || high > value.low;
    case ">=":
      return (_, high) => high === undefined || high >= value.low;
    case "=":
      return overlapsAny([value]);
    case "!=":
      return escapesAll([value]);
  }
}

/** A binary search, since a merge may list thousands of keys. */
function overlapsAny(values: readonly Span[]): BoundsTest {
  const sorted = values.toSorted((a, b) => (a.high < b.high ? -1 : a.high > b.high ? 1 : 0));
  const lowestFrom = sorted.map((span) => span.low);
  for (let at = sorted.length - 2; at >= 0; at--) {
    if ((lowestFrom[at + 1] as Key) < (lowestFrom[at] as Key)) lowestFrom[at] = lowestFrom[at + 1] as Key;
  }
  return (low, high) => {
    let [first, end] = [0, low === undefined ? 0 : sorted.length];
    while (first < end) {
      const middle = (first + end) >> 1;
      if ((sorted[middle] as Span).high < (low as Key)) first = middle + 1;
      else end = middle;
    }
    return first < sorted.length && (high === undefined || (lowestFrom[first] as Key) <= high);
  };
}

function escapesAll(values: readonly Span[]): BoundsTest {
  const points = new Set(values.flatMap(({ low, high }) => (low === high ? [low] : [])));
  return (low, high) => low === undefined || low !== high || !points.has(low);
}

function comparisonTest(outcome: boolean, node: ExpressionOf<"compare">, schema: StructType): FileTest {
  const mirrored = node.left.kind !== "column";
  const [subject, other] = mirrored ? [node.right, node.left] : [node.left, node.right];
  const column = columnOf(subject, schema);
  const constant = constantOf(other, column);
  if (!column || constant === undefined) return KEEP;
  const written = mirrored ? MIRRORED[node.operator] : node.operator;
  if (written === "<=>") {
    if (constant === null) return nullTest(outcome, column);
    // TRY_CAST may turn out to be null.
    if (other.kind !== "literal") return KEEP;
    const equality = mayBe(outcome, compare("=", subject, other), schema);
    return outcome ? equality : some([equality, mayBe(true, isNull(subject), schema)]);
  }
  if (constant === null) return SKIP;
  const ordering = orderingOf(column.field, [constant.type]);
  const value = ordering?.constant(constant);
  if (!ordering || !value) return nullTest(false, column);
  const operator = outcome ? written : NEGATED[written];
  return valueTest(column, ordering, operator, boundsTest(operator, value));
}

function listTest(outcome: boolean, node: ExpressionOf<"in">, schema: StructType): FileTest {
  const column = columnOf(node.operand, schema);
  const listed = node.values.map((value) => constantOf(value, column));
  if (!column || listed.includes(undefined)) return KEEP;
  if (!outcome && listed.includes(null)) return SKIP;
  // A typed NULL matches nothing, but has a say in the type that the others are compared in.
  const types = node.values.map((value, at) => listed[at]?.type ?? (value as ExpressionOf<"literal">).type);
  const ordering = orderingOf(
    column.field,
    types.filter((type) => type !== "void"),
  );
  const values = listed.flatMap((constant) => (constant ? [ordering?.constant(constant)] : []));
  if (!ordering || !values.every((value) => value !== undefined)) return nullTest(false, column);
  return valueTest(column, ordering, outcome ? "=" : "!=", (outcome ? overlapsAny : escapesAll)(values));
}

function prefixTest({ name, args }: ExpressionOf<"call">, schema: StructType): FileTest {
  const [subject, other] = args;
  if ((name !== "like" && name !== "startswith") || !subject || !other || args.length > 2) return KEEP;
  const [column, pattern] = [columnOf(subject, schema), constantOf(other)];
  if (column?.field.type !== "string" || pattern?.type !== "string") return KEEP;
  const prefix = name === "like" ? pattern.text.replace(/[%_\\].*/s, "") : pattern.text;
  return valueTest(column, orderingOf(column.field, ["string"]) as Ordering, "=", overlapsAny([prefixSpan(prefix)]));
}
