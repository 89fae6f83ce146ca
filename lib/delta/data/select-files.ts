import type { Engine } from "../engine/engine.ts";
import { partitionRows } from "../engine/parquet/scan-files.ts";
import { resolveColumn, translatePredicate } from "../engine/spark/translate.ts";
import { columnsOf, type Expression, isDeterministic } from "../expression/ast.ts";
import { compileSkipping } from "../expression/skipping.ts";
import type { FileFilter, Snapshot } from "../log/snapshot.ts";
import type { AddFile, DataFile } from "../protocol/actions.ts";
import { partitionValues } from "../protocol/partition-values.ts";
import { withoutBounds } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { StructType } from "../protocol/types.ts";
import { READS_EVERYTHING, type ReadSet } from "../transaction/change.ts";
import { factsReader } from "./file-facts.ts";

const FILES_WITH_BOUNDS = 20_000;

export interface Selection extends ReadSet {
  readonly files: readonly AddFile[];
}

/** The live files that may hold a row for which `predicate` is true, unless `chosen` gives them already. */
export async function selectFiles(
  snapshot: Snapshot,
  predicate?: Expression,
  definition = snapshot.definition,
  chosen?: readonly AddFile[],
): Promise<Selection> {
  const keep = predicate && fileFilter(definition, predicate);
  return { files: chosen ?? [...(await snapshot.files(keep))], covers: keep ?? READS_EVERYTHING };
}

/** The same, for files that are only read or removed. Past the first, they lose their bounds, which are most of their size. */
export async function selectToRead(
  snapshot: Snapshot,
  predicate?: Expression,
  definition = snapshot.definition,
): Promise<Selection> {
  const keep = predicate && fileFilter(definition, predicate);
  const files = Array.from(await snapshot.files(keep), (file, at) =>
    at < FILES_WITH_BOUNDS ? file : withoutBounds(file),
  );
  return { files, covers: keep ?? READS_EVERYTHING };
}

/** The places in `files` of those that may hold a row for which `predicate` is true. */
export function idsOfFiles(
  definition: TableDefinition,
  files: readonly AddFile[],
  predicate: Expression | undefined,
): number[] {
  const keeps = predicate && fileFilter(definition, predicate);
  return files.flatMap((file, id) => (keeps?.(file) === false ? [] : id));
}

function fileFilter(definition: TableDefinition, predicate: Expression): FileFilter {
  // A predicate is refused whether or not any file is left to run it on.
  translatePredicate(predicate, [{ schema: definition.schema }]);
  const mayMatch = compileSkipping(predicate, definition.schema);
  const factsOf = factsReader(definition);
  return (file) => mayMatch(factsOf(file));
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
  const selection = await selectToRead(snapshot, predicate);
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
