/**
 * The end of a correction. `before` is a fold of the ledger as it is, and `after` one of the ledger as it will be. The
 * table takes what differs between them, and every other row stays as it is, whoever has changed it.
 */

import { isDeepStrictEqual } from "node:util";
import { isIdentity } from "../../delta/data/new-rows.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, inList, literal, not } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { countValues, digestColumn, exceptAll, intersectAll, withDigest } from "../engine/row-counts.ts";
import { mergeChange } from "../modes/change-events.ts";
import type { Target } from "../modes/mode.ts";
import { hasKey } from "../modes/timeline.ts";
import type { FileOutcome } from "../report/outcome.ts";
import { withVoids } from "../schema/untyped.ts";
import type { Settings } from "../settings/settings.ts";
import { quarantineWrites, replacingInQuarantine } from "../side-tables/quarantine.ts";
import { DELETED_AT } from "../side-tables/remembered-deletes.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import { type Setback, withRejections } from "../steps/check-load.ts";
import type { Plan } from "../steps/commit-load.ts";
import { checkedChange, commitLoad } from "../steps/commit-load.ts";
import { conventionsOf, withConventions } from "../table/conventions.ts";
import { definitionFor, repeatableColumns, VALIDITY } from "../table/definition.ts";
import type { Owner, SideTableName } from "../table/locations.ts";
import { ALIASES, equalOn, eventColumns, quoted, rowsForKeys, rowsOfTable } from "../table/lookup.ts";
import { withTypesIn } from "../table/present-types.ts";
import { needsRetype } from "../table/retype.ts";
import { exchangeRows, findCopies } from "../table/rows-by-value.ts";
import { TRUNCATES, truncatesOf } from "../table/truncates.ts";
import { checksOfEntering, checkTakingBack, type Entering } from "./check-correction.ts";
import type { CommitRequest } from "./folds.ts";
import { withTarget } from "./folds.ts";

export interface Difference extends CommitRequest {
  /** It is the table itself, where a file that leaves can no longer be read. */
  readonly before: Owner;
  readonly after: Owner;
  /** The files whose rows leave the quarantine, and those whose rows in `after`'s quarantine go there. */
  readonly leaving: readonly string[];
  readonly entering: readonly string[];
  /** Whether a file enters that is newer than any change by hand. Otherwise a key that was deleted by hand stays so. */
  readonly isNewest: boolean;
  /** Whether `after` has only rows that came after those which leave, so that the table must keep as many of each. */
  readonly sparesAfter: boolean;
  /** Where the folds may not be true: `before` must equal the table, or have all its rows, or decides only where it agrees. */
  readonly doubt?: "must match" | "must cover" | "skip others";
  /** The columns that would differ if a file were read again, and so are not compared. */
  readonly volatile: readonly string[];
  /** Present if some enter and the table has checks. `approve` is told their outcomes, with no change if they fail. */
  readonly checked?: Entering;
  /** May refuse the version that is about to be changed. */
  check(snapshot: Snapshot): Promise<void>;
  /** May refuse for the rows that should leave and are not in the table. */
  checkMissing(count: number): Promise<void>;
}

/** Each of these has the table's columns and types, and a digest. */
interface Folded {
  readonly before: Relation;
  readonly after: Relation;
  readonly gone: Relation;
  readonly come: Relation;
}

/** What is being changed, and the columns in which rows are compared. */
interface Correcting {
  readonly request: Difference;
  readonly work: Workspace;
  readonly snapshot: Snapshot;
  readonly definition: TableDefinition;
  readonly columns: readonly string[];
}

export function applyDifference(request: Difference): Promise<unknown> {
  return withTarget(
    request,
    (target) =>
      commitLoad({ ...request, ...target }, (snapshot) => plan(request, target, snapshot ?? request.log.notFound())),
    request.checked?.files.map(({ path }) => path),
  );
}

