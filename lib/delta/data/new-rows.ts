import { AlluviumError } from "../../errors.ts";
import { withExactly } from "../engine/convert/exactly.ts";
import type { NamedExpression, Relation } from "../engine/relation.ts";
import { enforce, type Rule } from "../engine/rules.ts";
import { column, type Expression, typedLiteral } from "../expression/ast.ts";
import { redefine } from "../protocol/redefine.ts";
import { withMetadata } from "../protocol/schema.ts";
import { enforceSchema } from "../protocol/schema-evolution.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { findField, type StructField, struct } from "../protocol/types.ts";
import { defaultOf, generationOf, rulesOf } from "./constraints.ts";

export const IDENTITY = {
  start: "delta.identity.start",
  step: "delta.identity.step",
  highWaterMark: "delta.identity.highWaterMark",
  allowExplicit: "delta.identity.allowExplicitInsert",
} as const;

export function isIdentity(field: StructField): boolean {
  return IDENTITY.start in field.metadata;
}

/** The rows' columns under the table's spelling and types, converted exactly. A column that the table lacks is refused. */
export function conformRows(rows: Relation, definition: TableDefinition): Relation {
  enforceSchema(definition.schema, rows.schema);
  const fields = rows.names.map((name) => findField(definition.schema, name) as StructField);
  if (new Set(fields).size < fields.length) {
    throw new AlluviumError("INVALID_SCHEMA", "Two columns have the same name, ignoring case. Rename one.");
  }
  const renamed = rows.rename((_, at) => (fields[at] as StructField).name);
  return withExactly(
    renamed,
    fields.map((field) => [field, field.name]),
  );
}

/** Adds the columns that rows leave to the table: defaults, then generated ones. Identity columns are left null. */
export function withDerivedColumns(rows: Relation, definition: TableDefinition): Relation {
  const has = new Set(rows.names);
  const absent = definition.schema.fields.filter(({ name }) => !has.has(name));
  const filled = rows.with(
    absent.filter((field) => !generationOf(field)).map((field) => valueFor(field, defaultOf(field))),
  );
  return withGenerated(filled, absent);
}

/** Computes those of `fields` that are generated. */
export function withGenerated(rows: Relation, fields: readonly StructField[]): Relation {
  return rows.with(
    fields.flatMap((field) => (generationOf(field) ? valueFor(field, generationOf(field) as Expression) : [])),
  );
}

function valueFor({ name, type }: StructField, expression: Expression): NamedExpression {
  return { name, type, expression };
}

/** Makes whole, checked rows of those being inserted by one commit, and tracks the identity values that they use up. */
export class NewRows {
  readonly #highWaterMarks = new Map<string, bigint>();

  /** `rowsBefore` leaves identity values for that many rows, which other processes write for the same commit. */
  constructor(
    private readonly table: TableDefinition,
    private readonly rowsBefore = 0,
  ) {}

  /** Takes conforming rows. */
  async complete(rows: Relation, extraRules: readonly Rule[] = []): Promise<Relation> {
    const whole = withDerivedColumns(await this.#withIdentities(rows), this.table);
    return enforce(whole.pick(this.table.schema.fields.map(({ name }) => name)), [
      ...rulesOf(this.table),
      ...extraRules,
    ]);
  }

  /** The definition to commit with the rows. */
  get definition(): TableDefinition {
    if (this.#highWaterMarks.size === 0) return this.table;
    const fields = this.table.schema.fields.map((field) => {
      const mark = this.#highWaterMarks.get(field.name);
      return mark === undefined ? field : withMetadata(field, { [IDENTITY.highWaterMark]: mark });
    });
    return redefine(this.table, { schema: struct(fields) });
  }

  async #withIdentities(rows: Relation): Promise<Relation> {
    const identities = this.table.schema.fields.filter(isIdentity);
    const given = identities.find(
      (field) => rows.names.includes(field.name) && field.metadata[IDENTITY.allowExplicit] !== true,
    );
    if (given)
      throw new AlluviumError("SCHEMA_MISMATCH", `Column ${given.name} is GENERATED ALWAYS AS IDENTITY. Leave it out.`);
    const absent = identities.filter(({ name }) => !rows.names.includes(name));
    if (absent.length === 0) return rows;
    const number = rows.engine.hidden("number");
    const numbered = await rows.numbered(number).store();
    const count = BigInt(await numbered.count());
    return numbered.with(absent.map((field) => valueFor(field, this.#reserve(field, count, column(number)))));
  }

  /** The value for the row numbered `number`, counting from 1. */
  #reserve(field: StructField, count: bigint, number: Expression): Expression {
    const [start, step] = [IDENTITY.start, IDENTITY.step].map((key) => BigInt(field.metadata[key] as number)) as [
      bigint,
      bigint,
    ];
    const stored = BigInt((field.metadata[IDENTITY.highWaterMark] ?? start - step) as number);
    const mark = this.#highWaterMarks.get(field.name) ?? stored + step * BigInt(this.rowsBefore);
    if (count > 0n) this.#highWaterMarks.set(field.name, mark + step * count);
    const offset: Expression = {
      kind: "arithmetic",
      operator: "*",
      left: number,
      right: typedLiteral("long", String(step)),
    };
    return { kind: "arithmetic", operator: "+", left: typedLiteral("long", String(mark)), right: offset };
  }
}
