/** The last rounds of an erase. Nothing has changed before them, and whatever can be refused is refused first. */

import { workspace } from "../../delta/data/workspace.ts";
import {
  checkTags,
  Erasure,
  type Rewritten,
  rewriteFiles,
  type TableErasure,
  UNFINISHED,
} from "../../delta/operations/erase/erase.ts";
import { ALL_ROWS, type RowMatcher } from "../../delta/operations/erase/find.ts";
import { type AddFile, totalSize } from "../../delta/protocol/actions.ts";
import { AlluviumError } from "../../errors.ts";
import { keysUnder } from "../../storage/list-all.ts";
import type { RefreshRequest } from "../computed/refresh.ts";
import { isLastingFailure } from "../report/rejection.ts";
import { readErased, storeErased } from "../side-tables/erased.ts";
import { PENDING_FOLDER, settleSideTables } from "../side-tables/pending.ts";
import { FOLDS_FOLDER, LOADED_SIDE_TABLES } from "../table/locations.ts";
import type { Erasing, Findings, Member, Next, Round } from "./erasing.ts";
import { sliceData } from "./find-values.ts";
import { sliceFiles } from "./landed-rows.ts";
import { informedMatcherFor, matcherFor, sideMatcherFor, stalledMatcherFor } from "./matchers.ts";
import { beginRedacting, heldFiles } from "./redact.ts";

type Named = Findings["tables"][number];

const takesFiles = ({ kind }: Member): boolean => kind !== "history" && kind !== "computed";

async function sideErasuresOf(
  erasing: Erasing,
  member: Member,
  own: RowMatcher | undefined,
): Promise<[string, Erasure][]> {
  const erasures: [string, Erasure][] = [];
  for (const name of LOADED_SIDE_TABLES) {
    const log = erasing.host.owner(member.name).sideTables(name);
    if (!(await log.latestForWriting())) continue;
    const matcher = await sideMatcherFor(erasing, member, name, own);
    erasures.push([`${member.name}/${name}`, new Erasure(workspace(erasing.engine, log.store), log, matcher)]);
  }
  return erasures;
}

export async function beginChanging(erasing: Erasing): Promise<Next> {
  const { host, engine, state } = erasing;
  const { dryRun, force, landed, where } = host.request;
  const members: Member[] = [];
  const tables: Named[] = [];
  const erasures: Erasure[] = [];
  for (const member of state.members) {
    const { work, log } = await erasing.table(member.name);
    const matcher = await informedMatcherFor(erasing, member);
    const erasure = new Erasure(work, log, matcher);
    const expected = await erasure.survey();
    erasures.push(erasure);
    members.push({ ...member, expected });
    tables.push({ name: member.name, ...expected });
    for (const [name, side] of await sideErasuresOf(erasing, member, matcher))
      tables.push({ name, ...(await side.survey()) });
  }
  const isFound =
    heldFiles(state).length > 0 ||
    members.slice(1).some(takesFiles) ||
    tables.some(({ rows }) => rows > 0) ||
    (await erasures[0]?.findsAnything(tables[0] as Named, (await erasing.search()).predicate));
  if (!isFound && !force) return { state: { restarted: [], unguarded: [], members: [] } };

  await host.checkCanErase(
    members.map(({ name }) => name),
    landed ? heldFiles(state) : [],
  );
  for (const [at, { name, expected }] of members.entries())
    await erasures[at]?.checkCanRewrite(expected as TableErasure).catch((cause: unknown) => {
      throw cause instanceof AlluviumError
        ? new AlluviumError(cause.code, `${name} cannot change, so nothing was erased. ${cause.message}`, { cause })
        : cause;
    });
  if (dryRun) return beginRedacting(erasing.with({ members, tables, ...(await predictStalls(erasing)) }));
  checkTags(
    tables.flatMap(({ name, brokenTags }) => brokenTags.map((tag) => `${tag} of ${name}`)),
    force,
  );

  const { bystanders = [] } = state;
  for (const { name } of members.filter(takesFiles)) await host.owner(name).log.store.put(UNFINISHED, new Uint8Array());
  for (const member of [...members.filter(takesFiles), ...bystanders]) {
    const table = await erasing.table(member.name);
    const { salt } = await readErased(engine, table, { condition: where });
    const entries = await erasing.read(member.entries);
    if (entries) await storeErased(table, { id: host.id, where, salt }, entries);
    // Its loads look for entries only after such a commit.
    if (bystanders.includes(member) || member.pending?.length)
      await new Erasure(table.work, table.log, undefined).rewrite();
  }
  if (await hasLoadedSince(erasing)) {
    const unread = state.landed.filter(({ rows }) => rows === null);
    const files = state.landed.filter(({ rows }) => rows).map(({ file }) => file);
    return {
      state: { ...state, round: "collect", landed: unread },
      tasks: sliceFiles(erasing, files).map((slice) => ({ files: slice })),
    };
  }

  const tasks: object[] = [];
  for (const { name, kind, read } of members) {
    const holders = [...(await (await erasing.table(name)).snapshot.files())].filter(({ path }) => read?.holders[path]);
    // Which of a sharer's equal rows go is chosen among all of its files at once.
    if (kind !== "sharer" && totalSize(holders) > host.taskBytes)
      tasks.push(...sliceData(erasing, holders).map((data) => ({ name, data })));
  }
  return { state: { ...state, round: "rewrite", members }, tasks };
}

