/**
 * Two sources of a table may be computed from one ancestor, and each is refreshed by itself. Mixing their newest versions
 * would count an order in one and not yet in the other. So the table takes the newest versions that agree.
 */

import { commitsBack } from "../../delta/log/restores.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { hasCode } from "../../errors.ts";
import { changesRows, progressIn, reflectedIn, type Source } from "./progress.ts";
import type { Pipeline } from "./request.ts";

type Edge = readonly [table: string, source: string];

/** Those on the ways to an ancestor that is reached twice. A table's own come before those of its sources. */
function edgesToShared({ sourcesOf }: Pipeline, tables: readonly string[]): Edge[] {
  const reached = new Set(tables);
  for (const table of reached) for (const source of sourcesOf(table)) reached.add(source);
  const edges = [...reached].flatMap((table) => sourcesOf(table).map((source): Edge => [table, source]));
  const named = [...tables, ...edges.map(([, source]) => source)];
  const leads = new Set(named.filter((name, at) => named.indexOf(name) < at));
  for (const name of leads) for (const [table, source] of edges) if (source === name) leads.add(table);
  return edges.filter(([, source]) => leads.has(source));
}

/** The same sources, at the newest versions that agree with each other and with `others`. Undefined while none do. */
export async function inAgreement(
  pipeline: Pipeline,
  sources: readonly Source[],
  others: readonly string[] = [],
): Promise<readonly Source[] | undefined> {
  const edges = edgesToShared(pipeline, [...sources.map(({ name }) => name), ...others]);
  const chosen = new Map(sources.map(({ name, snapshot }) => [name, snapshot]));
  try {
    for (const name of new Set(edges.flat()))
      chosen.set(name, chosen.get(name) ?? (await pipeline.log(name).snapshot()));
    // Versions only go down, so this ends.
    for (let isSettled = false; !isSettled; ) {
      isSettled = true;
      for (const edge of edges) {
        const lowered = await lower(pipeline, edge, chosen);
        if (lowered === "none") return undefined;
        isSettled &&= !lowered;
      }
    }
  } catch (error) {
    if (hasCode(error, "VERSION_NOT_FOUND", "VERSION_UNREADABLE", "TABLE_NOT_FOUND")) return undefined;
    throw error;
  }
  return sources.map((source) => ({ ...source, snapshot: chosen.get(source.name) as Snapshot }));
}

/** Takes whichever end of an edge is ahead back to the other. False if they agree, and `none` if it cannot go back. */
async function lower(
  pipeline: Pipeline,
  [table, source]: Edge,
  chosen: Map<string, Snapshot>,
): Promise<boolean | "none"> {
  const [computed, wanted] = [chosen.get(table), chosen.get(source)] as [Snapshot, Snapshot];
  const reflected = reflectedIn(computed, source);
  if (reflected === undefined || reflected === wanted.version) return false;
  const log = pipeline.log(source);
  const taken = await log.snapshot(reflected);
  const [older, newer] = reflected < wanted.version ? [taken, wanted] : [wanted, taken];
  let differs = false;
  for await (const commit of commitsBack(log, newer, older.version)) {
    differs = changesRows(commit);
    if (differs) break;
  }
  if (!differs) return false;
  if (older === taken) {
    chosen.set(source, taken);
    return true;
  }
  for await (const commit of commitsBack(pipeline.log(table), computed)) {
    if ((progressIn(commit).get(source) ?? Infinity) > wanted.version) continue;
    chosen.set(table, await pipeline.log(table).snapshot(commit.version));
    return true;
  }
  return "none";
}

export const goesBack = (sources: readonly Source[]): boolean =>
  sources.some(({ snapshot, reflected = -1 }) => snapshot.version < reflected);

export const isTakenIn = (sources: readonly Source[]): boolean =>
  sources.every(({ snapshot, reflected }) => snapshot.version === reflected);

/**
 * The versions that the table's leaders have taken, if those lie between its own and the `newest`. Tables that each took
 * only the newest might never take the same.
 */
export async function stopOnTheWay(
  pipeline: Pipeline,
  newest: readonly Source[],
): Promise<readonly Source[] | undefined> {
  const stop = pipeline.leaders.length > 0 ? await inAgreement(pipeline, newest, pipeline.leaders) : undefined;
  const isEarlier = stop?.some(({ snapshot }, at) => snapshot.version !== newest[at]?.snapshot.version);
  return stop && isEarlier && !goesBack(stop) && !isTakenIn(stop) ? stop : undefined;
}
