import { AlluviumError } from "../../errors.ts";
import { withExactly } from "../engine/convert/exactly.ts";
import { positionColumns } from "../engine/parquet/scan-files.ts";
import type { Relation } from "../engine/relation.ts";
import { enforce } from "../engine/rules.ts";
import { call, column, type Expression, literal } from "../expression/ast.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { type DataType, findField, isStruct, type StructField } from "../protocol/types.ts";
import { defaultOf, generationOf, rulesOf } from "./constraints.ts";
import { isIdentity, withGenerated } from "./new-rows.ts";

export interface Assignment {
  /** Spelt as the schema spells it. */
  readonly path: readonly string[];
  /** An expression is stored by Spark's rules, which may round. A column is copied exactly, or not at all. */
  readonly value: Expression | { readonly kind: "copy"; readonly column: string } | { readonly kind: "default" };
}

interface Assigned {
  readonly rows: Relation;
  /** Each assigned top-level column, and the hidden column that holds its new value. */
  readonly targets: readonly (readonly [field: StructField, hidden: string])[];
}

/** Evaluates every assignment against the old row. `old` gives a part of a struct that none of them sets. */
function evaluate(
  rows: Relation,
  definition: TableDefinition,
  assignments: readonly Assignment[],
  old: (path: string[]) => Expression,
): Assigned {
  const byColumn = new Map<StructField, Assignment[]>();
  for (const assignment of assignments) {
    const field = findField(definition.schema, assignment.path[0] as string) as StructField;
    if (assignment.value.kind === "default" && (generationOf(field) || isIdentity(field))) continue;
    byColumn.set(field, [...(byColumn.get(field) ?? []), assignment]);
  }
  const targets = [...byColumn.keys()].map((field, at) => [field, rows.engine.hidden(`new${at}`)] as const);
  const copied = (field: StructField): string | undefined => {
    const [{ value }] = byColumn.get(field) as [Assignment];
    return value.kind === "copy" ? value.column : undefined;
  };
  const computed = targets
    .filter(([field]) => !copied(field))
    .map(([field, name]) => ({
      name,
      type: field.type,
      label: field.name,
      expression: combine(field, field.type, [field.name], byColumn.get(field) ?? [], old),
    }));
  const copies = targets.flatMap(([field, name]) =>
    copied(field) ? [[{ ...field, name }, copied(field) as string, field.name] as const] : [],
  );
  return { rows: withExactly(rows.with(computed), copies), targets };
}

function combine(
  top: StructField,
  type: DataType,
  path: string[],
  assignments: readonly Assignment[],
  old: (path: string[]) => Expression,
): Expression {
  const here = assignments.filter((each) => path.every((name, at) => each.path[at] === name));
  const whole = here.find((each) => each.path.length === path.length);
  if (here.length === 0) return old(path);
  if (whole && here.length === 1) return whole.value.kind === "default" ? defaultOf(top) : (whole.value as Expression);
  if (whole || !isStruct(type))
    throw new AlluviumError("INVALID_SQL", `Column ${path.join(".")} is set twice. Set it once.`);
  return call(
    "named_struct",
    ...type.fields.flatMap((each) => [literal(each.name), combine(top, each.type, [...path, each.name], here, old)]),
  );
}

/** The assigned columns alone, for an insert. */
export function insertedValues(
  rows: Relation,
  definition: TableDefinition,
  assignments: readonly Assignment[],
): Relation {
  const assigned = evaluate(rows, definition, assignments, () => literal(null));
  const names = assigned.targets.map(([field]) => field.name);
  return assigned.rows.pick(assigned.targets.map(([, hidden]) => hidden)).rename((_, at) => names[at] as string);
}

/** Table rows after an update, checked, with their old positions and row ids. */
export function updatedRows(
  rows: Relation,
  definition: TableDefinition,
  assignments: readonly Assignment[],
  skipUnchanged = false,
): Relation {
  const assigned = evaluate(rows, definition, assignments, (path) => column(...path));
  const fields = assigned.targets.map(([field]) => field);
  const identity = fields.find(isIdentity);
  if (identity)
    throw new AlluviumError("INVALID_SQL", `Column ${identity.name} is an identity column, so it cannot be updated.`);
  const changed = skipUnchanged
    ? assigned.rows.whereDifferent(assigned.targets.map(([field, hidden]) => [field.name, hidden]))
    : assigned.rows;
  const replaced = changed.with(assigned.targets.map(([{ name }, hidden]) => ({ name, expression: column(hidden) })));
  const whole = withGenerated(
    replaced,
    definition.schema.fields.filter((field) => !fields.includes(field)),
  );
  const kept = [...definition.schema.fields, ...(definition.rowTracking ? [definition.rowTracking.id] : [])].map(
    ({ name }) => name,
  );
  return enforce(whole.pick([...kept, ...positionColumns(rows.engine)]), rulesOf(definition));
}
