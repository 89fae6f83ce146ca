import { isDeepStrictEqual } from "node:util";
import { AlluviumError } from "../../errors.ts";
import { type ReadableFile, readFiles } from "../data/read-files.ts";
import { limited, type RowPlan } from "../data/row-plan.ts";
import { localPathsOf, workspace } from "../data/workspace.ts";
import { CHANGE_TYPE } from "../data/write-files.ts";
import { Relation } from "../engine/relation.ts";
import { checkNotErased, readCommits } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { describeReadable, missingFiles } from "../log/readability.ts";
import { type Instant, parseInstant, Timeline } from "../log/timeline.ts";
import { type Action, membersOf, type RemoveFile } from "../protocol/actions.ts";
import { decodePath, partitionsInKey, physicalIdentity } from "../protocol/paths.ts";
import { property } from "../protocol/properties.ts";
import { CHANGE_COLUMNS } from "../protocol/redefine.ts";
import { canWiden } from "../protocol/schema-evolution.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { type DataType, field, type StructType, struct } from "../protocol/types.ts";
import { type Projection, projectionOf, type ScanOptions } from "./scan.ts";

export interface ChangesOptions extends ScanOptions {
  /** The first version, or a time, which means the first commit at or after it. */
  readonly from: number | Instant;
  /** The last version, or a time, which means the last commit at or before it. @default the newest */
  readonly to?: number | Instant;
}

const COMMIT_COLUMNS = [field(CHANGE_COLUMNS.version, "long"), field(CHANGE_COLUMNS.time, "timestamp")];

export function changesSchema(table: StructType): StructType {
  return struct([...table.fields, CHANGE_TYPE, ...COMMIT_COLUMNS]);
}

export interface ChangedFiles {
  /** That of the last version in the range. */
  readonly definition: TableDefinition;
  /** Files that say themselves how each row changed. */
  readonly changeFiles: ReadableFile[];
  /** Data files whose rows were all inserted or all deleted. */
  readonly dataFiles: ReadableFile[];
}

/**
 * The change data feed. With `needsFeed` false, commits made while the feed was off are told by their files alone, in
 * which a rewritten row is a delete and an insert.
 */
export function changes(log: DeltaLog, options: ChangesOptions, needsFeed = true): RowPlan {
  return changesIn(log, () => changedFiles(log, options, needsFeed), options);
}

/** The changes that some files tell. */
export function changesIn(log: DeltaLog, find: () => Promise<ChangedFiles>, options: ScanOptions): RowPlan {
  const prepare = async (): Promise<ChangedFiles & { schema: StructType; projection: Projection }> => {
    const found = await find();
    const schema = changesSchema(found.definition.schema);
    return { ...found, schema, projection: projectionOf(schema, options) };
  };
  return {
    paths: localPathsOf(log.store),
    check: async () => void (await prepare()),
    async open(engine) {
      const { definition, changeFiles, dataFiles, schema, projection } = await prepare();
      const work = workspace(engine, log.store);
      const columns = projection.needs;
      return limited(options.limit, {
        schema: projection.apply(Relation.empty(engine, schema)).schema,
        async *parts() {
          const told = readFiles(work, definition, changeFiles, {
            columns,
            stored: [CHANGE_TYPE],
            constant: COMMIT_COLUMNS,
          });
          const inferred = readFiles(work, definition, dataFiles, {
            columns,
            constant: [CHANGE_TYPE, ...COMMIT_COLUMNS],
          });
          if (dataFiles.length > 0) for await (const part of inferred) yield projection.apply(part);
          if (changeFiles.length > 0 || dataFiles.length === 0)
            for await (const part of told) yield projection.apply(part);
        },
      });
    },
  };
}

export async function changedFiles(log: DeltaLog, options: ChangesOptions, needsFeed = true): Promise<ChangedFiles> {
  const timeline = await Timeline.of(log);
  const [from, to] = await rangeOf(timeline, options);
  const { definition } = to === timeline.latest.version ? timeline.latest : await log.snapshot(to);
  const found: ChangedFiles = { definition, changeFiles: [], dataFiles: [] };
  if (from > to) return found;
  let { metadata } = await log.snapshot(from);
  const commits = await readCommits(log.store, from, to);
  checkNotErased(commits);
  for (const commit of commits) {
    const actions = commit.actions();
    const { version } = commit;
    metadata = membersOf(actions, "metaData")[0] ?? metadata;
    if (needsFeed && !property(metadata.configuration ?? {}, "enableChangeDataFeed")) {
      const remedy = "Set delta.enableChangeDataFeed to true, and read from the version that does so.";
      throw new AlluviumError(
        "CHANGE_FEED_UNAVAILABLE",
        `The change data feed was off at version ${version}. ${remedy}`,
      );
    }
    if (commit.version > from && membersOf(actions, "metaData").length > 0) {
      const [before, after] = [await log.snapshot(version - 1), await log.snapshot(version)];
      checkCompatible(version, before.definition, after.definition);
    }
    const time = new Date(commit.info?.inCommitTimestamp ?? (await timeline.timeOf(version))).toISOString();
    const constants = [String(version), time];
    const told = membersOf(actions, "cdc");
    for (const file of told)
      found.changeFiles.push({ ...file, partitionValues: file.partitionValues ?? {}, constants });
    if (told.length === 0 && !changesNoRow(actions))
      for (const file of inferChanges(actions, constants)) found.dataFiles.push(file);
  }
  const [missing] = await missingFiles(log.store, [...found.changeFiles, ...found.dataFiles]);
  if (!missing) return found;
  const message = `The changes of version ${missing.constants?.at(-2)} need ${missing.path}, which has been vacuumed.`;
  throw new AlluviumError(
    "VERSION_UNREADABLE",
    `${message} Start from a later version. ${await describeReadable(log)}`,
  );
}

