/** Erases rows from a table, its side tables and the tables that are computed from it, and keeps them from loading again. */

import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { call, column, inList, literal, not } from "../../delta/expression/ast.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import { planDelete } from "../../delta/operations/delete.ts";
import {
  checkTags,
  Erasure,
  erasingCondition,
  type TableErasure,
  UNFINISHED,
} from "../../delta/operations/erase/erase.ts";
import type { RowMatcher } from "../../delta/operations/erase/find.ts";
import { operate } from "../../delta/operations/operate.ts";
import { field } from "../../delta/protocol/types.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import { keysUnder } from "../../storage/list-all.ts";
import { nameKey } from "../schema/names.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { ERASURE, readErased, storeErased } from "../side-tables/erased.ts";
import { PENDING_FOLDER, settleSideTables } from "../side-tables/pending.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import type { SideTableName } from "../table/locations.ts";
import { FOLDS_FOLDER, LOADED_SIDE_TABLES, type Owner } from "../table/locations.ts";
import { quotedText } from "../table/lookup.ts";
import {
  type ErasedLines,
  type ErasureScan,
  heldIn,
  type LandedCopy,
  redactedCopy,
  type ScannedFile,
} from "./landed-rows.ts";
import { Search } from "./search.ts";

export interface ErasedTable extends Owner {
  readonly name: string;
  readonly settings: LoadSettings;
}

export interface EraseRequest extends EngineRequest {
  readonly id: string;
  readonly where: string;
  readonly dryRun?: boolean;
  readonly force?: boolean;
  readonly table: ErasedTable;
  /** Each after its sources. */
  readonly followers: readonly ErasedTable[];
  refresh(follower: string, afresh: boolean): Promise<void>;
  /** Downloads landed files in turn: those with these ids, or as many of all as there is time for. */
  landed(newPath: () => string, ids?: readonly string[]): AsyncIterable<ScannedFile>;
  /** Present if the landed files that hold the rows are to go. `copy` has their other rows. A dry run calls it too. */
  discard?(id: string, copy: LandedCopy | undefined): Promise<void>;
}

export interface LakeErasure {
  /** The table, then its side tables and followers. Empty if no such row was found anywhere. */
  readonly tables: readonly (TableErasure & { readonly name: string })[];
  /** For the id of each landed file that was read, how many of the rows it has, or null if it cannot be parsed. */
  readonly landed: ReadonlyMap<string, number | null>;
  /** The columns by whose values rows are kept out. */
  readonly keptOutBy: readonly string[];
  /** The histories that lose all their past states, since the rows cannot be told in them. */
  readonly restarted: readonly string[];
}

type Place = "table" | SideTableName;
type Findings = Map<string, ErasedLines | undefined>;

export async function eraseFromLake(request: EraseRequest): Promise<LakeErasure> {
  const { table, followers, dryRun } = request;
  const predicate = erasingCondition(request.where);
  await using engine = await Engine.open(
    request,
    [table, ...followers].flatMap(({ log }) => localPathsOf(log.store)),
  );
  const [snapshot, settings] = [
    (await table.log.latestForWriting()) ?? table.log.notFound(),
    await resolveSettings(table.settings),
  ];
  await settleSideTables(engine, table, snapshot);
  const before = await readErased(engine, table.sideTables, settings);
  const search = new Search(workspace(engine, table.log.store), snapshot, settings, predicate, before);
  await search.inTable();
  const reading: ErasureScan = {
    engine,
    definition: snapshot.definition,
    settings,
    erasedAmong: (rows) => search.inLanded(rows),
  };
  const findings = await searchLanded(request, search, reading);
  const landed = new Map([...findings].map(([id, held]) => [id, held?.rows.length ?? null]));
  const holders = [...landed].flatMap(([id, count]) => (count ? id : []));

  const matchers = matchersOf(request, search);
  const matcherFor = (member: ErasedTable, place: Place): RowMatcher | undefined => {
    if (place === "rejects") return member === table ? quarantineMatcher(search, findings) : undefined;
    const matcher = matchers.get(member.name);
    return place === "table" ? matcher : matcher && search.copyMatcher;
  };
  const survey = async (member: ErasedTable, places: readonly Place[]): Promise<[string, Erasure][]> => {
    const surveys: [string, Erasure][] = [];
    for (const place of places) {
      const [name, log] =
        place === "table" ? [member.name, member.log] : [`${member.name}/${place}`, member.sideTables(place)];
      if (await log.latestForWriting())
        surveys.push([name, await Erasure.survey(workspace(engine, log.store), log, matcherFor(member, place))]);
    }
    return surveys;
  };
  const surveys: [string, Erasure][] = [];
  for (const member of [table, ...followers]) surveys.push(...(await survey(member, ["table", ...LOADED_SIDE_TABLES])));
  const own = surveys[0]?.[1] as Erasure;
  const isFound =
    holders.length > 0 || surveys.some(([, { expected }]) => expected.rows > 0) || (await own.findsAnything(predicate));
  const restarted = followers
    .filter(({ name, settings }) => settings.history && !matchers.has(name))
    .map(({ name }) => name);
  const found = { landed, keptOutBy: search.keptOutBy, restarted };
  const discardLanded = async (): Promise<void> => {
    for await (const file of request.discard ? request.landed(() => engine.newPath(), holders) : [])
      await request.discard?.(file.id, await redactedCopy(file, findings.get(file.id) as ErasedLines, reading));
  };
  if (!isFound && !request.force) return { ...found, tables: [] };
  if (dryRun) {
    await discardLanded();
    return { ...found, tables: surveys.map(([name, { expected }]) => ({ name, ...expected })) };
  }
  checkTags(
    surveys.flatMap(([name, { expected }]) => expected.brokenTags.map((tag) => `${tag} of ${name}`)),
    request.force,
  );

  await table.log.store.put(UNFINISHED, new Uint8Array());
  await storeErased(table.sideTables, request.id, before, search.erased);
  // A follower that is stalled must not keep the rows in the other tables.
  const refresh = (name: string, afresh: boolean): Promise<unknown> =>
    request.refresh(name, afresh).then(
      () => undefined,
      (error: unknown) => (error instanceof AlluviumError && !error.retryable ? error : Promise.reject(error)),
    );
  // A history can take its source's states only while they are readable.
  for (const { name } of followers) if (matchers.has(name)) await refresh(name, false);
  const tables: LakeErasure["tables"][number][] = [];
  const stalled: string[] = [];
  for (const member of [table, ...followers]) {
    const needsRefresh = !matchers.has(member.name);
    const failure = member !== table && (await refresh(member.name, needsRefresh));
    if (failure && needsRefresh && (await member.log.latest())) stalled.push(`${member.name}: ${messageOf(failure)}`);
    else tables.push(...(await eraseMember(engine, member, (places) => survey(member, places))));
  }
  await discardLanded();
  if (stalled.length > 0)
    throw new AlluviumError(
      "INVALID_SETTINGS",
      `The rows are gone from ${table.name}, but stay in computed tables that are stalled. Mend those, and erase again. ${stalled.join(" ")}`,
    );
  await table.log.store.delete([UNFINISHED]);
  return { ...found, tables };
}

