/**
 * Which rows of each table some part of a query's result depends on. The walk goes down the plan with what is asked for,
 * and with the facts that every row which matters makes true. An equality then **links** one reference to another: only
 * the rows that have the other's values are needed.
 *
 * Running the query on more of a table's rows than are needed does no harm, as long as only that part of the result is used.
 */

import { type Operator, type QueryShape, referencesIn } from "./plan.ts";
import {
  CAST,
  COALESCE,
  type Derivation,
  derivationOf,
  digitsOf,
  EQUAL,
  isCall,
  isExact,
  NOT_DISTINCT,
  originsOf,
  type Reference,
  replacing,
  type StoredValue,
  type Value,
} from "./values.ts";

interface Link {
  readonly kind: "link";
  /** The values wanted are those that the needed rows have in these columns. */
  readonly from: readonly StoredValue[];
  readonly matchesNulls: boolean;
}

type Demand =
  | ((Link | { readonly kind: "key" }) & { readonly value: Value })
  | { readonly kind: "changed"; readonly reference: Reference }
  | { readonly kind: "none" };

/** The rows of a reference that are needed. */
export type Cut =
  | (Link & { readonly column: string })
  /** Those that give one of the keys. */
  | { readonly kind: "key"; readonly column: string; readonly derivation: Derivation }
  /** Its changed rows stand in for the table. */
  | { readonly kind: "changed" }
  | { readonly kind: "none" };

export interface Need {
  readonly facts: readonly Value[];
  /** Absent if any row may be needed. */
  readonly cut?: Cut;
}

/** Each reference comes after those that it is linked from. */
export type Needs = ReadonlyMap<Reference, Need>;

export function needsOfWhole({ root }: QueryShape): Needs {
  return new Walk(root).needs;
}

/** For the rows of the result that have certain values in one column. */
export function needsOfKey({ root, outputs }: QueryShape, column: number): Needs {
  return new Walk(root, { kind: "key", value: outputs[column] as Value }).needs;
}

/**
 * For what some rows of a table add to the rows that `operator` gives. Undefined unless each of them adds its own,
 * whatever other rows the table has.
 */
export function needsOfChanged(operator: Operator, table: string): Needs | undefined {
  const [reference, another] = referencesIn(operator).filter((each) => each.table === table);
  if (!reference || another) return undefined;
  const { needs, emptied } = new Walk(operator, { kind: "changed", reference });
  const isEmpty = (name: string): boolean =>
    [...needs].every(([each, { cut }]) => each.table !== name || cut?.kind === "none");
  return needs.get(reference)?.cut?.kind === "changed" && emptied.every((branch) => givesNothing(branch, isEmpty))
    ? needs
    : undefined;
}

/** An aggregate with no groups has a row, even of no rows. */
function givesNothing(operator: Operator, isEmpty: (table: string) => boolean): boolean {
  if (operator.kind === "scan") return isEmpty(operator.reference.table);
  const empty = operator.inputs.map((input) => givesNothing(input, isEmpty));
  if (operator.kind === "join") return empty.includes(true);
  if (operator.kind === "lookup") return empty[0] === true;
  return !empty.includes(false) && (operator.kind !== "group" || operator.by.length > 0);
}

function makes(operator: Operator, value: Value): boolean {
  const { root } = derivationOf(value);
  if (isCall(root, COALESCE)) return root.args.every((arg) => makes(operator, arg));
  if (operator.kind === "scan") return root.kind === "stored" && root.reference === operator.reference;
  if (operator.kind === "set" && operator.columns.includes(root)) return true;
  return operator.inputs.some((input) => makes(input, root));
}

function isFor(operator: Operator, demand: Demand | undefined): boolean {
  if (demand?.kind === "changed") return referencesIn(operator).includes(demand.reference);
  return demand !== undefined && (demand.kind === "none" || makes(operator, demand.value));
}

function isFunctionOf(value: Value, by: readonly Value[]): boolean {
  if (value.kind === "constant" || by.some(({ id }) => id === value.id)) return true;
  return value.kind === "call" && value.args.every((arg) => isFunctionOf(arg, by));
}

/** Integers of any width compare as they are. */
const familyOf = (type: string | undefined): string | undefined => (type?.endsWith("INT") ? "INTEGER" : type);

class Walk {
  readonly needs = new Map<Reference, Need>();
  /** The branches of unions that are to give no rows. */
  readonly emptied: Operator[] = [];

  constructor(root: Operator, demand?: Demand) {
    this.#visit(root, demand, []);
  }