async function plan(request: Difference, target: Target, snapshot: Snapshot): Promise<Plan> {
  const { work, settings } = target;
  await request.check(snapshot);
  const was = request.before.log === request.log ? snapshot : await request.before.log.snapshot();
  const willBe = await request.after.log.snapshot();
  const { checks, outcomes = [] } = request.checked ? await checksOfEntering(target, snapshot, request.checked) : {};
  const early = await checks?.beforeApply();
  if (early) return setBack(outcomes, early);
  if (needsRetype(snapshot, willBe.definition.schema)) return { next: "retype", wanted: willBe.definition.schema };
  const definition = definitionAfter(snapshot.definition, was.definition, willBe.definition, settings);
  const columns = repeatableColumns(definition, request.volatile);
  const rowsIn = (owner: Owner, version: Snapshot): Promise<Relation> =>
    rowsOfTable(work.engine, owner.log, version, undefined, async (rows) =>
      withDigest(await inFormOf(definition, rows), columns),
    );
  const [before, after] = [await rowsIn(request.before, was), await rowsIn(request.after, willBe)];
  if (request.doubt && request.doubt !== "skip others")
    await checkMatches(before, await rowsIn(request, snapshot), request.doubt === "must cover");

  const folded = {
    before,
    after,
    gone: await exceptAll(before, after).store(),
    come: await exceptAll(after, before).store(),
  };
  const correcting = { request, work, snapshot, definition, columns };
  const { keys } = eventColumns(after, settings);
  const planned = await (keys.length > 0
    ? planByKey(correcting, folded, keys, settings.history === true)
    : planByValue(correcting, folded));
  const change = await checkedChange(target, snapshot, planned);
  const late = await checks?.afterApply(change);
  if (late) return setBack(outcomes, late);
  return {
    next: "commit",
    kind: "correction",
    outcomes: (await checks?.noted(outcomes.map((outcome) => ({ ...outcome, notes: undefined })))) ?? [],
    change: await (checks?.changeToCommit(change) ?? checkTakingBack(target, snapshot, change)),
    sideWrites: await sideWritesOf(request, work.engine, settings),
  };
}

/** Files whose rows are to be set aside are deferred, since the folds must run again with their lists. */
function setBack(outcomes: readonly FileOutcome[], setback: Setback): Plan {
  const deferred = outcomes.map((outcome): FileOutcome => ({ ...outcome, state: "deferred" }));
  return {
    next: "commit",
    kind: "correction",
    outcomes:
      setback.next === "reject"
        ? withRejections(deferred, setback.rejected)
        : deferred.map((outcome) => ({ ...outcome, setAside: setback.lists.get(outcome.id) })),
  };
}

/** Today's settings count only if a file has been read under them. */
function definitionAfter(
  table: TableDefinition,
  was: TableDefinition,
  willBe: TableDefinition,
  settings: Settings,
): TableDefinition {
  const incoming = struct(withVoids(willBe.schema).fields.map(({ name, type }) => field(name, type)));
  const grown = settings.storesSettings
    ? withConventions(definitionFor(table, incoming, settings), conventionsOf(willBe))
    : table;
  if (isDeepStrictEqual(truncatesOf(was), truncatesOf(willBe))) return grown;
  return redefine(grown, {
    configuration: { ...grown.configuration, [TRUNCATES]: JSON.stringify(truncatesOf(willBe)) },
  });
}

async function inFormOf({ schema }: TableDefinition, rows: Relation): Promise<Relation> {
  const lacking = schema.fields.filter(({ name }) => !rows.names.includes(name));
  const typed = await withTypesIn(rows, schema);
  return typed.with(lacking.map(({ name, type }) => ({ name, type, expression: literal(null) })));
}

async function checkMatches(folded: Relation, stored: Relation, mayHaveMore: boolean): Promise<void> {
  const count = Math.max(
    mayHaveMore ? 0 : await exceptAll(folded, stored).count(),
    await exceptAll(stored, folded).count(),
  );
  if (count === 0) return;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `Some files were loaded by a release that did not store how it read them, and under today's settings they differ from the table in ${count} rows. ` +
      "Nothing was changed. If the settings have changed, put them back, or rebuild the table. " +
      "If those rows are other files', or were changed by hand, unload the file with force, which leaves them as they are. Then retry any new version of it.",
  );
}

/** The columns of a fold's rows that the table takes. It numbers identities itself, unless the files give them. */
async function givenColumns({ schema }: TableDefinition, rows: Relation): Promise<string[]> {
  const identities = schema.fields.filter(isIdentity).map(({ name }) => name);
  const counts = await countValues(rows, identities);
  return schema.fields.map(({ name }) => name).filter((name) => counts[identities.indexOf(name)] !== 0);
}

/** With no keys, the table loses one multiset of rows and gains another. */
async function planByValue(correcting: Correcting, { after, gone, come }: Folded): Promise<Change> {
  const { request, work, snapshot, definition, columns } = correcting;
  const count = await gone.count();
  const { stored, read } = await findCopies(work, snapshot, definition, gone, columns);
  const deleted = await intersectAll(request.sparesAfter ? exceptAll(stored, after) : stored, gone).store();
  if ((await deleted.count()) < count) await request.checkMissing(count - (await deleted.count()));
  return exchangeRows(work, definition, read, deleted, come.pick(await givenColumns(definition, come)));
}

