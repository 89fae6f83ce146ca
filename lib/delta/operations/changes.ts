/**
 * The change data feed. The log says which files tell each commit's changes. Each file is read under a definition that it
 * fits, and its rows are then carried to the last definition of the range.
 */

import { isDeepStrictEqual } from "node:util";
import { AlluviumError } from "../../errors.ts";
import { type ReadableFile, type ReadOptions, readFiles } from "../data/read-files.ts";
import { limited, type RowPlan } from "../data/row-plan.ts";
import { localPathsOf, workspace } from "../data/workspace.ts";
import { CHANGE_TYPE } from "../data/write-files.ts";
import { type Carrier, cannotCarry, carrier, type DefinitionAt } from "../engine/convert/carry-rows.ts";
import { Relation } from "../engine/relation.ts";
import { type Commit, checkNotErased, readCommits } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { describeReadable, missingFiles } from "../log/readability.ts";
import { type Instant, parseInstant, Timeline } from "../log/timeline.ts";
import { type Action, membersOf, type RemoveFile } from "../protocol/actions.ts";
import { columnOrigins } from "../protocol/column-origins.ts";
import { decodePath, partitionsInKey, physicalIdentity } from "../protocol/paths.ts";
import { CHANGE_COLUMNS } from "../protocol/redefine.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { field, type StructType, struct } from "../protocol/types.ts";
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

export interface ChangedFile extends ReadableFile {
  /** The place in `redefinitions` of the definition to read it under. @default 0 */
  readonly readUnder?: number;
}

export interface ChangedFiles {
  /** That of the last version in the range. */
  readonly definition: TableDefinition;
  /** The versions whose definitions the rows pass through, oldest first. Absent if every file fits `definition`. */
  readonly redefinitions?: readonly number[];
  /** Files that say themselves how each row changed. */
  readonly changeFiles: ChangedFile[];
  /** Data files whose rows were all inserted or all deleted. */
  readonly dataFiles: ChangedFile[];
}

/** Files that are read in one way. */
interface FileGroup {
  readonly definition: TableDefinition;
  readonly files: readonly ChangedFile[];
  readonly read: ReadOptions;
  readonly carrier: Carrier;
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
  const prepare = async (): Promise<{ groups: FileGroup[]; schema: StructType; projection: Projection }> => {
    const found = await find();
    const schema = changesSchema(found.definition.schema);
    const projection = projectionOf(schema, options);
    return { groups: await groupsOf(log, found, projection.needs), schema, projection };
  };
  return {
    paths: localPathsOf(log.store),
    check: async () => void (await prepare()),
    async open(engine) {
      const { groups, schema, projection } = await prepare();
      const work = workspace(engine, log.store);
      const partsOf = ({ definition, files, read }: FileGroup): AsyncIterable<Relation> =>
        readFiles(work, definition, files, read);
      // A reader must not be given some rows and then a refusal.
      for (const group of groups.filter((each) => each.carrier.mayFail))
        for await (const part of partsOf(group)) await group.carrier.check(part);
      const none = projection.apply(Relation.empty(engine, schema));
      return limited(options.limit, {
        schema: none.schema,
        async *parts() {
          if (groups.length === 0) yield none;
          for (const group of groups)
            for await (const part of partsOf(group)) yield projection.apply(group.carrier.apply(part));
        },
      });
    },
  };
}

async function groupsOf(log: DeltaLog, found: ChangedFiles, columns: Projection["needs"]): Promise<FileGroup[]> {
  const definitions: DefinitionAt[] = [];
  for (const version of found.redefinitions ?? [])
    definitions.push({ version, definition: (await log.snapshot(version)).definition });
  const last = definitions.at(-1)?.definition ?? found.definition;
  const wanted = last.schema.fields.filter(({ name }) => columns?.includes(name) ?? true);
  const kinds = [
    { all: found.dataFiles, read: { constant: [CHANGE_TYPE, ...COMMIT_COLUMNS] } },
    { all: found.changeFiles, read: { stored: [CHANGE_TYPE], constant: COMMIT_COLUMNS } },
  ];
  return (definitions.length > 0 ? definitions : [{ definition: last }]).flatMap(({ definition }, at) =>
    kinds.flatMap(({ all, read }) => {
      const files = all.filter(({ readUnder = 0 }) => readUnder === at);
      if (files.length === 0) return [];
      const toLast = carrier(definitions.slice(at), wanted, [CHANGE_TYPE, ...COMMIT_COLUMNS]);
      return { definition, files, read: { ...read, columns: toLast.needs }, carrier: toLast };
    }),
  );
}

