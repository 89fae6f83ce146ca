import { AlluviumError, hasCode } from "../../errors.ts";
import type { Rule } from "../engine/rules.ts";
import { call, cast, column, compare, type Expression, literal, mapColumns } from "../expression/ast.ts";
import { parseExpression } from "../expression/parse.ts";
import { CONSTRAINT_PREFIX } from "../protocol/properties.ts";
import { allFields, mapFields } from "../protocol/schema.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { type StructField, sameName, struct } from "../protocol/types.ts";
import { declaredTypeOf } from "./length-limits.ts";

export const GENERATION = "delta.generationExpression";
export const DEFAULT_VALUE = "CURRENT_DEFAULT";

/** An expression that a table stores. One that we cannot evaluate makes the table unwritable, not the caller wrong. */
export function storedExpression(text: string, owner: string): Expression {
  try {
    return parseExpression(text);
  } catch (cause) {
    if (!hasCode(cause, "INVALID_SQL")) throw cause;
    throw new AlluviumError("UNSUPPORTED", `${owner} uses SQL that Alluvium cannot evaluate. ${cause.message}`, {
      cause,
    });
  }
}

export function generationOf(field: StructField): Expression | undefined {
  const text = field.metadata[GENERATION] as string | undefined;
  return text === undefined ? undefined : storedExpression(text, `The generated column ${field.name}`);
}

export function defaultOf(field: StructField): Expression {
  const text = field.metadata[DEFAULT_VALUE] as string | undefined;
  return text === undefined ? literal(null) : storedExpression(text, `The default of column ${field.name}`);
}

/** It judges a row as it will be stored, in which an empty partition value is null. */
function checkRule({ partitionFields }: TableDefinition, description: string, text: string): Rule {
  const holds = mapColumns(storedExpression(text, `The ${description}`), (path) => {
    const { type } = partitionFields.find(({ name }) => sameName(name, path.join("."))) ?? {};
    const canBeEmpty = type === "string" || type === "binary";
    return canBeEmpty ? call("nullif", column(...path), cast(literal(""), type)) : column(...path);
  });
  return { kind: "check", holds, description: `${description} (${text})` };
}

function withLimits(field: StructField): StructField {
  const limited = (each: StructField): StructField => ({ ...each, type: declaredTypeOf(each) ?? each.type });
  return mapFields(struct([field]), limited).fields[0] as StructField;
}

/** Everything that the table asks of a new row. */
export function rulesOf(definition: TableDefinition): Rule[] {
  const rules = definition.schema.fields.map((field): Rule => ({ kind: "column", field: withLimits(field) }));
  for (const { name, type, nullable } of definition.partitionFields) {
    const description = `NOT NULL on partition column ${name}, where empty text is stored as null,`;
    if (type === "string" && !nullable)
      rules.push({ kind: "check", holds: compare("!=", column(name), literal("")), description });
  }
  for (const [key, text] of Object.entries(definition.configuration)) {
    if (key.startsWith(CONSTRAINT_PREFIX))
      rules.push(checkRule(definition, `constraint ${key.slice(CONSTRAINT_PREFIX.length)}`, text));
  }
  for (const { field, path, inCollection } of allFields(definition.schema)) {
    if (!inCollection) rules.push(...columnRules(definition, field, path));
  }
  return rules;
}

function columnRules(definition: TableDefinition, field: StructField, path: readonly string[]): Rule[] {
  const rules: Rule[] = [];
  const [value, name] = [column(...path), path.join(".")];
  const invariant = field.metadata["delta.invariants"] as string | undefined;
  if (invariant) rules.push(checkRule(definition, `invariant of ${name}`, JSON.parse(invariant).expression.expression));
  const generated = generationOf(field);
  if (generated) {
    const description = `generated column ${name} (${field.metadata[GENERATION]})`;
    rules.push({ kind: "check", holds: compare("<=>", value, cast(generated, field.type)), description });
  }
  return rules;
}
