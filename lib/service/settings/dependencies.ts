import { settingsOf } from "./entries.ts";
import type { Settings, TableSettings } from "./schema.ts";

const NOT_CODE = /'(?:[^']|'')*'|--.*|\/\*[\s\S]*?\*\//g;
const NAME = /"((?:[^"]|"")+)"|[A-Za-z_]\w*|[(),]/g;
const ENDS_FROM_CLAUSE = /^(select|where|group|having|qualify|window|order|limit|union|intersect|except)$/;

/** The names that stand where a query names a table: after FROM or JOIN, or after a comma in a FROM clause. */
function relationsOf(query: string): Set<string> {
  const relations = new Set<string>();
  const inFromClause = [false];
  let expected = false;
  for (const [token, quoted] of query.replace(NOT_CODE, " ").matchAll(NAME)) {
    const word = token.toLowerCase();
    if (token === "(") inFromClause.push(false);
    else if (token === ")") inFromClause.pop();
    else if (word === "from" || word === "join") inFromClause.splice(-1, 1, true);
    else if (ENDS_FROM_CLAUSE.test(word)) inFromClause.splice(-1, 1, false);
    else if (expected) relations.add(quoted?.toLowerCase() ?? word);
    expected = word === "from" || word === "join" || (token === "," && inFromClause.at(-1) === true);
  }
  return relations;
}

/** Which of `candidates` a table is computed from. */
export function sourcesOf(table: TableSettings, candidates: readonly string[]): string[] {
  if (table.from) return [table.from];
  const relations = relationsOf(table.query ?? "");
  return candidates.filter((name) => relations.has(name.toLowerCase()));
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

/** Every table that is computed from `source`, however indirectly, each after its own sources. */
export function downstreamOf(settings: Settings, source: string): string[] {
  const reached = followersOf(settings, source).flatMap((name) => [name, ...downstreamOf(settings, name)]);
  return reached.filter((name, at) => reached.lastIndexOf(name) === at);
}

/** A chain of tables that leads back to its first, if there is one. */
export function findCycle({ tables }: Settings): string[] | undefined {
  const names = Object.keys(tables);
  const cleared = new Set<string>();
  const visit = (name: string, chain: readonly string[]): string[] | undefined => {
    if (chain.includes(name)) return [...chain.slice(chain.indexOf(name)), name];
    if (cleared.has(name) || !names.includes(name)) return undefined;
    for (const source of sourcesOf(tables[name] ?? {}, names)) {
      const cycle = visit(source, [...chain, name]);
      if (cycle) return cycle;
    }
    cleared.add(name);
    return undefined;
  };
  return names.map((name) => visit(name, [])).find(Boolean);
}