/** Files from before a table was given other columns or partitions cannot be read under its later schema. */
function checkCompatible(version: number, before: TableDefinition, after: TableDefinition): void {
  const partitions = (each: TableDefinition): string[] =>
    each.partitionFields.map((column) => each.physicalName(column));
  const retyped = before.schema.fields.some((old) => {
    const now = after.schema.fields.find((each) => after.physicalName(each) === before.physicalName(old));
    return now ? !readsAs(old.type, now.type) : after.mapping === "none";
  });
  if (!retyped && isDeepStrictEqual(partitions(before), partitions(after))) return;
  const message = `Version ${version} replaced the table's schema or partitions. Read the changes before and after it apart.`;
  throw new AlluviumError("CHANGE_FEED_UNAVAILABLE", message);
}

function readsAs(stored: DataType, wanted: DataType): boolean {
  if (typeof stored !== "string" && typeof wanted !== "string") return stored.type === wanted.type;
  return stored === wanted || stored === "void" || canWiden(stored, wanted);
}

async function rangeOf(timeline: Timeline, options: ChangesOptions): Promise<[from: number, to: number]> {
  const newest = timeline.latest.version;
  const refuse = async (problem: string): Promise<never> => {
    throw new AlluviumError("VERSION_NOT_FOUND", `${problem}. ${await timeline.describe(await timeline.oldest())}`);
  };
  const { from: start, to: end = newest } = options;
  const before = typeof start === "number" ? start - 1 : await timeline.lastAtOrBefore(parseInstant(start) - 1);
  const from = before === undefined ? await timeline.oldest() : before + 1;
  if (before === undefined && from > 0 && parseInstant(start as Instant) < (await timeline.timeOf(from)))
    await refuse(`The changes from ${start} have been cleaned from the log`);
  const to =
    typeof end === "number"
      ? end
      : ((await timeline.lastAtOrBefore(parseInstant(end))) ?? (await refuse(`${end} is before the oldest commit`)));
  for (const version of typeof start === "number" ? [from, to] : [to]) {
    if (!Number.isSafeInteger(version) || version < 0 || version > newest || !(await timeline.canRebuild(version)))
      await refuse(`There is no version ${version}`);
  }
  if (from > to && typeof start === "number")
    throw new AlluviumError("INVALID_ARGUMENT", `The range ${from} to ${to} runs backwards. Swap its ends.`);
  return [from, to];
}

/** Spark may rewrite files in a merge that changes nothing, and then writes no change files. */
function changesNoRow(actions: readonly Action[]): boolean {
  const [info] = membersOf(actions, "commitInfo");
  const counts = ["Inserted", "Updated", "Deleted"].map((kind) => info?.operationMetrics?.[`numTargetRows${kind}`]);
  return info?.operation === "MERGE" && counts.every((count) => String(count) === "0");
}

/** A file that is removed and added again changed only in the rows on which its two vectors differ. */
function* inferChanges(actions: readonly Action[], commit: readonly string[]): Generator<ReadableFile> {
  const byPath = <File extends RemoveFile>(files: File[]): Map<string, File> =>
    new Map(files.filter((file) => file.dataChange).map((file) => [physicalIdentity(file.path), file]));
  const [adds, removes] = [byPath(membersOf(actions, "add")), byPath(membersOf(actions, "remove"))];
  for (const [files, others, type] of [
    [removes, adds, "delete"],
    [adds, removes, "insert"],
  ] as const) {
    for (const [path, file] of files) {
      const other = others.get(path);
      if (other && !other.deletionVector) continue;
      // Old writers leave these two out of a remove.
      const partitionValues = file.partitionValues ?? Object.fromEntries(partitionsInKey(decodePath(file.path)));
      yield {
        ...file,
        size: file.size ?? 0,
        partitionValues,
        within: other?.deletionVector,
        constants: [type, ...commit],
      };
    }
  }
}
