import { AlluviumError } from "../../../errors.ts";
import type { Assignment } from "../../data/assignments.ts";
import { isIdentity } from "../../data/new-rows.ts";
import { resolveColumn, type Scope, translate } from "../../engine/spark/translate.ts";
import { column, type Expression, mapColumns } from "../../expression/ast.ts";
import type { MergeClause, Sql } from "../../expression/statement.ts";
import { redefine } from "../../protocol/redefine.ts";
import { enforceSchema, mergeSchemas } from "../../protocol/schema-evolution.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import { field, findField, type StructField, type StructType, sameName, struct } from "../../protocol/types.ts";
import { resolveAssignments } from "../update.ts";

/** `except` names source columns that "all" leaves out. */
export type Clause = MergeClause & { readonly except?: readonly string[] };

export interface MergeRequest {
  readonly on: Sql;
  readonly clauses: readonly Clause[];
  readonly targetAlias?: string;
  readonly sourceAlias?: string;
  /** Adds the columns that the clauses set and the table lacks. */
  readonly schemaEvolution?: boolean;
}

export interface BoundClause {
  readonly when: MergeClause["when"];
  readonly action: MergeClause["action"];
  readonly condition?: Expression;
  readonly assignments: readonly Assignment[];
  /** It copies all of the source's columns. */
  readonly upserts: boolean;
}

/** A merge whose expressions name the target's columns plainly, and the source's by hidden names. */
export interface BoundMerge {
  readonly definition: TableDefinition;
  readonly on: Expression;
  readonly clauses: readonly BoundClause[];
}

export function bindMerge(
  table: TableDefinition,
  source: StructType,
  sourceName: (name: string) => string,
  request: MergeRequest,
): BoundMerge {
  checkClauses(request.clauses);
  const sourceScope: Scope = { schema: source, alias: request.sourceAlias };
  // Expressions see the table as it was, so that a column being added is not ambiguous.
  const targetScope: Scope = { schema: table.schema, alias: request.targetAlias };
  const scopesOf = {
    matched: [targetScope, sourceScope],
    notMatched: [sourceScope],
    notMatchedBySource: [targetScope],
  };
  const bind = (expression: Expression, scopes: readonly Scope[]): Expression => {
    translate(expression, scopes);
    return mapColumns(expression, (written) => {
      const { scope, path } = resolveColumn(written, scopes);
      return scopes[scope] === sourceScope ? column(sourceName(path[0] as string), ...path.slice(1)) : column(...path);
    });
  };
  const assigned = request.clauses.flatMap((clause) =>
    assignedFields(clause, source, targetScope, scopesOf[clause.when]),
  );
  const schema = assigned.reduce(
    (merged, each) => (request.schemaEvolution ? mergeSchemas(merged, struct([each])) : merged),
    table.schema,
  );
  const definition = request.schemaEvolution ? redefine(table, { schema }) : table;

  const clauses = request.clauses.map((clause): BoundClause => {
    const scopes = scopesOf[clause.when];
    const written = clause.action === "delete" ? [] : clause.assignments;
    const assignments =
      written === "all"
        ? copiesOf(clause, source, definition, sourceName)
        : resolveAssignments(written, { ...targetScope, schema: definition.schema }, (value) => bind(value, scopes));
    const condition = clause.condition && bind(clause.condition.expression, scopes);
    return { when: clause.when, action: clause.action, condition, assignments, upserts: written === "all" };
  });
  return { definition, on: bind(request.on.expression, scopesOf.matched), clauses };
}

function checkClauses(clauses: readonly Clause[]): void {
  if (clauses.length === 0) throw new AlluviumError("INVALID_SQL", "A merge needs at least one WHEN clause. Add one.");
  if (
    clauses.some((clause, at) => !clause.condition && clauses.slice(at + 1).some(({ when }) => when === clause.when))
  ) {
    throw new AlluviumError(
      "INVALID_SQL",
      "Only the last clause of each kind may have no condition. Give the others one.",
    );
  }
}

function sourceColumns(clause: Clause, source: StructType): StructField[] {
  return source.fields.filter(({ name }) => !clause.except?.some((left) => sameName(left, name)));
}

/** The fields that a clause would give values to, as the table would need them. */
function assignedFields(clause: Clause, source: StructType, target: Scope, scopes: readonly Scope[]): StructField[] {
  if (clause.action === "delete") return [];
  if (clause.assignments === "all") return sourceColumns(clause, source);
  return clause.assignments.flatMap(({ column: written, value }) => {
    const qualified = written.length > 1 && target.alias !== undefined && sameName(written[0] as string, target.alias);
    const [top, ...rest] = written.slice(qualified ? 1 : 0) as [string, ...string[]];
    const { type } = translate(value.expression, scopes);
    return value.expression.kind === "column"
      ? [
          field(
            top,
            rest.reduceRight((inner, name) => struct([field(name, inner)]), type),
          ),
        ]
      : [];
  });
}

function copiesOf(
  clause: Clause,
  source: StructType,
  definition: TableDefinition,
  sourceName: (name: string) => string,
): Assignment[] {
  const shared = sourceColumns(clause, source).filter(({ name }) => findField(definition.schema, name));
  enforceSchema(definition.schema, struct(shared));
  if (shared.length === 0)
    throw new AlluviumError("SCHEMA_MISMATCH", "The source shares no column with the table. Check its names.");
  return shared.flatMap(({ name }): Assignment[] => {
    const target = findField(definition.schema, name) as StructField;
    if (clause.action === "update" && isIdentity(target)) return [];
    return [{ path: [target.name], value: { kind: "copy", column: sourceName(name) } }];
  });
}
