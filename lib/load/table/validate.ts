/** Checks rows against a table's definition. */

import { rulesOf } from "../../delta/data/constraints.ts";
import { isIdentity, withDerivedColumns } from "../../delta/data/new-rows.ts";
import { columnsUsed } from "../../delta/data/select-files.ts";
import { withExactly } from "../../delta/engine/convert/exactly.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Rule } from "../../delta/engine/rules.ts";
import { column, isNull, not } from "../../delta/expression/ast.ts";
import { containsType } from "../../delta/protocol/schema.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type StructField, sameType } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { isTruncateSql } from "../engine/log-positions.ts";
import { withRuleFaults } from "../engine/row-faults.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import { isPartialSql } from "../engine/unchanged-values.ts";
import { fieldFor } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";

const MAX_PARTITIONS_PER_LOAD = 10_000;

/** Gives the rows the table's types, which a later file may have grown. */
export function castToTableSchema(rows: Relation, { schema }: TableDefinition): Relation {
  const casts = rows.schema.fields.flatMap(({ name, type }) => {
    const stored = fieldFor(schema, name);
    return stored?.name === name && !sameType(type, stored.type) ? [[stored, name] as const] : [];
  });
  return withExactly(rows, casts);
}

/** Gives a fault to each row that the table would refuse, as far as the row alone can tell. */
export function withTableFaults(rows: Relation, definition: TableDefinition, settings: Settings): Relation {
  const { keys, sequenceBy, changeLog } = settings;
  const needed = (name: string, role: string): Rule => ({
    kind: "check",
    holds: not(isNull(column(fieldFor(rows.schema, name)?.name ?? name))),
    description: `the rule that ${role} has a value`,
  });
  const keyRules = [
    ...(keys ?? []).map((name) => needed(name, "a key")),
    ...(sequenceBy ? [needed(sequenceBy, "sequenceBy")] : []),
  ];
  const own = new Set(rows.names);
  // In a merge, a column that the file lacks may have a value in the table.
  const isKnown = (name: string): boolean =>
    own.has(name) || (!keys && !isIdentity(fieldFor(definition.schema, name) as StructField));
  const rules = rulesOf(definition).filter((rule) =>
    (rule.kind === "column" ? [rule.field.name] : columnsUsed(definition.schema, rule.holds)).every(isKnown),
  );
  const cast = castToTableSchema(rows, definition);
  const whole = withDerivedColumns(cast, definition);
  const isTruncate = changeLog && sequenceBy === changeLog.position ? isTruncateSql(sequenceBy) : undefined;
  const checked = withRuleFaults(withRuleFaults(whole, keyRules, isTruncate), rules, isPartialSql(rows));
  if (checked === whole) return rows;
  // The rows keep their own types, since a later file may yet give an untyped column its type.
  const { fault } = sourceColumns(rows.engine);
  const typed = checked.pick(rows.names);
  const voids = rows.schema.fields.filter(({ name, type }) => name !== fault && containsType(type, "void"));
  return withExactly(
    typed,
    voids.map((each) => [each, each.name]),
  );
}

export async function checkPartitionCount(rows: Relation, definition: TableDefinition): Promise<void> {
  const names = definition.metadata.partitionColumns.filter((name) => rows.names.includes(name));
  const count = names.length > 0 ? await rows.pick(names).distinct().count() : 1;
  if (count <= MAX_PARTITIONS_PER_LOAD) return;
  const message = `The rows fall in ${count} partitions, and the limit for one load is ${MAX_PARTITIONS_PER_LOAD}. Partition by a coarser column, or use clusterBy.`;
  throw new AlluviumError("LIMIT_EXCEEDED", message);
}
