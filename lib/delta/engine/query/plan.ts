/**
 * Reads the plan that DuckDB has bound and not yet optimized, from `json_serialize_plan`. Names, stars and macros are
 * resolved there, and a column is a position in its operator's input. DuckDB does not promise that format, so anything
 * unexpected leaves the query with no shape, and it then reads all rows.
 */

import {
  AND,
  CAST,
  COALESCE,
  callOf,
  derivationOf,
  digitsOf,
  isCall,
  isExact,
  type Reference,
  type Value,
} from "./values.ts";

/** What a query does to rows. Steps that take one row at a time, such as projections, leave no trace. */
export type Operator =
  | { readonly kind: "scan"; readonly reference: Reference }
  /** Inner joins and filters. Every row that they give makes all of `facts` true. */
  | { readonly kind: "join"; readonly inputs: readonly Operator[]; readonly facts: readonly Value[] }
  /**
   * An outer, semi, anti or ASOF join, or a subquery. What becomes of each row of the first input depends only on the
   * rows of the second that make `facts` true. `mark` is the result of an IN, in which a null counts too.
   */
  | {
      readonly kind: "lookup";
      readonly inputs: readonly [Operator, Operator];
      readonly facts: readonly Value[];
      readonly mark?: Value;
    }
  | { readonly kind: "full join"; readonly inputs: readonly [Operator, Operator]; readonly facts: readonly Value[] }
  /** Rows affect each other only where they agree in all of `by`. */
  | {
      readonly kind: "group";
      readonly inputs: readonly [Operator];
      readonly by: readonly Value[];
      readonly isAggregate?: boolean;
    }
  | {
      readonly kind: "set";
      readonly inputs: readonly Operator[];
      readonly columns: readonly Value[];
      readonly isUnionAll: boolean;
    };

export interface QueryShape {
  readonly root: Operator;
  readonly outputs: readonly Value[];
  /** For each table, the columns that its result can depend on. */
  readonly columns: ReadonlyMap<string, ReadonlySet<string>>;
  /** Whether ties, or rounding, can give the same rows another result. */
  readonly dependsOnOrder: boolean;
}

// biome-ignore lint/suspicious/noExplicitAny: DuckDB's JSON has no published form, and `PlanReader` checks what it takes
type Node = Readonly<Record<string, any>>;

interface Rows {
  readonly operator: Operator;
  readonly values: readonly Value[];
}

/** A `WITH` clause is read once for each use, which can double the plan at each level. */
const MAX_OPERATORS = 2000;
const NO_TABLE: Operator = { kind: "join", inputs: [], facts: [] };

class NotUnderstood extends Error {}

function refuse(): never {
  throw new NotUnderstood();
}

