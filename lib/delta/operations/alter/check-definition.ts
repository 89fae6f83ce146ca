import { isDeepStrictEqual } from "node:util";
import { AlluviumError } from "../../../errors.ts";
import { DEFAULT_VALUE, defaultOf, generationOf, rulesOf } from "../../data/constraints.ts";
import { withDeclaredTypesInStep } from "../../data/length-limits.ts";
import { dataColumns, summarisedLeaves } from "../../data/new-files.ts";
import { isIdentity } from "../../data/new-rows.ts";
import { columnsUsed } from "../../data/select-files.ts";
import { assign, translate, translatePredicate } from "../../engine/spark/translate.ts";
import { isDeterministic } from "../../expression/ast.ts";
import { isDatetime } from "../../expression/datetime-text.ts";
import { parseColumnList } from "../../expression/parse.ts";
import { physicalPath } from "../../protocol/column-mapping.ts";
import { type DefinitionChange, redefine } from "../../protocol/redefine.ts";
import { allFields, containsType } from "../../protocol/schema.ts";
import { CLUSTERING_DOMAIN, type TableDefinition } from "../../protocol/table-definition.ts";
import { findField, isNumeric, type StructField, struct, typeName } from "../../protocol/types.ts";

/** `redefine`, with the checks that need to read SQL. Like it, it returns `current` when nothing changes. */
export function checkedDefinition(current: TableDefinition | undefined, change: DefinitionChange): TableDefinition {
  const definition = redefine(current, { ...change, schema: change.schema && withDeclaredTypesInStep(change.schema) });
  if (definition === current) return definition;
  checkExpressions(definition);
  // What a table has had from another writer does not stop it from taking other changes.
  const isNew = (read: (table: TableDefinition) => unknown): boolean =>
    !current || !isDeepStrictEqual(read(current), read(definition));
  if (isNew((table) => table.property("dataSkippingStatsColumns"))) checkStatisticsColumns(definition);
  if (isNew((table) => table.domains.get(CLUSTERING_DOMAIN))) checkClusteringColumns(definition);
  return definition;
}

function checkStatisticsColumns(definition: TableDefinition): void {
  for (const path of parseColumnList(definition.property("dataSkippingStatsColumns") ?? "")) {
    if (physicalPath(struct(dataColumns(definition)), path, "none")) continue;
    const message = `delta.dataSkippingStatsColumns names ${path.join(".")}, which is a partition column or no column at all. Take it out.`;
    throw new AlluviumError("COLUMN_NOT_FOUND", message);
  }
}

/** Sorting helps only where a file's statistics have bounds. */
function checkClusteringColumns(definition: TableDefinition): void {
  const [summarised, names] = [
    summarisedLeaves(definition, []),
    definition.clusteringColumns.map((path) => path.join(".")),
  ];
  if (new Set(names).size < names.length) throw invalid("A clustering column is named twice. Name each once.");
  for (const { field, path } of allFields(definition.schema)) {
    const name = path.join(".");
    if (!names.includes(name)) continue;
    if (!(field.type === "string" || isNumeric(field.type) || isDatetime(field.type)))
      throw invalid(`Column ${name} is ${typeName(field.type)}. Cluster by a number, a string, a date or a time.`);
    if (!summarised.some(({ logicalPath }) => logicalPath.join(".") === name))
      throw invalid(
        `Column ${name} has no statistics, so clustering by it would not help. List it in delta.dataSkippingStatsColumns.`,
      );
  }
}

/** Refuses a definition whose constraints, defaults or generated columns could not be evaluated on its schema. */
function checkExpressions(definition: TableDefinition): void {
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
    if (containsType(field.type, "variant") && !/^null$/i.test(String(field.metadata[DEFAULT_VALUE] ?? null)))
      throw invalid(`The variant column ${field.name} cannot have a default. Drop the default.`);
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
}

function invalid(message: string): AlluviumError {
  return new AlluviumError("INVALID_SCHEMA", message);
}
