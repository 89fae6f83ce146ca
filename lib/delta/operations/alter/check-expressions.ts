import { AlluviumError } from "../../../errors.ts";
import { defaultOf, generationOf, rulesOf } from "../../data/constraints.ts";
import { isIdentity } from "../../data/new-rows.ts";
import { columnsUsed } from "../../data/select-files.ts";
import { assign, translate, translatePredicate } from "../../engine/spark/translate.ts";
import { isDeterministic } from "../../expression/ast.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import { findField, type StructField } from "../../protocol/types.ts";

/** Refuses a definition whose constraints, defaults or generated columns could not be evaluated on its schema. */
export function checkExpressions(definition: TableDefinition): TableDefinition {
  const { schema } = definition;
  for (const rule of rulesOf(definition)) {
    if (rule.kind !== "check") continue;
    if (!isDeterministic(rule.holds))
      throw invalid(`The ${rule.description} can change from run to run. Use only the row's columns.`);
    try {
      translatePredicate(rule.holds, [{ schema }]);
    } catch (cause) {
      if (!(cause instanceof AlluviumError)) throw cause;
      throw new AlluviumError(cause.code, `The ${rule.description} does not fit the table. ${cause.message}`, {
        cause,
      });
    }
  }
  for (const field of schema.fields) {
    assign(translate(defaultOf(field), []), field.type, field.name);
    const inputs = columnsUsed(schema, generationOf(field)).map((name) => findField(schema, name) as StructField);
    const derived = inputs.find((input) => generationOf(input) || isIdentity(input));
    if (derived)
      throw invalid(
        `The generated column ${field.name} uses ${derived.name}, which is generated too. Use plain columns.`,
      );
    if (isIdentity(field) && definition.partitionFields.includes(field)) {
      throw invalid(`The identity column ${field.name} cannot be a partition column. Choose another.`);
    }
  }
  return definition;
}

function invalid(message: string): AlluviumError {
  return new AlluviumError("INVALID_SCHEMA", message);
}