export async function changedFiles(log: DeltaLog, options: ChangesOptions, needsFeed = true): Promise<ChangedFiles> {
  const timeline = await Timeline.of(log);
  const [from, to] = await rangeOf(timeline, options);
  const { definition } = to === timeline.latest.version ? timeline.latest : await log.snapshot(to);
  const found: ChangedFiles = { definition, changeFiles: [], dataFiles: [] };
  if (from > to) return found;
  const commits = await readCommits(log.store, from, to);
  checkNotErased(commits);
  const start = await startingVersion(timeline, commits[0] as Commit);
  const redefinitions = [start];
  const isRedefined = commits.some((commit) => commit.actions({ skipFiles: true }).some(({ metaData }) => metaData));
  let current = isRedefined ? (await log.snapshot(start)).definition : definition;
  for (const commit of commits) {
    const actions = commit.actions();
    const { version } = commit;
    const before = redefinitions.length - 1;
    let changesEveryRow = false;
    if (version > start && membersOf(actions, "metaData").length > 0) {
      const next = (await log.snapshot(version)).definition;
      if (!hasSameColumns(current, next)) {
        const { filesFit, readsOtherData } = columnOrigins(current, next);
        // A restore can bring back a dropped column, whose values are in files that it does not touch.
        changesEveryRow =
          isRestore(commit) && readsOtherData && [current, next].some(({ mapping }) => mapping !== "none");
        if (filesFit && !changesEveryRow && before === 0) redefinitions[0] = version;
        else redefinitions.push(version);
      }
      current = next;
    }
    if (needsFeed && !current.writesChanges) {
      const remedy = "Set delta.enableChangeDataFeed to true, and read from the version that does so.";
      throw new AlluviumError(
        "CHANGE_FEED_UNAVAILABLE",
        `The change data feed was off at version ${version}. ${remedy}`,
      );
    }
    const after = redefinitions.length - 1;
    const time = new Date(commit.info?.inCommitTimestamp ?? (await timeline.timeOf(version))).toISOString();
    const constants = [String(version), time];
    const told = membersOf(actions, "cdc");
    for (const file of told)
      found.changeFiles.push({ ...file, partitionValues: file.partitionValues ?? {}, constants, readUnder: after });
    if (told.length > 0 || changesNoRow(actions)) continue;
    for (const [type, file] of changesEveryRow ? await everyFile(log, version) : inferChanges(actions))
      found.dataFiles.push({ ...file, constants: [type, ...constants], readUnder: type === "delete" ? before : after });
  }
  const [missing] = await missingFiles(log.store, [...found.changeFiles, ...found.dataFiles]);
  if (!missing) return redefinitions.length > 1 ? { ...found, redefinitions } : found;
  const message = `The changes of version ${missing.constants?.at(-2)} need ${missing.path}, which has been vacuumed.`;
  throw new AlluviumError(
    "VERSION_UNREADABLE",
    `${message} Start from a later version. ${await describeReadable(log)}`,
  );
}

const isRestore = ({ info }: Commit): boolean => info?.operation === "RESTORE";

/** The version whose definition a range starts from. It is the one before, if the first commit ends rows of that one. */
async function startingVersion(timeline: Timeline, first: Commit): Promise<number> {
  const actions = first.actions();
  const endsRows =
    isRestore(first) || (actions.some(({ remove }) => remove?.dataChange) && !actions.some(({ cdc }) => cdc));
  if (!endsRows || first.version === 0 || membersOf(actions, "metaData").length === 0) return first.version;
  if (await timeline.canRebuild(first.version - 1)) return first.version - 1;
  throw cannotCarry(
    first.version,
    "replaced the table's definition, and the one before has been cleaned from the log.",
  );
}

function hasSameColumns(a: TableDefinition, b: TableDefinition): boolean {
  const layoutOf = ({ mapping, metadata }: TableDefinition): unknown => [
    mapping,
    metadata.schemaString,
    metadata.partitionColumns,
  ];
  return isDeepStrictEqual(layoutOf(a), layoutOf(b));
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

type InferredChange = [type: "delete" | "insert", file: ReadableFile];

/** A commit's changes, told as the deletion of the whole version before it and the insertion of its own. */
async function everyFile(log: DeltaLog, version: number): Promise<InferredChange[]> {
  const filesAt = async (at: number, type: InferredChange[0]): Promise<InferredChange[]> =>
    Array.from(await (await log.snapshot(at)).files(), (file) => [type, file]);
  return [...(await filesAt(version - 1, "delete")), ...(await filesAt(version, "insert"))];
}

/** A file that is removed and added again changed only in the rows on which its two vectors differ. */
function* inferChanges(actions: readonly Action[]): Generator<InferredChange> {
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
      yield [type, { ...file, size: file.size ?? 0, partitionValues, within: other?.deletionVector }];
    }
  }
}
