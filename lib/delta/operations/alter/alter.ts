import { AlluviumError, hasCode } from "../../../errors.ts";
import { DEFAULT_VALUE, generationOf, rulesOf, storedExpression } from "../../data/constraints.ts";
import { readFiles } from "../../data/read-files.ts";
import { copyFiles } from "../../data/rewrite.ts";
import { columnsUsed, selectFiles } from "../../data/select-files.ts";
import { unfitFiles } from "../../data/unfit-files.ts";
import type { Workspace } from "../../data/workspace.ts";
import { enforce, type Rule } from "../../engine/rules.ts";
import { columnsOf } from "../../expression/ast.ts";
import { parseColumnList } from "../../expression/parse.ts";
import type { Alteration, ColumnPath } from "../../expression/statement.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { type AddFile, removeOf } from "../../protocol/actions.ts";
import { checkPrerequisitesStay } from "../../protocol/iceberg-compat.ts";
import {
  CONSTRAINT_PREFIX,
  type Configuration,
  canonicalKey,
  isInternal,
  normalizeProperties,
} from "../../protocol/properties.ts";
import type { DefinitionChange } from "../../protocol/redefine.ts";
import { allFields, withMetadata } from "../../protocol/schema.ts";
import { physicalRows } from "../../protocol/statistics.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import { quoteName, type StructField, sameName, struct } from "../../protocol/types.ts";
import type { Change } from "../../transaction/change.ts";
import { checkedDefinition } from "./check-definition.ts";
import { addColumn, editField, widenColumn } from "./columns.ts";

const OPERATIONS: Readonly<Record<Alteration["kind"], string>> = {
  addColumns: "ADD COLUMNS",
  renameColumn: "RENAME COLUMN",
  dropColumns: "DROP COLUMNS",
  setType: "CHANGE COLUMN",
  setNullable: "CHANGE COLUMN",
  setDefault: "CHANGE COLUMN",
  setComment: "CHANGE COLUMN",
  setDescription: "SET TBLPROPERTIES",
  addConstraint: "ADD CONSTRAINT",
  dropConstraint: "DROP CONSTRAINT",
  setProperties: "SET TBLPROPERTIES",
  unsetProperties: "UNSET TBLPROPERTIES",
  clusterBy: "CLUSTER BY",
};

export async function planAlter(work: Workspace, snapshot: Snapshot, alteration: Alteration): Promise<Change> {
  const { kind, ...details } = alteration;
  const definition = checkedDefinition(snapshot.definition, changeFor(snapshot.definition, alteration));
  const parameters = JSON.parse(JSON.stringify(details, (_, value) => value?.text ?? value));
  return {
    operation: OPERATIONS[kind],
    parameters,
    metrics: {},
    definition,
    ...(await conformExistingRows(work, snapshot, definition)),
  };
}

/**
 * Checks the table's rows against the rules that a new definition adds. If it turns on row tracking, it numbers them, and if it
 * turns on Iceberg, it rewrites the files that Iceberg's readers would misread. `leaving` are the paths that the same
 * commit removes, whose rows a copy would bring back.
 */
export async function conformExistingRows(
  work: Workspace,
  snapshot: Snapshot,
  definition: TableDefinition,
  leaving: ReadonlySet<string> = new Set(),
): Promise<Pick<Change, "actions" | "read">> {
  const before = snapshot.definition;
  const added = rulesAdded(before, definition);
  const numbers = definition.rowTracking && !before.rowTracking;
  const adapts = definition.isIcebergCompatible && !before.isIcebergCompatible;
  if (added.length === 0 && !numbers && !adapts) return { actions: [] };

  const read = await selectFiles(snapshot);
  const columns = added.flatMap((rule) =>
    rule.kind === "column" ? [rule.field.name] : columnsUsed(definition.schema, rule.holds),
  );
  for await (const part of readFiles(work, definition, added.length > 0 ? read.files : [], { columns })) {
    await enforce(part, added, "A row in the table is in the way").count();
  }
  const staying = read.files.filter(({ path }) => !leaving.has(path));
  const unfit = new Set(adapts ? await unfitFiles(work, definition, staying) : []);
  const isIncomplete = (file: AddFile): boolean =>
    (numbers && file.baseRowId === undefined) || (adapts && physicalRows(file) === undefined);
  const copies = unfit.size > 0 ? await copyFiles(work, definition, [...unfit], { dataChange: false }) : [];
  const restated = staying.filter((file) => !unfit.has(file) && isIncomplete(file));
  const adds = [...copies, ...restated].map((file) => ({ add: { ...file, dataChange: false } }));
  return { read, actions: [...Array.from(unfit, (file) => ({ remove: removeOf(file, false) })), ...adds] };
}

