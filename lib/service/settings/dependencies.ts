import { type SerializedQuery, serializeQueriesSync, tablesNamed } from "../../delta/engine/query/named-tables.ts";
import { obstacleIn } from "../../delta/engine/query/obstacles.ts";
import { hasCode } from "../../errors.ts";
import { type Check, checksOf, HAS_KEYS, type LoadSettings, QUERY_NAMES, referencesOf } from "../../load/terms.ts";
import type { Fault } from "../validation.ts";
import { entryNameOf, settingsOf, withDefaults } from "./entries.ts";
import type { Settings } from "./schema.ts";
import { isTableName, TABLE_NAME_RULE } from "./table-name.ts";
import type { TableSettings } from "./table-settings.ts";

/** The tables that a query reads, in lower case. One that cannot run has a `problem`, and reads none if it cannot be parsed. */
export interface ParsedQuery {
  readonly tables: readonly string[];
  readonly problem?: string;
  /** Why it cannot be refreshed incrementally, as far as its text shows. */
  readonly obstacle?: string;
}

/** By the query's text. Parsing starts a process, so no query is parsed twice. */
const parsedQueries = new Map<string, ParsedQuery>();

export function parseQuery(query: string): ParsedQuery {
  parseNew([query]);
  return parsedQueries.get(query) as ParsedQuery;
}

/** Every query of the settings, parsed in one go. */
export function parseQueries({ defaults = {}, tables }: Settings): [query: string, parsed: ParsedQuery][] {
  const queries = [defaults, ...Object.values(tables)]
    .flatMap((table) => [table, ...checksOf(table)])
    .flatMap(({ query }) => query ?? []);
  parseNew(queries);
  return queries.map((query) => [query, parseQuery(query)]);
}

/** Takes what `parseQueries` gave in another process, so that this one needs no parser. */
export function rememberQueries(queries: ReturnType<typeof parseQueries>): void {
  for (const [query, parsed] of queries) parsedQueries.set(query, parsed);
}

function parseNew(queries: readonly string[]): void {
  const unknown = queries.filter((query) => !parsedQueries.has(query));
  if (unknown.length === 0) return;
  const serialized = serializeQueriesSync(unknown);
  for (const [at, query] of unknown.entries()) {
    const { tree, unknownFunctions } = serialized[at] as SerializedQuery;
    const problem =
      unknownFunctions.length > 0 && `DuckDB has no function ${unknownFunctions.join(" or ")}. Check the spelling.`;
    try {
      parsedQueries.set(query, {
        tables: tablesNamed(query, tree),
        obstacle: obstacleIn(tree),
        ...(problem && { problem }),
      });
    } catch (error) {
      if (!hasCode(error, "INVALID_SQL")) throw error;
      parsedQueries.set(query, { tables: [], problem: error.message });
    }
  }
}

/** Why every refresh of a table reads all rows, as far as its settings show. */
export function obstacleInText({ query, keys }: Pick<LoadSettings, "query" | "keys">): string | undefined {
  return query && (keys ? HAS_KEYS : parseQuery(query).obstacle);
}

/** Which of `candidates` a table is computed from. */
export function sourcesOf(table: TableSettings, candidates: readonly string[]): string[] {
  if (table.from) return [table.from];
  const named = table.query ? parseQuery(table.query).tables : [];
  return candidates.filter((name) => named.includes(name.toLowerCase()));
}

/** The names in a table's query that are none of `candidates`. */
export function unknownSourcesOf({ query }: TableSettings, candidates: readonly string[]): string[] {
  const known = new Set(candidates.map((name) => name.toLowerCase()));
  return query ? parseQuery(query).tables.filter((name) => !known.has(name)) : [];
}

/** The lake's tables that some checks read, in lower case. */
export function tablesChecked(checks: readonly Check[]): string[] {
  const referred = checks.flatMap(referencesOf).map(({ table }) => table.toLowerCase());
  const queried = checks.flatMap(({ query }) => (query ? parseQuery(query).tables : []));
  return [...new Set([...referred, ...queried.filter((name) => !(QUERY_NAMES as readonly string[]).includes(name))])];
}

