import type { Engine } from "../engine/engine.ts";
import { partitionRows } from "../engine/scan-files.ts";
import { resolveColumn, translatePredicate } from "../engine/spark/translate.ts";
import { columnsOf, type Expression, isDeterministic } from "../expression/ast.ts";
import { type ColumnFacts, compileSkipping } from "../expression/skipping.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { AddFile, DataFile } from "../protocol/actions.ts";
import { physicalPath } from "../protocol/column-mapping.ts";
import { NULL_PARTITION } from "../protocol/paths.ts";
import { parseStatistics } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { StructField, StructType } from "../protocol/types.ts";
import type { ReadSet } from "../transaction/change.ts";

export interface Selection extends ReadSet {
  readonly files: readonly AddFile[];
}

interface Statistics {
  readonly numRecords?: number;
  readonly tightBounds?: boolean;
  readonly minValues?: unknown;
  readonly maxValues?: unknown;
  readonly nullCount?: unknown;
}

/** The live files that may hold a row for which `predicate` is true. */
export async function selectFiles(
  snapshot: Snapshot,
  predicate?: Expression,
  definition = snapshot.definition,
): Promise<Selection> {
  const covers = predicate ? fileFilter(definition, predicate) : (): boolean => true;
  const files: AddFile[] = [];
  for (const file of await snapshot.files()) if (covers(file)) files.push(file);
  return { files, covers };
}

function fileFilter(definition: TableDefinition, predicate: Expression): (file: AddFile) => boolean {
  // A predicate is refused whether or not any file is left to run it on.
  translatePredicate(predicate, [{ schema: definition.schema }]);
  const mayMatch = compileSkipping(predicate, definition.schema);
  const places = new Map<readonly string[], { partition?: StructField; physical: readonly string[] }>();
  return (file) => {
    let parsed: Statistics | undefined;
    const statistics = (): Statistics => (parsed ??= parseStatistics<Statistics>(file.stats));
    return mayMatch({
      get numRecords() {
        return statistics().numRecords ?? undefined;
      },
      get tightBounds() {
        return statistics().tightBounds !== false;
      },
      column(path): ColumnFacts {
        const place = places.get(path) ?? {
          partition: definition.partitionFields.find(({ name }) => name === path[0]),
          physical: physicalPath(definition.schema, path, definition.mapping) ?? path,
        };
        places.set(path, place);
        if (place.partition) return { exact: partitionValue(definition, file, place.partition) };
        const { minValues, maxValues, nullCount } = statistics();
        const nulls = valueAt(nullCount, place.physical);
        const [min, max] = [valueAt(minValues, place.physical), valueAt(maxValues, place.physical)];
        return { min, max, nullCount: typeof nulls === "number" ? nulls : undefined };
      },
    });
  };
}

function valueAt(tree: unknown, path: readonly string[]): unknown {
  return path.reduce(
    (node, name) =>
      node && Object.hasOwn(node, name) ? ((node as Record<string, unknown>)[name] ?? undefined) : undefined,
    tree,
  );
}

/** An empty value is null. Some writers key the values in another letter case than the schema's. */
export function partitionValue(
  definition: TableDefinition,
  file: Pick<DataFile, "partitionValues">,
  field: StructField,
): string | null {
  const name = definition.physicalName(field);
  const values = file.partitionValues;
  const key = Object.hasOwn(values, name)
    ? name
    : Object.keys(values).find((each) => each.toLowerCase() === name.toLowerCase());
  const value = (key !== undefined && values[key]) || null;
  // Some writers copy Hive's word for null from the folder's name. Only text could mean it literally.
  return value === NULL_PARTITION && field.type !== "string" ? null : value;
}

export function partitionValues(
  definition: TableDefinition,
  file: Pick<DataFile, "partitionValues">,
): (string | null)[] {
  return definition.partitionFields.map((field) => partitionValue(definition, file, field));
}

/** The top-level columns that expressions use, spelt as the schema spells them. */
export function columnsUsed(schema: StructType, ...expressions: readonly (Expression | undefined)[]): string[] {
  const paths = expressions.flatMap((expression) => (expression ? columnsOf(expression) : []));
  return [...new Set(paths.map((path) => resolveColumn(path, [{ schema }]).path[0] as string))];
}

/** Whether a predicate holds for all of a file's rows or for none. */
export function isOnPartitions(definition: TableDefinition, predicate: Expression): boolean {
  const partitions = definition.partitionFields.map(({ name }) => name);
  return (
    isDeterministic(predicate) && columnsUsed(definition.schema, predicate).every((name) => partitions.includes(name))
  );
}

/** Exactly the files in the partitions for which `predicate` is true. It reads no data. */
export async function selectPartitions(
  engine: Engine,
  snapshot: Snapshot,
  predicate: Expression | undefined,
): Promise<Selection> {
  const selection = await selectFiles(snapshot, predicate);
  if (!predicate || selection.files.length === 0) return selection;
  const { definition } = snapshot;
  const keys = selection.files.map((file) => JSON.stringify(partitionValues(definition, file)));
  const distinct = [...new Set(keys)];
  const index = engine.hidden("partition");
  const rows = partitionRows(
    engine,
    definition.partitionFields,
    distinct.map((key) => JSON.parse(key)),
    index,
  );
  const matching = new Set([...(await rows.where(predicate).countBy(index)).keys()].map((at) => distinct[at]));
  return { ...selection, files: selection.files.filter((_, at) => matching.has(keys[at])) };
}

/** For each file, text that is equal exactly where the partition values are equal by type, however they are spelt. */
export async function partitionIdentities(
  engine: Engine,
  definition: TableDefinition,
  files: readonly DataFile[],
): Promise<string[]> {
  const keys = files.map((file) => JSON.stringify(partitionValues(definition, file)));
  if (files.length === 0 || definition.partitionFields.every(({ type }) => type === "string")) return keys;
  const distinct = [...new Set(keys)];
  const rows = partitionRows(
    engine,
    definition.partitionFields,
    distinct.map((key) => JSON.parse(key)),
    engine.hidden("partition"),
  );
  const typed = new Map(
    (await rows.texts(distinct.length)).map((row) => [distinct[Number(row.pop())], JSON.stringify(row)]),
  );
  return keys.map((key) => typed.get(key) as string);
}