export function rulesAdded(before: TableDefinition, after: TableDefinition): Rule[] {
  const known = new Set(["", ...rulesOf(before).map((rule) => ruleIdentity(before, rule))]);
  return rulesOf(after).filter((rule) => !known.has(ruleIdentity(after, rule)));
}

/** Empty for a rule that asks nothing. */
function ruleIdentity(definition: TableDefinition, rule: Rule): string {
  if (rule.kind === "check") return rule.description;
  const required = [...allFields(struct([rule.field]))].filter(({ field }) => !field.nullable);
  return required.map(({ field }) => definition.physicalName(field)).join("\0");
}

function changeFor(table: TableDefinition, alteration: Alteration): DefinitionChange {
  const { schema, configuration } = table;
  const edit = (path: ColumnPath, change: (field: StructField) => StructField): DefinitionChange => ({
    schema: editField(schema, path, change),
  });
  switch (alteration.kind) {
    case "addColumns":
      return { schema: alteration.columns.reduce(addColumn, schema) };
    case "renameColumn":
      return renameColumn(table, alteration.column, alteration.to);
    case "dropColumns":
      return dropColumns(table, alteration.columns, alteration.ifExists);
    case "setType":
      if (!table.property("enableTypeWidening"))
        throw needsProperty("Changing a type", "delta.enableTypeWidening", "true");
      checkUnused(table, alteration.column);
      return { schema: widenColumn(schema, alteration.column, alteration.type) };
    case "setNullable":
      return edit(alteration.column, (field) => ({ ...field, nullable: alteration.nullable }));
    case "setDefault":
      if (alteration.column.length > 1) throw invalid("Only a top-level column can have a default.");
      return edit(alteration.column, (field) => withMetadata(field, { [DEFAULT_VALUE]: alteration.default?.text }));
    case "setComment":
      return edit(alteration.column, (field) => withMetadata(field, { comment: alteration.comment }));
    case "setDescription":
      return { description: alteration.comment ?? "" };
    case "addConstraint": {
      const key = constraintKey(alteration.name);
      if (key in configuration)
        throw invalid(`The constraint ${alteration.name} exists. Drop it first, or choose another name.`);
      return { configuration: { ...configuration, [key]: alteration.check.text } };
    }
    case "dropConstraint":
      return { configuration: without(configuration, [constraintKey(alteration.name)], alteration.ifExists) };
    case "setProperties":
      checkNotInternal(
        Object.keys(alteration.properties).filter((key) => alteration.properties[key] !== configuration[key]),
      );
      return { configuration: { ...configuration, ...normalizeProperties(alteration.properties) } };
    case "unsetProperties":
      checkNotInternal(alteration.keys);
      checkPrerequisitesStay(configuration, alteration.keys.map(canonicalKey));
      return { configuration: without(configuration, alteration.keys.map(canonicalKey), alteration.ifExists) };
    case "clusterBy":
      if (table.partitionFields.length > 0)
        throw new AlluviumError(
          "INVALID_SCHEMA",
          "A partitioned table cannot be clustered. Copy its rows to a new table.",
        );
      return { clusterBy: alteration.columns };
  }
}

function checkNotInternal(keys: readonly string[]): void {
  const internal = keys.find(isInternal);
  if (internal)
    throw invalid(`Writers keep ${internal} for themselves, and a change would damage the table. Leave it out.`);
}