/** What is wrong with the queries of checks, and with the tables that they name. */
export function checkFaults(settings: Settings): Fault[] {
  const entries = [
    { path: ["defaults"], own: settings.defaults ?? {}, table: settings.defaults ?? {} },
    ...Object.entries(settings.tables).map(([name, own]) => ({
      path: ["tables", name],
      own,
      table: withDefaults(settings.defaults, own),
    })),
  ];
  return entries.flatMap(({ path, own, table }) =>
    Object.entries(own.checks ?? {}).flatMap(([name, check]) => {
      const { tables = [], problem } = check.query ? parseQuery(check.query) : {};
      const lacksMarker = tables.includes("marker") && !table.delivery && path[0] === "tables";
      const messages = [
        ...(problem ? [problem] : []),
        ...(lacksMarker ? ["It reads marker, and the table has none. Set delivery.marker."] : []),
        ...missingTables(settings, tablesChecked([check])),
      ];
      return messages.map((message) => ({
        path: [...path, "checks", name, check.query ? "query" : "references"],
        message,
      }));
    }),
  );
}

/** A message for each of some names, in lower case, that can never be a table's. */
function missingTables(settings: Settings, names: readonly string[]): string[] {
  const inLowerCase = {
    tables: Object.fromEntries(Object.keys(settings.tables).map((name) => [name.toLowerCase(), {}])),
  };
  return names
    .filter((name) => entryNameOf(inLowerCase, name) === undefined)
    .flatMap((name) => unlistedTable(settings, name));
}

function unlistedTable({ autoCreate }: Settings, name: string): string[] {
  return autoCreate === false
    ? [`There is no table ${name}, and autoCreate is false. Check the spelling, or give it an entry.`]
    : [];
}

/** The settings of the table at the start of a chain of followers. */
export function originOf(settings: Settings, table: string): TableSettings {
  const own = settingsOf(settings, table);
  return own.from ? originOf(settings, own.from) : own;
}

/** The tables that are computed directly from `source`. */
export function followersOf(settings: Settings, source: string): string[] {
  return Object.entries(settings.tables)
    .filter(([, table]) => sourcesOf(table, [source]).includes(source))
    .map(([name]) => name);
}

/** Every table that is computed from some `sources`, however indirectly, each after its own. */
export function downstreamOf(settings: Settings, ...sources: readonly string[]): string[] {
  const followers = sources.flatMap((source) => followersOf(settings, source));
  const reached = followers.flatMap((name) => [name, ...downstreamOf(settings, name)]);
  return reached.filter((name, at) => reached.lastIndexOf(name) === at);
}

/** What is wrong with each `from` and `query`. */
export function dependencyFaults(settings: Settings): Fault[] {
  parseQueries(settings);
  const cycles = cyclesIn(settings);
  return Object.entries(settings.tables).flatMap(([name, { from, query }]) => {
    const { tables = [], problem } = query ? parseQuery(query) : {};
    const messages = [
      ...(problem ? [problem] : []),
      ...(from && !isTableName(from) ? [`"${from}" is not a table's name. ${TABLE_NAME_RULE}.`] : []),
      ...(from && entryNameOf(settings, from) === undefined ? unlistedTable(settings, from) : []),
      ...missingTables(settings, tables),
      ...cycles
        .filter(([first]) => first === name)
        .map((cycle) => `It is in a cycle: ${cycle.join(" reads ")}. Change the from or query of one of these tables.`),
    ];
    return messages.map((message) => ({ path: ["tables", name, query ? "query" : "from"], message }));
  });
}

/** Chains of tables that lead back to their first. Breaking each at its last link leaves no cycle. */
function cyclesIn({ tables }: Settings): string[][] {
  const names = Object.keys(tables);
  const seen = new Set<string>();
  const visit = (name: string, chain: readonly string[]): string[][] => {
    if (chain.includes(name)) return [[...chain.slice(chain.indexOf(name)), name]];
    if (seen.has(name) || !names.includes(name)) return [];
    seen.add(name);
    return sourcesOf(tables[name] ?? {}, names).flatMap((source) => visit(source, [...chain, name]));
  };
  return names.flatMap((name) => visit(name, []));
}