/** Each key whose row differs between the folds takes that of `after`. In a history, each such state does. */
async function planByKey(
  correcting: Correcting,
  folded: Folded,
  keys: readonly string[],
  isHistory: boolean,
): Promise<Change> {
  const { work, snapshot, definition } = correcting;
  const by = isHistory ? [...keys, VALIDITY.from] : keys;
  const changed = await changedKeys(correcting, folded, by);
  const wanted = await folded.after.joinUsing(changed, by, "semi").store();
  // Two states of a key can begin at one time, if the first ends then too. They are deleted and inserted.
  const repeated = await wanted.repeated(by).store();
  if (!isHistory && ((await repeated.count()) > 0 || (await folded.come.where(not(hasKey(keys))).count()) > 0))
    throw new AlluviumError(
      "AMBIGUOUS_MERGE",
      `That would bring back rows that loaded before the table had the keys ${keys.join(" and ")}, and do not fit them. Nothing was changed. Rebuild the table first.`,
    );
  const action = work.engine.hidden("action");
  const doing = (name: string, rows: Relation): Relation => rows.with([{ name: action, expression: literal(name) }]);
  const single = wanted.joinUsing(repeated, by, "anti");
  const given = await givenColumns(definition, wanted);
  const rows = Relation.union([
    doing("delete", changed.joinUsing(single, by, "anti")),
    doing("upsert", single.pick(given)),
    doing("insert", repeated.pick(given)),
  ]);
  // A column in which no file has given these keys a value is left to whoever has filled it.
  const counts = await countValues(Relation.union([folded.gone, wanted]), given);
  const unfilled = given.filter((_, at) => counts[at] === 0);
  const identities = definition.schema.fields.filter(isIdentity).map(({ name }) => name);
  const kept = [action, ...unfilled, ...identities];
  const isDelete = `source.${quoted(action)} = 'delete'`;
  const clauses: Clause[] = [
    { when: "matched", action: "delete", condition: sqlOf(isDelete) },
    ...(unfilled.length < given.length
      ? [{ when: "matched", action: "update", assignments: "all", except: kept } as const]
      : []),
    { when: "notMatched", action: "insert", assignments: "all", except: [action], condition: sqlOf(`NOT ${isDelete}`) },
  ];
  const on = sqlOf(`${equalOn(by)} AND source.${quoted(action)} <> 'insert'`);
  const merged = await planMerge(work, snapshot, definition, { rows }, { ...ALIASES, on, clauses });
  return { ...merged, ...mergeChange(equalOn(by)) };
}

async function changedKeys(
  correcting: Correcting,
  { before, gone, come }: Folded,
  by: readonly string[],
): Promise<Relation> {
  const { request, work, snapshot, columns } = correcting;
  const differing = await Relation.union([gone.pick(by), come.pick(by)])
    .distinct()
    .store();
  const was = before.joinUsing(differing, by, "semi");
  const spared: Relation[] = [];
  if (!request.isNewest || request.doubt === "skip others") {
    const others = request.doubt === "skip others" ? columns : [];
    const stored = await rowsForKeys(work, snapshot, Relation.union([was, come]), { by, others });
    if (!request.isNewest) spared.push(was.pick(by).joinUsing(stored, by, "anti"));
    if (others.length > 0) spared.push(exceptAll(withDigest(stored, columns), was).pick(by));
  }
  return spared.length > 0 ? differing.joinUsing(Relation.union(spared), by, "anti").store() : differing;
}

async function sideWritesOf(request: Difference, engine: Engine, settings: Settings): Promise<SideWrite[]> {
  const rowsOf = async ({ sideTables }: Owner, name: SideTableName): Promise<Relation[]> => {
    const snapshot = await sideTables(name).latestForWriting();
    return snapshot ? [await rowsOfTable(engine, sideTables(name), snapshot)] : [];
  };
  const writes: SideWrite[] = [];
  for (const table of ["deletes", "moves"] as const) {
    const [was, willBe] = [await rowsOf(request.before, table), await rowsOf(request.after, table)];
    if (was.length + willBe.length === 0) continue;
    const own = await rowsOf(request, table);
    const none = Relation.union([...own, ...was, ...willBe]).limit(0);
    const compared = none.names.filter((name) => name !== DELETED_AT);
    const [before, after, stored] = [was, willBe, own].map((rows) =>
      withDigest(Relation.union([none, ...rows]), compared),
    ) as [Relation, Relation, Relation];
    const digest = [digestColumn(engine)];
    const [gone, come] = [before.joinUsing(after, digest, "anti"), after.joinUsing(before, digest, "anti")];
    if ((await gone.count()) + (await come.count()) === 0) continue;
    // A stored delete lists only the columns that the table had then, so it need not equal a fold's.
    const { identity, sequence } = eventColumns(none, settings);
    const by = sequence && identity.every((name) => none.names.includes(name)) ? identity : digest;
    const rows = Relation.union([stored.joinUsing(Relation.union([gone, come]), by, "anti"), come]);
    writes.push({ table, rows: rows.without(...digest), on: [], replaces: true });
  }
  const { leaving, entering } = request;
  const [bad] = entering.length > 0 ? await rowsOf(request.after, "rejects") : [];
  const withdrawn = [...leaving, ...entering];
  if (!bad) return [...writes, ...quarantineWrites(engine, undefined, [], withdrawn)];
  return [...writes, replacingInQuarantine(bad.where(inList(column("file_id"), entering.map(literal))), withdrawn)];
}