  #linkInto(operator: Operator, facts: readonly Value[]): Demand | undefined {
    for (const fact of facts) {
      if (!isCall(fact, EQUAL, NOT_DISTINCT)) continue;
      for (const [value, other] of [fact.args, fact.args.toReversed()] as [Value, Value][]) {
        const from = originsOf(other);
        if (makes(operator, value) && from?.every(({ reference }) => this.needs.get(reference)?.cut))
          return { kind: "link", value, from, matchesNulls: fact.name === NOT_DISTINCT };
      }
    }
    return undefined;
  }

  #visit(operator: Operator, asked: Demand | undefined, facts: readonly Value[]): void {
    const demand = isFor(operator, asked) ? asked : this.#linkInto(operator, facts);
    const byValue = demand && "value" in demand ? demand : undefined;
    const none = demand?.kind === "none" ? demand : undefined;
    switch (operator.kind) {
      case "scan":
        this.needs.set(operator.reference, { facts, cut: cutOf(demand, facts) });
        return;
      case "join": {
        const all = [...facts, ...operator.facts];
        const left = new Set(operator.inputs);
        while (left.size > 0) {
          const inputs = [...left];
          const next =
            inputs.find((input) => isFor(input, demand)) ??
            inputs.find((input) => this.#linkInto(input, all)) ??
            inputs[0];
          left.delete(next as Operator);
          this.#visit(next as Operator, demand, all);
        }
        return;
      }
      case "lookup": {
        const { inputs, mark } = operator;
        // NOT IN depends on whether any row at all is null.
        const needsAll = mark !== undefined && !facts.includes(mark);
        this.#visit(inputs[0], demand, facts);
        this.#visit(
          inputs[1],
          none,
          operator.facts.filter((fact) => !needsAll || isCall(fact, NOT_DISTINCT)),
        );
        return;
      }
      case "full join": {
        const root = byValue && derivationOf(byValue.value).root;
        const sides = root && isCall(root, COALESCE) ? root.args : [];
        const ids = (values: readonly Value[]): string =>
          values
            .map(({ id }) => id)
            .sort()
            .join();
        const isJoinColumn = operator.facts.some((fact) => isCall(fact, EQUAL) && ids(fact.args) === ids(sides));
        for (const input of operator.inputs) {
          const side = isJoinColumn ? sides.find((each) => makes(input, each)) : undefined;
          const value = byValue && root && side && replacing(byValue.value, new Map([[root.id, side]]));
          this.#visit(input, byValue && value ? { ...byValue, value } : none, []);
        }
        return;
      }
      case "group": {
        const { inputs, by } = operator;
        const isGrouped =
          byValue && derivationOf(byValue.value).chain.some(({ id }) => by.some((each) => each.id === id));
        this.#visit(
          inputs[0],
          isGrouped ? byValue : none,
          facts.filter((fact) => isFunctionOf(fact, by)),
        );
        return;
      }
      case "set":
        for (const [at, input] of operator.inputs.entries()) {
          const own = new Map(
            operator.columns.map((each) => [each.id, (each.kind === "either" && each.of[at]) || each]),
          );
          let inner = byValue ? { ...byValue, value: replacing(byValue.value, own) } : (none as Demand | undefined);
          if (demand?.kind === "changed" && operator.isUnionAll)
            inner = isFor(input, demand) ? demand : { kind: "none" };
          if (inner?.kind === "none" && !none) this.emptied.push(input);
          this.#visit(
            input,
            inner,
            facts.map((fact) => replacing(fact, own)),
          );
        }
    }
  }
}

function cutOf(demand: Demand | undefined, facts: readonly Value[]): Cut | undefined {
  if (!demand || !("value" in demand)) return demand && { kind: demand.kind };
  const derivation = derivationOf(demand.value);
  const { root, days } = derivation;
  if (root.kind !== "stored" || !isExact(root.type)) return undefined;
  if (demand.kind === "key") return { kind: "key", column: root.column, derivation };
  if (days !== undefined || demand.from.some(({ type }) => familyOf(type) !== familyOf(root.type))) return undefined;
  const isNeverNull = facts.some((fact) => isCall(fact, "OPERATOR_IS_NOT_NULL") && fact.args[0]?.id === root.id);
  const matchesNulls = demand.matchesNulls && !isNeverNull;
  // A null that an outer join has made is in no stored row.
  if (matchesNulls && demand.from.some(({ reference }) => reference.isPadded)) return undefined;
  return { kind: "link", column: root.column, from: demand.from, matchesNulls };
}

/** How each column of an aggregate's result changes with its rows. */
export type Totals = readonly ("key" | Extract<Value, { kind: "total" }>["name"])[];

/** Present if the result is the groups of `input`, each with all of its keys and only totals. */
export function totalsOf({
  root,
  outputs,
}: QueryShape): { input: Operator; totals: Totals; isOneRow: boolean } | undefined {
  if (root.kind !== "group" || !root.isAggregate) return undefined;
  const isOutput = (value: Value): boolean => isExact(value.type) && outputs.includes(value);
  const totals = outputs.map((value) => {
    // A sum of integers has 128 bits, and is often cast back.
    const inner =
      isCall(value, CAST) && value.args[0]?.type === "HUGEINT" && digitsOf(value.type) ? value.args[0] : value;
    if (inner.kind === "total") return inner.name;
    return isExact(value.type) && (value.kind === "constant" || root.by.some(({ id }) => id === value.id))
      ? "key"
      : undefined;
  });
  return root.by.every(isOutput) && totals.every((each) => each !== undefined)
    ? { input: root.inputs[0], totals, isOneRow: root.by.length === 0 }
    : undefined;
}