export function constraintKey(name: string): string {
  return CONSTRAINT_PREFIX + name.toLowerCase();
}

function without(configuration: Configuration, keys: readonly string[], ifExists: boolean): Configuration {
  const absent = keys.find((key) => !Object.hasOwn(configuration, key));
  if (absent && !ifExists) throw invalid(`The table has no ${absent}. Check its name, or add IF EXISTS.`);
  return Object.fromEntries(Object.entries(configuration).filter(([key]) => !keys.includes(key)));
}

function startsWith(path: ColumnPath, prefix: ColumnPath): boolean {
  return prefix.every((name, at) => sameName(name, path[at] ?? ""));
}

/** Keeps `delta.dataSkippingStatsColumns` in step with the columns it names. */
function withStatisticsColumns(table: TableDefinition, change: (paths: ColumnPath[]) => ColumnPath[]): Configuration {
  const listed = table.property("dataSkippingStatsColumns");
  if (!listed) return table.configuration;
  const paths = change(parseColumnList(listed)).map((path) => path.map(quoteName).join("."));
  return { ...table.configuration, "delta.dataSkippingStatsColumns": paths.join(",") };
}

function renameColumn(table: TableDefinition, column: ColumnPath, to: string): DefinitionChange {
  if (table.mapping === "none") throw needsProperty("Renaming a column", "delta.columnMapping.mode", "name");
  checkUnused(table, column);
  const renamed = (path: ColumnPath): ColumnPath =>
    startsWith(path, column) ? path.with(column.length - 1, to) : path;
  return {
    schema: editField(table.schema, column, (field) => ({ ...field, name: to })),
    partitionBy: table.metadata.partitionColumns.map((name) => renamed([name])[0] as string),
    clusterBy: table.clusteringColumns.map(renamed),
    configuration: withStatisticsColumns(table, (paths) => paths.map(renamed)),
  };
}

function dropColumns(table: TableDefinition, columns: readonly ColumnPath[], ifExists: boolean): DefinitionChange {
  if (table.mapping === "none") throw needsProperty("Dropping a column", "delta.columnMapping.mode", "name");
  let { schema } = table;
  for (const column of columns) {
    checkUnused(table, column);
    if (
      [...table.metadata.partitionColumns.map((name) => [name]), ...table.clusteringColumns].some((path) =>
        startsWith(path, column),
      )
    ) {
      throw invalid(`The table is partitioned or clustered by ${column.join(".")}, so that column cannot be dropped.`);
    }
    try {
      schema = editField(schema, column, () => undefined);
    } catch (error) {
      if (!ifExists || !hasCode(error, "COLUMN_NOT_FOUND")) throw error;
    }
  }
  const configuration = withStatisticsColumns(table, (paths) =>
    paths.filter((path) => !columns.some((each) => startsWith(path, each))),
  );
  return { schema, configuration };
}

/** A stored expression names its columns in text, and its meaning hangs on their types. */
function checkUnused(table: TableDefinition, column: ColumnPath): void {
  const constraints = Object.entries(table.configuration).filter(([key]) => key.startsWith(CONSTRAINT_PREFIX));
  const users = [
    ...constraints.map(
      ([key, text]) => [`the constraint ${key.slice(CONSTRAINT_PREFIX.length)}`, storedExpression(text, key)] as const,
    ),
    ...table.schema.fields.map((field) => [`the generated column ${field.name}`, generationOf(field)] as const),
  ];
  const [user] =
    users.find(
      ([, each]) => each && columnsOf(each).some((path) => startsWith(path, column) || startsWith(column, path)),
    ) ?? [];
  if (user) throw invalid(`Column ${column.join(".")} is used by ${user}. Drop that first.`);
}

function needsProperty(what: string, key: string, value: string): AlluviumError {
  return invalid(
    `${what} needs a table feature that not every reader has. To turn it on: ALTER TABLE t SET TBLPROPERTIES ('${key}' = '${value}')`,
  );
}

function invalid(message: string): AlluviumError {
  return new AlluviumError("INVALID_ARGUMENT", message);
}
