import type { ColumnFacts, FileFacts } from "../expression/skipping.ts";
import type { DescribedFile } from "../log/snapshot.ts";
import { physicalPath } from "../protocol/column-mapping.ts";
import { partitionValue } from "../protocol/partition-values.ts";
import { allFields } from "../protocol/schema.ts";
import { parseStatistics } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";

interface Statistics {
  readonly numRecords?: number;
  readonly minValues?: unknown;
  readonly maxValues?: unknown;
  readonly nullCount?: unknown;
}

/** Statistics as nearly every writer lays them out: these four members in order, and no struct among the columns. */
const USUAL_START = /^\{"numRecords":(\d+),"minValues":\{/;
const [MAXIMA, NULLS] = ['},"maxValues":{', '},"nullCount":{'];
const SCALAR = /"(?:[^"\\]|\\.)*"|[-\d][\d.eE+-]*|true|false/y;

const NUM_RECORDS = ["numRecords"];

type Reader = (file: DescribedFile, parsed: () => Statistics) => ColumnFacts;

/** What the log says of one file after another. The same object serves for each, so use it before asking again. */
export function factsReader(definition: TableDefinition): (file: DescribedFile) => FileFacts {
  const readers = new Map<string, Reader>();
  let file: DescribedFile;
  let statistics: Statistics | undefined;
  let lastKey: string | undefined;
  let lastFacts: ColumnFacts;
  const parsed = (): Statistics => (statistics ??= parseStatistics<Statistics>(file.stats));
  const facts: FileFacts = {
    get numRecords() {
      if (!file.stats) return file.statistic?.(NUM_RECORDS) as number | undefined;
      const leading = USUAL_START.exec(file.stats)?.[1];
      return leading ? Number(leading) : (parsed().numRecords ?? undefined);
    },
    column(path) {
      const key = path.length === 1 ? (path[0] as string) : path.join("\0");
      if (key === lastKey) return lastFacts;
      if (!readers.has(key)) readers.set(key, readerOf(definition, path));
      lastKey = key;
      lastFacts = (readers.get(key) as Reader)(file, parsed);
      return lastFacts;
    },
  };
  return (next) => {
    file = next;
    statistics = undefined;
    lastKey = undefined;
    return facts;
  };
}

function readerOf(definition: TableDefinition, path: readonly string[]): Reader {
  const partition = definition.partitionFields.find(({ name }) => name === path[0]);
  if (partition) return (file) => ({ exact: partitionValue(definition, file, partition) });
  const physical = physicalPath(definition.schema, path, definition.mapping) ?? path;
  const [min, max, nulls] = [
    ["minValues", ...physical],
    ["maxValues", ...physical],
    ["nullCount", ...physical],
  ];
  const whole: Reader = (file, parsed) => {
    if (!file.stats) return factsOf(file.statistic?.(min), file.statistic?.(max), file.statistic?.(nulls));
    const { minValues, maxValues, nullCount } = parsed();
    return factsOf(valueAt(minValues, physical), valueAt(maxValues, physical), valueAt(nullCount, physical));
  };
  // Parsing a million files' statistics for one column is most of the time it takes to plan. A name that stands for
  // only one thing can be found as text, since no JSON string holds a bare quote.
  const names = [...allFields(definition.schema)].map(({ field }) => definition.physicalName(field));
  const [name = ""] = physical;
  const findable = physical.length === 1 && /^[\w-]+$/.test(name) && names.filter((each) => each === name).length === 1;
  if (!findable || names.some((each) => /^(numRecords|minValues|maxValues|nullCount|tightBounds)$|"/.test(each)))
    return whole;
  const key = `"${name}":`;
  return (file, parsed) => {
    const stats = file.stats ?? "";
    const maxima = stats.indexOf(MAXIMA);
    const nulls = stats.indexOf(NULLS, maxima);
    if (maxima < 0 || nulls < 0 || !USUAL_START.test(stats)) return whole(file, parsed);
    return factsOf(
      scalarIn(stats, key, 0, maxima),
      scalarIn(stats, key, maxima, nulls),
      scalarIn(stats, key, nulls, stats.length),
    );
  };
}

function scalarIn(stats: string, key: string, from: number, to: number): unknown {
  const at = stats.indexOf(key, from);
  if (at < 0 || at >= to) return undefined;
  const start = at + key.length;
  SCALAR.lastIndex = start;
  if (!SCALAR.test(stats)) return undefined;
  const text = stats.slice(start, SCALAR.lastIndex);
  return text[0] === '"' || (text[0] as string) > "9" ? JSON.parse(text) : Number(text);
}

function factsOf(min: unknown, max: unknown, nulls: unknown): ColumnFacts {
  return { min, max, nullCount: typeof nulls === "number" ? nulls : undefined };
}

function valueAt(tree: unknown, path: readonly string[]): unknown {
  return path.reduce(
    (node, name) =>
      node && Object.hasOwn(node, name) ? ((node as Record<string, unknown>)[name] ?? undefined) : undefined,
    tree,
  );
}
