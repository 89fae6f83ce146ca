/** Looks up only the values that a load brings, so files of the other table that cannot hold them are not read. */

import { withDerivedColumns } from "../../delta/data/new-rows.ts";
import { gather, readFiles } from "../../delta/data/read-files.ts";
import { workspace } from "../../delta/data/workspace.ts";
import { boundsOf } from "../../delta/engine/bounds.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, type Expression, junction } from "../../delta/expression/ast.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { isInteger, isNumeric, type StructField, sameType } from "../../delta/protocol/types.ts";
import { withTextIn, withValuesIn } from "../engine/failing-rows.ts";
import { fieldFor } from "../schema/names.ts";
import { isTo, type Reference } from "../settings/checks.ts";
import { checkedColumns, type Failure, filesAfter, type Trial } from "./trial.ts";

/** A table as a check sees it. */
type Referred = Pick<Trial, "snapshot" | "change"> & {
  readonly definition: TableDefinition;
  readonly work: Trial["target"]["work"];
};

export async function checkReference(trial: Trial, reference: Reference): Promise<Failure[]> {
  const { table, columns } = reference;
  const { target, definition, incoming } = trial;
  if (!definition || !incoming.rows) return [];
  const own = checkedColumns(
    definition,
    columns.map(([name]) => name),
  );
  const referring = withValuesIn(withDerivedColumns(incoming.rows, definition), own);
  const values = await referring.pick(own).distinct().store();
  if ((await values.count()) === 0) return [];

  const isOwnTable = isTo(reference, target.lake?.table);
  const other = isOwnTable ? undefined : await target.lake?.find(table);
  const snapshot = await other?.log.latest();
  const referred: Referred | undefined = isOwnTable
    ? { ...trial, definition, work: target.work }
    : other &&
      snapshot && { snapshot, definition: snapshot.definition, work: workspace(target.work.engine, other.log.store) };
  const theirs = columns.flatMap(([, name]) => fieldFor(referred?.definition.schema, name) ?? []);
  const isThere = referred !== undefined && theirs.length === columns.length;
  const missing = isThere ? await valuesNotIn(referred, theirs, values) : values;
  if ((await missing.count()) === 0) return [];

  const key = columns.map(([, name]) => name).join(" and ");
  const found = await referring.joinUsing(missing, own, "semi").store();
  const absence = referred ? `${table} has no column ${key}.` : `There is no table ${table}.`;
  return [
    {
      rows: { found, problem: `no row of ${table} has its ${own.join(" and ")} as ${key}`, shown: own },
      message: isThere ? undefined : absence,
      awaits: other && { [other.name]: snapshot?.version ?? -1 },
    },
  ];
}

/** Numbers compare as numbers. Other columns whose types differ compare as text. */
async function valuesNotIn(referred: Referred, theirs: readonly StructField[], values: Relation): Promise<Relation> {
  const { engine, schema } = values;
  const pairs = schema.fields.map((own, at) => ({
    own,
    other: theirs[at] as StructField,
    as: engine.hidden(`key${at}`),
  }));
  const bounds: Expression[] = [];
  for (const { own, other } of pairs)
    if (sameType(own.type, other.type) || (isInteger(own.type) && isInteger(other.type)))
      bounds.push(await boundsOf(values, column(own.name), column(other.name)));

  const key = pairs.map(({ as }) => as);
  const differing = pairs.filter(
    ({ own, other }) => !sameType(own.type, other.type) && !(isNumeric(own.type) && isNumeric(other.type)),
  );
  const withKey = (rows: Relation, side: "own" | "other"): Relation =>
    withTextIn(
      rows.with(pairs.map((pair) => ({ name: pair.as, expression: column(pair[side].name) }))),
      differing.map(({ as }) => as),
    );
  const wanted = withKey(values, "own");
  const mayHoldThem = junction("and", bounds);
  const files = await filesAfter(referred, mayHoldThem);
  const parts = readFiles(referred.work, referred.definition, files, {
    columns: theirs.map(({ name }) => name),
    wanted: mayHoldThem,
  });
  const found = await gather(parts, (part) =>
    withKey(part, "other").pick(key).joinUsing(wanted, key, "semi").distinct(),
  );
  return wanted.joinUsing(found, key, "anti").pick(values.names).store();
}
