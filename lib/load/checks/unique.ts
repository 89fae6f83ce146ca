/** Looks up only the values that a load brings, so files that cannot hold them are not read. */

import { isIdentity, withDerivedColumns } from "../../delta/data/new-rows.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { type AddFile, membersOf } from "../../delta/protocol/actions.ts";
import { physicalIdentity } from "../../delta/protocol/paths.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { examplesOf, inLandedOrder, laterHolders, withValuesIn } from "../engine/failing-rows.ts";
import { exceptAll, withDigest } from "../engine/row-counts.ts";
import { includesName } from "../schema/names.ts";
import { QUOTING } from "../settings/checks.ts";
import { eventColumns, keyBounds } from "../table/lookup.ts";
import { checkedColumns, type Failure, filesAfter, presentRows, type Trial } from "./trial.ts";

export async function checkUnique(trial: Trial, names: readonly string[]): Promise<Failure[]> {
  const { target, definition, incoming, change } = trial;
  if (!definition || !change) return [];
  const { settings, work } = target;
  const columns = checkedColumns(definition, names);
  const keys = settings.keys && checkedColumns(definition, settings.keys);
  if (keys?.every((key) => includesName(columns, key))) return [];

  const landed = incoming.rows && withDerivedColumns(incoming.rows, definition);
  // A merge keeps the stored value of a column that its rows lack, and an identity is given as they are written.
  const isGiven = (name: string): boolean =>
    incoming.rows?.names.includes(name) === true ||
    (!keys && !definition.schema.fields.some((each) => each.name === name && isIdentity(each)));
  const tellsAll = landed && !incoming.takesBack && columns.every(isGiven);
  const brought = [
    ...(landed ? [landed.pick(columns)] : []),
    ...(tellsAll ? [] : [await gainedValues(trial, definition, columns)]),
  ];
  const values = await withValuesIn(Relation.union(brought), columns).distinct().store();
  if ((await values.count()) === 0) return [];

  const read = [...new Set([...columns, ...(keys ?? [])])];
  const bounds = await keyBounds(definition, values, columns);
  const holders = async (files: readonly AddFile[]): Promise<Relation> =>
    presentRows(target, definition, files, read, (rows) => rows.joinUsing(values, columns, "semi"), bounds);
  const all = await holders(await filesAfter(trial, bounds));
  if (!(await all.hasRepeats(columns))) return [];

  const repeated = await all.repeated(columns).store();
  const stored = keys && (await holders(await filesAfter({ ...trial, change: undefined }, bounds)));
  const place = work.engine.hidden("landedPlace");
  const numbered = landed && (await inLandedOrder(landed.joinUsing(repeated, columns, "semi"), place).store());
  const repeats = { repeated, columns, keys: landed && keys && eventColumns(landed, settings).keys, stored, place };
  const found = numbered && (await laterHolders(numbered, repeats).without(place).store());
  const what = columns.join(" and ");
  return found && (await found.count()) > 0
    ? [{ rows: { found, problem: `another row has the same ${what}`, shown: columns } }]
    : [{ message: `${QUOTING.repeats} ${what}: ${await examplesOf(repeated, columns)}.` }];
}

/** The values that more rows have after the change than before it. */
async function gainedValues(
  { target, snapshot, change }: Trial,
  definition: TableDefinition,
  columns: readonly string[],
): Promise<Relation> {
  const actions = change?.actions ?? [];
  const added = membersOf(actions, "add");
  const touched = new Set([...added, ...membersOf(actions, "remove")].map(({ path }) => physicalIdentity(path)));
  const former = [...((await snapshot?.files()) ?? [])].filter(({ path }) => touched.has(physicalIdentity(path)));
  const valuesIn = (files: readonly AddFile[]): Promise<Relation> =>
    presentRows(target, definition, files, columns, (rows) => withDigest(rows, columns));
  return exceptAll(await valuesIn(added), await valuesIn(former)).pick(columns);
}