export function shapeOf(serialized: string): QueryShape | undefined {
  // Text that differs can be equal under a collation.
  if (/"collation":"[^"]/.test(serialized)) return undefined;
  try {
    const [plan = refuse()] = JSON.parse(serialized).plans ?? [];
    return new PlanReader().shapeOf(plan);
  } catch (error) {
    if (error instanceof NotUnderstood || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

export function referencesIn(operator: Operator): Reference[] {
  return operator.kind === "scan" ? [operator.reference] : operator.inputs.flatMap(referencesIn);
}

function typeOf({ id, type_info: info }: Node = {}): string | undefined {
  return id === "DECIMAL" ? `DECIMAL(${info?.width},${info?.scale ?? 0})` : id;
}

const kept = (values: readonly Value[], places: readonly number[] = []): readonly Value[] =>
  places.length > 0 ? places.map((at) => values[at] ?? refuse()) : values;

const conjunctsOf = (value: Value): Value[] => (isCall(value, AND) ? value.args.flatMap(conjunctsOf) : [value]);

/** Whether nulls in place of a table's columns make the value null too, as they do not a constant. */
function isNullWithItsRow(value: Value): boolean {
  const { root } = derivationOf(value);
  if (isCall(root, COALESCE)) return root.args.every(isNullWithItsRow);
  if (root.kind === "either") return root.of.every((each) => each.kind === "constant" || isNullWithItsRow(each));
  return root.kind === "stored";
}

function joined(inputs: readonly Operator[], facts: readonly Value[]): Operator {
  const inner = inputs.filter((input) => input.kind === "join");
  return {
    kind: "join",
    inputs: inputs.flatMap((input) => (input.kind === "join" ? input.inputs : input)),
    facts: [...facts, ...inner.flatMap((input) => input.facts)],
  };
}

class PlanReader {
  readonly #columns = new Map<string, Set<string>>();
  readonly #clauses = new Map<number, Node>();
  /** For each correlated subquery that is being read, the outer values that it sees. */
  readonly #correlated: (readonly Value[])[] = [];
  #dependsOnOrder = false;
  #operators = 0;
  #ids = 0;

  shapeOf(plan: Node): QueryShape {
    const { operator, values } = this.#rows(plan);
    for (const value of values) this.#use(value);
    return { root: operator, outputs: values, columns: this.#columns, dependsOnOrder: this.#dependsOnOrder };
  }

  #fresh(type?: string): { id: string; type?: string } {
    return { id: `#${this.#ids++}`, type };
  }

  #other(type?: string): Value {
    return { kind: "other", ...this.#fresh(type) };
  }

  #others(count: number): Value[] {
    return Array.from({ length: count }, () => this.#other());
  }

  #use(value: Value | undefined): void {
    if (value?.kind === "stored") this.#columns.get(value.reference.table)?.add(value.column);
    if (value?.kind === "either") for (const each of value.of) this.#use(each);
  }

  /** Counts every column that some part of the plan names as used, whatever that part is. */
  #useAll(part: unknown, input: readonly Value[]): void {
    if (typeof part !== "object" || part === null) return;
    if ((part as Node).type === "BOUND_COLUMN_REF") refuse();
    if ((part as Node).type === "BOUND_REF") this.#use(input[(part as Node).index]);
    for (const inner of Object.values(part)) this.#useAll(inner, input);
  }

  #value(node: Node, input: readonly Value[]): Value {
    const type = typeOf(node.return_type ?? node.value?.type);
    if (node.type === "BOUND_REF") {
      const value = input[node.index] ?? refuse();
      return (value.type ?? type) === type ? value : refuse();
    }
    if (node.type === "VALUE_CONSTANT") {
      const value = node.value.is_null ? null : node.value.value;
      const isPlain = value === null || typeof value === "string" || Number.isSafeInteger(value);
      return isPlain ? { kind: "constant", value, type, id: `${JSON.stringify(value)} ${type}` } : this.#other(type);
    }
    if (!/^BOUND_(FUNCTION|OPERATOR|CONJUNCTION)$/.test(node.expression_class)) return this.#other(type);
    const name = node.type === "BOUND_FUNCTION" ? node.qname?.path.at(-1) : node.type;
    const args = (node.children ?? []).map((child: Node) => this.#value(child, input));
    // These may keep a part of their meaning outside their arguments.
    const isOpaque = name === CAST ? node.function_data?.try_cast !== false : args.length === 0;
    return isOpaque ? this.#other(type) : callOf(name, args, type);
  }

  #rows(node: Node): Rows {
    if (++this.#operators > MAX_OPERATORS) refuse();
    const type = String(node.type).replace("LOGICAL_", "");
    const [first = {}, second = {}]: Node[] = node.children ?? [];
    switch (type) {
      case "GET":
        return this.#get(node);
      case "DUMMY_SCAN":
        return { operator: NO_TABLE, values: this.#others(1) };
      case "EMPTY_RESULT":
        return { operator: NO_TABLE, values: this.#others(node.return_types.length) };
      case "EXPRESSION_GET":
        return {
          operator: first.type === "LOGICAL_DUMMY_SCAN" ? NO_TABLE : refuse(),
          values: this.#others(node.expr_types.length),
        };
      case "DELIM_GET": {
        const outer = this.#correlated.at(-1) ?? [];
        if (outer.length !== node.chunk_types.length) refuse();
        return { operator: NO_TABLE, values: outer.map((of) => ({ kind: "outer", of, ...this.#fresh(of.type) })) };
      }
      case "MATERIALIZED_CTE":
        // It may be handed the outer values of a subquery, which each use would then read in another place.
        if (this.#correlated.length > 0) refuse();
        this.#clauses.set(node.table_index, first);
        return this.#rows(second);
      case "CTE_REF":
        return this.#rows(this.#clauses.get(node.cte_index) ?? refuse());
      case "UNION":
      case "EXCEPT":
      case "INTERSECT":
        return this.#set(node, type === "UNION" && node.setop_all === true);
      case "CROSS_PRODUCT":
      case "COMPARISON_JOIN":
      case "ANY_JOIN":
      case "ASOF_JOIN":
      case "DELIM_JOIN":
        return this.#join(node, type);
      default:
        return node.children?.length === 1 ? this.#unary(node, type, this.#rows(first)) : refuse();
    }
  }

  #get(node: Node): Rows {
    const { column_indexes: indexes = [], projected_input: passed = [], children = [] } = node;
    if (node.projection_ids?.length > 0) refuse();
    if (node.function_data?.table === undefined) {
      // A table function's arguments may read a table, by its name or through a `WITH` clause.
      if (/"function_data":\{[^}]*"table":|"type":"LOGICAL_CTE_REF"/.test(JSON.stringify(children))) refuse();
      return { operator: NO_TABLE, values: this.#others(Math.max(1, indexes.length) + passed.length) };
    }
    const reference = { table: String(node.function_data.table).toLowerCase() };
    if (!this.#columns.has(reference.table)) this.#columns.set(reference.table, new Set());
    const values = indexes.map(({ index }: Node): Value => {
      const column = node.names[index];
      if (column === undefined) return this.#other();
      return { kind: "stored", reference, column, ...this.#fresh(typeOf(node.returned_types[index])) };
    });
    return { operator: { kind: "scan", reference }, values };
  }

  #unary({ children: _, ...node }: Node, type: string, input: Rows): Rows {
    const { operator, values } = input;
    const read = (nodes: readonly Node[] = []): Value[] => nodes.map((each) => this.#value(each, values));
    const grouped = (by: readonly Value[]): Operator & { kind: "group" } => ({ kind: "group", inputs: [operator], by });
    const expressions: readonly Node[] = node.expressions ?? [];
    this.#useAll(type === "PROJECTION" ? expressions.filter((each) => each.type !== "BOUND_REF") : node, values);
    switch (type) {
      case "PROJECTION":
        return { operator, values: read(expressions) };
      case "FILTER":
        return {
          operator: joined([operator], read(expressions).flatMap(conjunctsOf)),
          values: kept(values, node.projection_map),
        };
      case "ORDER_BY":
        return { operator, values: kept(values, node.projections) };
      case "UNNEST":
        // It joins each row to its items, so an aggregate beneath it no longer gives one row for each group.
        return { operator: joined([operator], []), values: [...values, ...read(expressions)] };
      case "DISTINCT":
        this.#dependsOnOrder ||= node.distinct_type !== "DISTINCT";
        return { operator: grouped(read(node.distinct_targets)), values };
      case "WINDOW": {
        this.#dependsOnOrder = true;
        const [some = [], ...others] = expressions.map(({ partitions }) => read(partitions));
        const by = some.filter(({ id }) => others.every((list) => list.some((each) => each.id === id)));
        return { operator: grouped(by), values: [...values, ...read(expressions)] };
      }
      case "AGGREGATE_AND_GROUP_BY": {
        const groups = read(node.groups);
        const isRollup = node.grouping_sets?.length > 1;
        const totals = [
          ...expressions.map((each) => this.#total(each)),
          ...this.#others(node.grouping_functions?.length ?? 0),
        ];
        if (isRollup) return { operator: grouped([]), values: [...this.#others(groups.length), ...totals] };
        return { operator: { ...grouped(groups), isAggregate: true }, values: [...groups, ...totals] };
      }
      case "LIMIT":
      case "SAMPLE":
        this.#dependsOnOrder = true;
        return { operator: grouped([]), values };
      default:
        return refuse();
    }
  }

  #total({ qname, return_type, aggregate_type, filter }: Node): Value {
    const [name, type] = [qname?.path.at(-1), typeOf(return_type)];
    const isDistinct = aggregate_type !== "NON_DISTINCT";
    const isExtreme = (name === "min" || name === "max") && (isExact(type) || type === "DOUBLE" || type === "FLOAT");
    const adds = name === "count_star" || name === "count" || (name === "sum" && digitsOf(type) !== undefined);
    this.#dependsOnOrder ||= !isExtreme && !adds;
    if (!isExtreme && (!adds || isDistinct)) return this.#other(type);
    return { kind: "total", name: name !== "count_star" ? name : filter ? "count" : "rows", ...this.#fresh(type) };
  }

  #set(node: Node, isUnionAll: boolean): Rows {
    const branches = (node.children as Node[]).map((child) => this.#rows(child));
    const columns = Array.from({ length: node.column_count }, (_, at): Value => {
      const of = branches.map(({ values }) => (values.length === node.column_count && values[at]) || refuse());
      return {
        kind: "either",
        of,
        ...this.#fresh(of.every(({ type }) => type === of[0]?.type) ? of[0]?.type : undefined),
      };
    });
    if (!isUnionAll) for (const column of columns) this.#use(column);
    const inputs = branches.map(({ operator }) => operator);
    return { operator: { kind: "set", inputs, columns, isUnionAll }, values: columns };
  }

  #join(node: Node, type: string): Rows {
    const { children, conditions = [], condition, join_type: kind = "INNER" } = node;
    const correlated: readonly Node[] = node.duplicate_eliminated_columns ?? [];
    if (children.length !== 2 || node.delim_flipped || node.predicate) refuse();
    const left = this.#outerRows(children[0], correlated);
    this.#useAll(correlated, left.values);
    if (type === "DELIM_JOIN") this.#correlated.push(correlated.map((each) => this.#value(each, left.values)));
    const right = this.#rows(children[1]);
    if (type === "DELIM_JOIN") this.#correlated.pop();

    const both = [...left.values, ...right.values];
    const used = (part: Node, input: readonly Value[]): Value => {
      this.#useAll(part, input);
      return this.#value(part, input);
    };
    const compared = (conditions as Node[]).map((each) =>
      each.right
        ? callOf(each.comparison, [used(each.left, left.values), used(each.right, right.values)])
        : used(each.left, both),
    );
    const all = [...compared, ...(condition ? [used(condition, both)] : [])].flatMap(conjunctsOf);
    // An ASOF join takes the nearest row, and only then tests its other conditions.
    const facts = type === "ASOF_JOIN" ? compared.filter((_, at) => conditions[at].right) : all;
    this.#dependsOnOrder ||= type === "ASOF_JOIN";

    const inputs = [left.operator, right.operator] as const;
    const [lefts, rights] = [
      kept(left.values, node.left_projection_map).map((each) => (kind === "FULL" ? this.#padded(each) : each)),
      kept(right.values, node.right_projection_map).map((each) => (kind === "INNER" ? each : this.#padded(each))),
    ];
    const values = [...lefts, ...rights];
    if (kind === "INNER" && type !== "ASOF_JOIN" && type !== "DELIM_JOIN")
      return { operator: joined(inputs, facts), values };
    for (const reference of (kind === "FULL" ? inputs : [right.operator]).flatMap(referencesIn))
      reference.isPadded = true;
    if (kind === "FULL" && type !== "ASOF_JOIN") return { operator: { kind: "full join", inputs, facts }, values };
    const operator = { kind: "lookup", inputs, facts } as const;
    if (kind === "SEMI" || kind === "ANTI") return { operator, values: lefts };
    if (kind === "INNER" || kind === "LEFT" || kind === "SINGLE") return { operator, values };
    const mark = kind === "MARK" ? this.#other("BOOLEAN") : refuse();
    return { operator: { ...operator, mark }, values: [...lefts, mark] };
  }

  /** A value that an outer join may put a null in place of. */
  #padded(value: Value): Value {
    if (isNullWithItsRow(value)) return value;
    this.#use(value);
    return this.#other(value.type);
  }

  /** Where a subquery sees a list, DuckDB first numbers the outer rows. That is no window of the user's. */
  #outerRows(node: Node, correlated: readonly Node[]): Rows {
    const [only, another] = node.type === "LOGICAL_WINDOW" && correlated.length > 0 ? node.expressions : [];
    if (only?.type !== "WINDOW_ROW_NUMBER" || another || only.partitions?.length || only.orders?.length)
      return this.#rows(node);
    const { operator, values } = this.#rows(node.children[0]);
    if (!correlated.some(({ index }) => index === values.length)) refuse();
    return { operator, values: [...values, this.#other()] };
  }
}
