import { rulesOf } from "../../delta/data/constraints.ts";
import { isIdentity, withDerivedColumns } from "../../delta/data/new-rows.ts";
import { columnsUsed } from "../../delta/data/select-files.ts";
import { withExactly } from "../../delta/engine/convert.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Rule } from "../../delta/engine/rules.ts";
import { call, column, isNull, literal, not } from "../../delta/expression/ast.ts";
import { parseExpression } from "../../delta/expression/parse.ts";
import { partitionsInKey } from "../../delta/protocol/paths.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, type StructField, struct } from "../../delta/protocol/types.ts";
import { type PerFile, typedRows, withPerFile, withRuleFaults } from "../engine/row-faults.ts";
import { landedColumns } from "../engine/source-columns.ts";
import { fieldFor, nameKey, type RawFile } from "../reading/format.ts";
import { type Typing, typingOf } from "../reading/typing.ts";
import type { Policy } from "../settings/settings.ts";
import { checkSharesColumn, definitionFor, knownColumns, LINEAGE } from "../table/definition.ts";
import { profileMaker } from "../values/infer.ts";

/** A file whose columns fit the table. Its values have yet to be checked. */
export interface Prepared {
  /** Its place in the batch. */
  readonly index: number;
  readonly key: string;
  readonly raw: RawFile;
  readonly typing: Typing;
  /** Partition values from `name=value` folders in its key. */
  readonly folders: readonly (string | null)[];
  /** The table once it has taken the file. */
  readonly definition: TableDefinition;
}

/** `previous` is the file before, whose definition is reused if this one is like it. */
export function prepare(
  index: number,
  key: string,
  raw: RawFile,
  table: TableDefinition | undefined,
  policy: Policy,
  previous?: Prepared,
): Prepared {
  checkSharesColumn(table, raw.schema, policy);
  const partitions = new Set((policy.partitionBy ?? table?.metadata.partitionColumns ?? []).map(nameKey));
  const folders = [...new Map(partitionsInKey(key))].filter(
    ([name]) => partitions.has(nameKey(name)) && !fieldFor(raw.schema, name),
  );
  const added = folders.map(([name, value]) => {
    const profile = profileMaker(policy.csv)();
    profile.add(value ?? "", 1);
    return [field(name, "string"), profile] as const;
  });
  const file = {
    ...raw,
    schema: struct([...raw.schema.fields, ...added.map(([each]) => each)]),
    profiles: new Map([...raw.profiles, ...added]),
  };
  const typing = typingOf(file, knownColumns(table, policy), policy.declared, policy.reading);
  const same = table && previous?.definition === table && previous.typing.signature === typing.signature;
  return {
    index,
    key,
    raw,
    typing,
    folders: folders.map(([, value]) => value),
    definition: same ? table : definitionFor(table, typing.typed, policy),
  };
}

/** The hidden column that marks a row as the delete of its key. */
export function deleteColumn(engine: Engine): string {
  return engine.hidden("deletes");
}

/** Without the hidden columns of a load. */
export function ownColumns(rows: Relation, ...keep: readonly string[]): Relation {
  const hidden = [...Object.values(landedColumns(rows.engine)), deleteColumn(rows.engine)];
  return rows.without(...hidden.filter((name) => !keep.includes(name)));
}

/** The typed rows of files that have one signature. Unless `strict`, bad rows have a fault and the query goes on. */
export async function rowsOf(run: readonly Prepared[], policy: Policy, strict: boolean): Promise<Relation> {
  const { raw, typing, folders } = run[0] as Prepared;
  const read = await raw.read(
    run.map((file) => file.raw.path),
    typing.plain.slice(0, raw.schema.fields.length),
  );
  const { engine } = read;
  const perFile = (each: StructField, value: (file: Prepared) => string | null): PerFile => ({
    field: each,
    values: run.map(value),
  });
  const fromFolders = folders.map((_, at) =>
    perFile(field(engine.hidden(`folder${at}`), "string"), (file) => file.folders[at] ?? null),
  );
  const loadedAt = new Date().toISOString();
  const lineage = policy.lineage ? [perFile(LINEAGE.key, ({ key }) => key), perFile(LINEAGE.time, () => loadedAt)] : [];
  const typed = typedRows(withPerFile(read, fromFolders), typing, strict);
  const placed = withPerFile(typed, [
    ...lineage,
    perFile(field(landedColumns(engine).file, "integer"), ({ index }) => String(index)),
  ]);
  return withDeleteMark(placed, policy);
}

/** Evaluates `deleteWhen`, and then drops the excluded columns. One of those that the rows lack counts as null. */
export function withDeleteMark(rows: Relation, policy: Policy): Relation {
  const absent = (policy.exclude ?? []).filter((name) => !fieldFor(rows.schema, name));
  const all = rows.with(absent.map((name) => ({ name, expression: literal(null) })));
  const deletes = policy.deleteWhen
    ? call("coalesce", parseExpression(policy.deleteWhen), literal(false))
    : literal(false);
  const marked = all.with([{ name: deleteColumn(rows.engine), expression: deletes, type: "boolean" }]);
  return marked.without(...marked.names.filter(policy.isExcluded));
}

/** Gives the rows the table's types, which a later file may have grown. */
export function asInTable(rows: Relation, definition: TableDefinition): Relation {
  return withExactly(
    rows,
    rows.names.flatMap((name) =>
      definition.schema.fields.filter((each) => each.name === name).map((each) => [each, name] as const),
    ),
  );
}

/** Gives a fault to each row that the table would refuse, as far as the row alone can tell. */
export function withTableFaults(rows: Relation, definition: TableDefinition, policy: Policy): Relation {
  const needed = (name: string, role: string): Rule => ({
    kind: "check",
    holds: not(isNull(column(fieldFor(rows.schema, name)?.name ?? name))),
    description: `the rule that ${role} has a value`,
  });
  const keyRules = [
    ...(policy.keys ?? []).map((name) => needed(name, "a key")),
    ...(policy.sequenceBy ? [needed(policy.sequenceBy, "sequenceBy")] : []),
  ];
  const own = new Set(rows.names);
  // In a merge, a column that the file lacks may have a value in the table.
  const isKnown = (name: string): boolean =>
    own.has(name) || (policy.mode !== "merge" && !isIdentity(fieldFor(definition.schema, name) as StructField));
  const rules = rulesOf(definition).filter((rule) =>
    (rule.kind === "nulls" ? [rule.field.name] : columnsUsed(definition.schema, rule.holds)).every(isKnown),
  );
  const whole = withDerivedColumns(asInTable(rows, definition), definition);
  return withRuleFaults(withRuleFaults(whole, keyRules), rules, deleteColumn(rows.engine)).pick(rows.names);
}