/** A key that a late file shows to be erased may have other states in the files before. */
async function searchLanded(request: EraseRequest, search: Search, reading: ErasureScan): Promise<Findings> {
  const findings: Findings = new Map();
  const newPath = (): string => reading.engine.newPath();
  let outdated: string[] = [];
  for await (const file of request.landed(newPath)) {
    const { newKeys } = search;
    const held = await heldIn(file, reading);
    if (search.newKeys > newKeys) outdated = [...findings.keys()];
    findings.set(file.id, held);
  }
  for await (const file of request.landed(newPath, outdated)) findings.set(file.id, await heldIn(file, reading));
  return findings;
}

/** The table's commit comes first: no load that began before it can follow it, so none adds to the side tables afterwards. */
async function eraseMember(
  engine: Engine,
  member: ErasedTable,
  survey: (places: readonly Place[]) => Promise<[string, Erasure][]>,
): Promise<LakeErasure["tables"]> {
  const { log } = member;
  const [first] = await survey(["table"]);
  if (!first) return [];
  const leftovers = [...(await keysUnder(log.store, PENDING_FOLDER)), ...(await keysUnder(log.store, FOLDS_FOLDER))];
  await first[1].rewrite();
  await settleSideTables(engine, member, await log.latestForWriting());
  await log.store.delete(leftovers);
  const erased: LakeErasure["tables"][number][] = [];
  for (const [name, erasure] of await survey(LOADED_SIDE_TABLES)) {
    await erasure.rewrite();
    erased.push({ name, ...(await erasure.purge()) });
  }
  return [{ name: first[0], ...(await first[1].purge()) }, ...erased];
}

/** A history keeps its other states if it has the identifying columns unchanged. Any other follower is computed afresh. */
function matchersOf({ table, followers }: EraseRequest, search: Search): Map<string, RowMatcher> {
  const matchers = new Map([[table.name, search.matcher]]);
  const faithful = new Set([table.name]);
  for (const { name, settings } of followers) {
    const { from = "", select = ["*"], exclude = [], history } = settings;
    const has = (names: readonly string[], wanted: string): boolean => names.map(nameKey).includes(nameKey(wanted));
    const isKept = (key: string): boolean => (has(select, "*") || has(select, key)) && !has(exclude, key);
    if (!faithful.has(from) || !search.identity.every(isKept)) continue;
    faithful.add(name);
    if (history) matchers.set(name, search.copyMatcher);
  }
  return matchers;
}

/** A file that was read tells its own lines. For the others, only the text can. */
function quarantineMatcher(search: Search, findings: Findings): RowMatcher {
  const read = [...findings].flatMap(([id, held]) => (held ? [literal(id)] : []));
  const lines = [...findings].flatMap(([id, held]) =>
    (held?.rows ?? []).map(([line, text]) => [literal(id), literal(line), literal(text ?? "")]),
  );
  return {
    columns: () => ["file_id", "line", "raw"],
    matching(rows) {
      const unread = read.length > 0 ? rows.where(not(inList(column("file_id"), read))) : rows;
      const mentioned = search.erased.mentionedIn(unread, "raw");
      if (lines.length === 0) return mentioned;
      const found = Relation.values(
        rows.engine,
        [field("file_id", "string"), field("line", "long"), field("raw", "string")],
        lines,
      );
      const spelt = rows.with([{ name: "raw", expression: call("coalesce", column("raw"), literal("")) }]);
      return Relation.union([mentioned, spelt.joinUsing(found, found.names, "semi")]);
    },
  };
}

/** Lets the rows that one erase keeps out load again. Returns how many digests it forgot. */
export async function liftErasure({ sideTables, ...options }: Owner & EngineRequest, id: string): Promise<number> {
  const where = sqlOf(`${ERASURE} = ${quotedText(id)}`);
  const { metrics } = await operate(
    sideTables("erased"),
    options,
    async (work, snapshot) => snapshot && planDelete(work, snapshot, where),
  );
  if (metrics.numDeletedRows) return metrics.numDeletedRows;
  throw new AlluviumError(
    "NOT_FOUND",
    `No erase with the id ${id} keeps rows out of this table. Its receipt has the id, as does the side table erased.`,
  );
}
