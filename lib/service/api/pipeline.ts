import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { isComputed } from "../../load/terms.ts";
import { type Facts, isStopped, judgeHealth } from "../health.ts";
import { cursorsOf } from "../inbox/cursor.ts";
import { factsInCursors } from "../inbox/cursor-facts.ts";
import type { Service } from "../service.ts";
import { downstreamOf, sourcesOf, unknownSourcesOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { tableNames } from "../tables.ts";

const PARALLEL_TABLES = 4;

async function factsOfSource(service: Service, table: string): Promise<Facts> {
  const facts = factsInCursors(service, table, await cursorsOf(service.records, table));
  try {
    return { ...facts, exists: (await service.lake.log(table).latest()) !== undefined };
  } catch (error) {
    if (!(error instanceof AlluviumError) || error.retryable) throw error;
    return { ...facts, error };
  }
}

/** The tables that it is computed from, and how it stands with those and with its followers. */
export async function factsOfPipeline(service: Service, table: string): Promise<Facts & { sources: string[] }> {
  const { settings } = service;
  const own = settingsOf(settings, table);
  const names = isComputed(own) ? await tableNames(service) : [];
  const sources = sourcesOf(own, names);
  const upstream = new Set(sources);
  for (const name of upstream) for (const source of sourcesOf(settingsOf(settings, name), names)) upstream.add(source);
  const found = await mapConcurrently([...upstream], PARALLEL_TABLES, async (name) => ({
    name,
    facts: await factsOfSource(service, name),
  }));
  const absent = found.flatMap(({ name, facts }) => (sources.includes(name) && facts.exists === false ? name : []));
  return {
    sources,
    stoppedSources: found.flatMap(({ name, facts }) => (isStopped(judgeHealth(facts)) ? name : [])),
    absentSources: [...absent, ...unknownSourcesOf(own, names)].map((name) => ({
      name,
      isKnown: names.includes(name),
    })),
    followers: downstreamOf(settings, table),
  };
}