/** Whether a sharer has loaded erased rows since they were collected. From here on, its entries keep them out. */
async function hasLoadedSince({ host, state }: Erasing): Promise<boolean> {
  for (const { name, kind, pending = [] } of state.members)
    for (const file of kind === "sharer" ? pending : [])
      if ((await host.sharersOf(file)).some(({ table, counts }) => table === name && counts)) return true;
  return false;
}

async function predictStalls(erasing: Erasing): Promise<Pick<Findings, "stalled" | "emptied">> {
  const found = { stalled: [] as string[], emptied: [] as string[] };
  for (const member of erasing.state.members) {
    if (takesFiles(member) || (await erasing.host.canRefresh(member.name))) continue;
    found.stalled.push(member.name);
    if (member.kind === "computed" && (await stalledMatcherFor(erasing, member)) === ALL_ROWS)
      found.emptied.push(member.name);
  }
  return found;
}

/** False if the table is stalled, which must not keep the rows in it or in the others. */
function refreshes({ host }: Erasing, name: string, again?: RefreshRequest["again"]): Promise<boolean> {
  return host.refresh(name, again).then(
    () => true,
    (error: unknown) => (isLastingFailure(error) ? false : Promise.reject(error)),
  );
}

/** A history can take its source's states only while they are readable. So must the tables between the two. */
async function catchUpHistories(erasing: Erasing, source: string): Promise<void> {
  const { host, state } = erasing;
  const isHistory = (name: string): boolean =>
    state.members.some((each) => each.name === name && each.kind === "history");
  for (const name of host.computedFrom([source]))
    if ([name, ...host.computedFrom([name])].some(isHistory)) await refreshes(erasing, name);
}

export const rewrite: Round<{ readonly name: string; readonly data: readonly AddFile[] }, Rewritten> = {
  async run(erasing, { name, data }) {
    const { work, definition } = await erasing.table(name);
    const member = erasing.state.members.find((each) => each.name === name) as Member;
    return rewriteFiles(work, definition, data, (await matcherFor(erasing, member)) as RowMatcher);
  },

  async after({ state }, done) {
    const members = state.members.map((member) => ({
      ...member,
      rewritten: done.filter(({ task }) => task.name === member.name).map(({ result }) => result),
    }));
    return { state: { round: "commit", members }, tasks: [{ at: 0 }] };
  },
};

/** One member at a time, each after its sources. Its task commits, and is safe to repeat. */
export const commit: Round<{ readonly at: number }, Pick<Findings, "tables" | "stalled" | "emptied">> = {
  async run(erasing, { at }) {
    const member = erasing.state.members[at] as Member;
    const { name, kind } = member;
    const owner = erasing.host.owner(name);
    const { log } = owner;
    let isStalled = kind === "computed" && !(await refreshes(erasing, name, "afresh"));
    const matcher = await (isStalled ? stalledMatcherFor : informedMatcherFor)(erasing, member);
    const erasure = new Erasure(workspace(erasing.engine, log.store), log, matcher);
    const expected = isStalled ? await erasure.survey() : (member.expected as TableErasure);

    // The table's commit comes first: no load that began before it can follow it, so none adds to the side tables afterwards.
    const leftovers = [...(await keysUnder(log.store, PENDING_FOLDER)), ...(await keysUnder(log.store, FOLDS_FOLDER))];
    await erasure.rewrite(member.rewritten, matcher?.choose && erasing.host.transaction);
    await settleSideTables(erasing.engine, owner, await log.latestForWriting());
    await log.store.delete(leftovers);
    const sides: Named[] = [];
    for (const [sideName, side] of await sideErasuresOf(erasing, member, matcher)) {
      const surveyed = await side.survey();
      await side.rewrite();
      sides.push({ name: sideName, ...(await side.purge(surveyed)) });
    }
    const own = { name, ...(await erasure.purge(expected, () => catchUpHistories(erasing, name))) };
    // Another row may have had the key and the sequence of an erased one, and takes its place.
    if (kind === "history") isStalled = !(await refreshes(erasing, name, "all rows"));
    return { tables: [own, ...sides], stalled: isStalled ? [name] : [], emptied: matcher === ALL_ROWS ? [name] : [] };
  },

  async after(erasing, [done]) {
    const { state } = erasing;
    const { task, result } = done as NonNullable<typeof done>;
    const found = {
      tables: [...state.tables, ...result.tables],
      stalled: [...state.stalled, ...result.stalled],
      emptied: [...state.emptied, ...result.emptied],
    };
    const isLast = task.at + 1 === state.members.length;
    return isLast ? beginRedacting(erasing.with(found)) : { state: found, tasks: [{ at: task.at + 1 }] };
  },
};

/** For when the host has done its own part. */
export async function markFinished({ host, state }: Erasing): Promise<void> {
  for (const { name } of state.members.filter(takesFiles)) await host.owner(name).log.store.delete([UNFINISHED]);
}
