import { AlluviumError } from "../errors.ts";
import { checkOptions } from "./check-options.ts";
import { gather } from "./data/read-files.ts";
import { PlannedRows, planOf, type Row, type RowSource, type Rows } from "./data/rows.ts";
import type { Workspace } from "./data/workspace.ts";
import type { EngineRequest } from "./engine/engine.ts";
import type { ProgressOption } from "./engine/progress.ts";
import type { Relation } from "./engine/relation.ts";
import type { ParamsOption } from "./expression/params.ts";
import { parseColumnPath, parseType } from "./expression/parse.ts";
import type { Alteration } from "./expression/statement.ts";
import type { DeltaLog } from "./log/delta-log.ts";
import { type HistoryEntry, type HistoryOptions, history } from "./log/history.ts";
import type { Snapshot } from "./log/snapshot.ts";
import { createTag, deleteTags, findTag, listTags, type Tag } from "./log/tags.ts";
import { type AsOf, namesVersion, snapshotAsOf } from "./log/time-travel.ts";
import type { CheckpointMetrics } from "./log/write-checkpoint.ts";
import { type ConnectionOptions, openLog } from "./open-log.ts";
import { planAlter } from "./operations/alter/alter.ts";
import { type ColumnDeclarations, parseColumn } from "./operations/alter/columns.ts";
import { planDomain } from "./operations/alter/domains.ts";
import { type ChangesOptions, changes } from "./operations/changes.ts";
import { type CleanLogMetrics, cleanLog } from "./operations/clean-log.ts";
import { clone } from "./operations/clone.ts";
import { type CompactMetrics, planCompact } from "./operations/compact.ts";
import { type CompactLogMetrics, type CompactLogOptions, compactLog } from "./operations/compact-log.ts";
import { conditionOf, parseAssignments, sqlOf } from "./operations/condition.ts";
import { planConvert } from "./operations/convert.ts";
import { create } from "./operations/create.ts";
import { type DeleteMetrics, planDelete } from "./operations/delete.ts";
import { detail, type TableDetail } from "./operations/detail.ts";
import { dropFeature } from "./operations/drop-feature.ts";
import { type EraseOptions, erase, type TableErasure } from "./operations/erase/erase.ts";
import { type FollowedCommit, type FollowOptions, follow } from "./operations/follow.ts";
import { type GenerateMetrics, generateManifests } from "./operations/generate.ts";
import { type FilesOptions, listFiles, type TableFile } from "./operations/list-files.ts";
import { MergeBuilder } from "./operations/merge/builder.ts";
import { type MergeMetrics, planMerge } from "./operations/merge/merge.ts";
import { type DataPlan, type OperationOptions, operate } from "./operations/operate.ts";
import { type RepairOptions, repair } from "./operations/repair.ts";
import { type RestoreMetrics, restore } from "./operations/restore.ts";
import { type ScanOptions, scan } from "./operations/scan.ts";
import { planUpdate, type UpdateMetrics } from "./operations/update.ts";
import { type VacuumOptions, vacuum } from "./operations/vacuum.ts";
import { tableExists, type WriteMetrics, type WriteOptions, write } from "./operations/write.ts";
import { storedSchema } from "./operations/write-definition.ts";
import type { StructType } from "./protocol/types.ts";
import type {
  CloneOptions,
  CompactOptions,
  ConvertOptions,
  CreateOptions,
  DeleteOptions,
  MergeOptions,
  OpenOptions,
  RepairResult,
  UpdateOptions,
  VacuumResult,
} from "./table-options.ts";
import type { Change, Metrics } from "./transaction/change.ts";
import { type CommitOptions, type CommitResult, resultOf, type Transacted, transact } from "./transaction/transact.ts";

export type * from "./table-options.ts";

/** Compaction gives way: after this many conflicts it leaves the work for its next run. */
const COMPACTION_REPLANS = 3;

/**
 * A Delta table. Reads see the version it was opened at, or last wrote or refreshed. Writes always start from the
 * newest version, and each is one atomic commit.
 */
export class DeltaTable {
  readonly #log: DeltaLog;
  readonly #options: AsOf & EngineRequest;
  #snapshot: Snapshot;

  private constructor(
    log: DeltaLog,
    snapshot: Snapshot,
    { version, timestamp, tag, engine, signal, onProgress }: AsOf & EngineRequest,
  ) {
    this.#log = log;
    this.#snapshot = snapshot;
    this.#options = { version, timestamp, tag, engine, signal, onProgress };
  }

  /** `location` is a folder or a URL. A table opened at a version, a time or a tag can only be read. */
  static async open(location: string, options: OpenOptions = {}): Promise<DeltaTable> {
    checkOptions("open", options);
    return DeltaTable.fromLog(await openLog(location, options), options);
  }

  /** @internal */
  static async fromLog(log: DeltaLog, options: AsOf & EngineRequest = {}): Promise<DeltaTable> {
    return new DeltaTable(log, await snapshotAsOf(log, options), options);
  }

  static async exists(location: string, options: ConnectionOptions = {}): Promise<boolean> {
    checkOptions("exists", options);
    return (await (await openLog(location, options)).latest()) !== undefined;
  }

  static async create(location: string, options: CreateOptions): Promise<DeltaTable> {
    checkOptions("create", options);
    const log = await openLog(location, options);
    const { ifExists = "error", partitionBy = [], clusterBy = [], properties = {}, name, description } = options;
    const columns = Object.entries(options.columns ?? {}).map(([each, declaration]) => parseColumn(each, declaration));
    const request = {
      ifExists,
      columns,
      partitionBy,
      clusterBy: clusterBy.map(parseColumnPath),
      properties,
      name,
      description,
    };
    return new DeltaTable(log, (await create(log, request, options)).snapshot as Snapshot, options);
  }

  /** Makes a table of a folder of Parquet files, without moving them. */
  static async convert(location: string, options: ConvertOptions = {}): Promise<DeltaTable> {
    checkOptions("convert", options);
    const log = await openLog(location, options);
    const done = await operate(log, options, (work, snapshot) =>
      snapshot ? Promise.reject(tableExists(log)) : planConvert(work, options),
    );
    return new DeltaTable(log, done.snapshot as Snapshot, options);
  }

  get location(): string {
    return this.#log.store.location;
  }

  get version(): number {
    return this.#snapshot.version;
  }

  get schema(): StructType {
    return this.#snapshot.definition.schema;
  }

  /** Moves to the newest version. */
  async refresh(): Promise<void> {
    this.#checkCurrent();
    this.#snapshot = await this.#log.snapshot();
  }

  detail(): Promise<TableDetail> {
    return detail(this.#log, this.#snapshot);
  }

  /** Newest first. */
  async history(options: HistoryOptions = {}): Promise<HistoryEntry[]> {
    checkOptions("history", options);
    return history(this.#log, options);
  }

  /** The data files of the version that reads see, with their statistics. */
  async files(options: FilesOptions = {}): Promise<TableFile[]> {
    checkOptions("files", options);
    return listFiles(this.#snapshot, options);
  }

  /** The last version that an application committed with the `transaction` option. */
  transactionVersion(appId: string): bigint | undefined {
    return this.#snapshot.transactionVersion(appId);
  }

  domainMetadata(domain: string): string | undefined {
    return this.#snapshot.definition.domains.get(domain)?.configuration;
  }

  scan<Shape extends object = Row>(options: ScanOptions & ProgressOption = {}): Rows<Shape> {
    checkOptions("scan", options);
    return new PlannedRows(scan(this.#log, this.#snapshot, options), this.#request(options));
  }

  /** Changed rows, with `_change_type`, `_commit_version` and `_commit_timestamp`. */
  changes<Shape extends object = Row>(options: ChangesOptions & ProgressOption): Rows<Shape> {
    checkOptions("changes", options);
    return new PlannedRows(changes(this.#log, options), this.#request(options));
  }

  /** Yields each new commit with its changes, until the loop is left or `signal` aborts. */
  follow<Shape extends object = Row>(options: FollowOptions = {}): AsyncIterableIterator<FollowedCommit<Shape>> {
    checkOptions("follow", options);
    return follow(this.#log, this.#snapshot, { signal: this.#options.signal, ...options }, this.#options);
  }

  append(
    data: RowSource,
    options: Omit<WriteOptions, "mode" | "where" | "params"> = {},
  ): Promise<CommitResult<WriteMetrics>> {
    return this.write(data, { ...options, mode: "append" });
  }

  async write(
    data: RowSource,
    options: WriteOptions & Required<Pick<WriteOptions, "mode">>,
  ): Promise<CommitResult<WriteMetrics>> {
    checkOptions("write", options);
    return this.#commit(options, (all) => write(this.#log, planOf(data), all));
  }

  merge(source: RowSource, options: MergeOptions): MergeBuilder {
    checkOptions("merge", options);
    const { targetAlias = "target", sourceAlias = "source" } = options;
    const request = {
      on: sqlOf(options.on, options.params),
      targetAlias,
      sourceAlias,
      schemaEvolution: options.schemaMode === "merge",
    };
    return new MergeBuilder((clauses) => {
      let rows: Relation | undefined;
      const plan: DataPlan<MergeMetrics> = async (work, snapshot, open) => {
        const { definition } = snapshot ?? this.#log.notFound();
        const opened = await open(definition.schema);
        rows ??= await gather(opened.parts());
        return planMerge(
          work,
          snapshot,
          definition,
          { rows, storedAs: storedSchema(opened, definition) },
          { ...request, clauses },
        );
      };
      return this.#commit(options, (all) => operate(this.#log, all, plan, planOf(source)));
    }, options.params);
  }

  async update(options: UpdateOptions): Promise<CommitResult<UpdateMetrics>> {
    checkOptions("update", options);
    return this.#change(options, (work, snapshot) =>
      planUpdate(work, snapshot, {
        assignments: parseAssignments(options.set, options.params),
        where: conditionOf(options),
      }),
    );
  }

  async delete(options: DeleteOptions = {}): Promise<CommitResult<DeleteMetrics>> {
    checkOptions("delete", options);
    if (options.params && options.where === undefined)
      throw new AlluviumError("INVALID_ARGUMENT", "There are params but no where, so every row would go. Give where.");
    return this.#change(options, (work, snapshot) => planDelete(work, snapshot, conditionOf(options)));
  }

  /** Joins small files and drops deleted rows from them. It sorts by `zOrderBy`, or by the table's clustering columns. */
  async compact(options: CompactOptions = {}): Promise<CommitResult<CompactMetrics>> {
    checkOptions("compact", options);
    const writer = { ...options.writer, targetFileSize: options.targetSize ?? options.writer?.targetFileSize };
    return this.#change({ maxReplans: COMPACTION_REPLANS, ...options, writer }, (work, snapshot) =>
      planCompact(work, snapshot, {
        zOrderBy: options.zOrderBy?.map(parseColumnPath),
        where: conditionOf(options),
        full: options.full,
      }),
    );
  }

  /** Deletes the files that no version within the retention needs. */
  async vacuum(options: VacuumOptions = {}): Promise<VacuumResult> {
    checkOptions("vacuum", options);
    this.#checkCurrent();
    const done = await vacuum(this.#log, { ...options, ...this.#request(options) });
    return { ...this.#settle(done), files: done.files };
  }

  /** Takes out of the table the data files that are gone from its store, so that the rest can be read. */
  async repair(options: RepairOptions = {}): Promise<RepairResult> {
    checkOptions("repair", options);
    this.#checkCurrent();
    const done = await repair(this.#log, { ...options, ...this.#request(options) });
    return { ...this.#settle(done), files: done.files };
  }

  /** Commits a new version that equals an old one. */
  async restore(options: AsOf & CommitOptions): Promise<CommitResult<RestoreMetrics>> {
    checkOptions("restore", options);
    return this.#commit(options, (all) => restore(this.#log, options, all));
  }

  /** Removes every byte of some rows from the table's files and log. All earlier versions become unreadable. */
  async erase(options: EraseOptions): Promise<TableErasure> {
    checkOptions("erase", options);
    this.#checkCurrent();
    const erased = await erase(this.#log, { ...options, ...this.#request(options) });
    await this.refresh();
    return erased;
  }

  /** Names a version, by default the one that reads see. Our vacuum and log cleanup keep it; other engines' do not. */
  async tag(name: string, asOf: AsOf = {}): Promise<Tag> {
    checkOptions("tag", asOf);
    return createTag(this.#log, name, namesVersion(asOf) ? await snapshotAsOf(this.#log, asOf) : this.#snapshot);
  }

  tags(): Promise<Tag[]> {
    return listTags(this.#log, this.#snapshot);
  }

  async deleteTag(name: string): Promise<void> {
    await deleteTags(this.#log, [await findTag(this.#log, name)]);
  }

  /** Makes a new table at `location` that equals the version that reads see. */
  async clone(location: string, options: CloneOptions = {}): Promise<DeltaTable> {
    checkOptions("clone", options);
    const log = await openLog(location, options);
    const done = await clone(this.#log, this.#snapshot, log, { ...options, ...this.#request(options) });
    return new DeltaTable(log, done.snapshot as Snapshot, options);
  }

  async checkpoint(): Promise<CheckpointMetrics & { readonly version: number }> {
    await this.refresh();
    const { writeCheckpoint } = await import("./log/write-checkpoint.ts");
    return { version: this.version, ...(await writeCheckpoint(this.#log.store, this.#snapshot)) };
  }

  /** Sums up some commits in one log file, which other readers may take in their place. */
  async compactLog(options: CompactLogOptions = {}): Promise<CompactLogMetrics> {
    checkOptions("compactLog", options);
    return compactLog(this.#log, options);
  }

  /** Lists the newest version's data files under `_symlink_format_manifest`, for engines that cannot read the log. */
  generateManifests(): Promise<GenerateMetrics & { readonly version: number }> {
    return generateManifests(this.#log);
  }

  /** Deletes log files older than `delta.logRetentionDuration`. */
  cleanLog(): Promise<CleanLogMetrics> {
    return cleanLog(this.#log);
  }

  /** Each name may be a path into a struct, as in `address.floor`. */
  async addColumns(columns: ColumnDeclarations, options?: OperationOptions): Promise<CommitResult> {
    const parsed = Object.entries(columns).map(([name, declaration]) => {
      const path = parseColumnPath(name);
      return { ...parseColumn(path.at(-1) as string, declaration), parent: path.slice(0, -1) };
    });
    return this.#alter({ kind: "addColumns", columns: parsed }, options);
  }

  async renameColumn(column: string, to: string, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "renameColumn", column: parseColumnPath(column), to }, options);
  }

  async dropColumns(columns: readonly string[], options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "dropColumns", columns: columns.map(parseColumnPath), ifExists: false }, options);
  }

  /** `type` must be wider than the column's, and no file is rewritten. */
  async widenColumn(column: string, type: string, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "setType", column: parseColumnPath(column), type: parseType(type) }, options);
  }

  async setNullable(column: string, nullable: boolean, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "setNullable", column: parseColumnPath(column), nullable }, options);
  }

  /** `value` is a Spark SQL expression, or null to drop the default. */
  async setDefault(
    column: string,
    value: string | null,
    options: OperationOptions & ParamsOption = {},
  ): Promise<CommitResult> {
    checkOptions("alterWithSql", options);
    const { params, ...rest } = options;
    return this.#alter(
      {
        kind: "setDefault",
        column: parseColumnPath(column),
        default: value === null ? undefined : sqlOf(value, params),
      },
      rest,
    );
  }

  /** Null takes the comment away. */
  setComment(comment: string | null, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "setDescription", comment: comment ?? undefined }, options);
  }

  async setColumnComment(column: string, comment: string | null, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "setComment", column: parseColumnPath(column), comment: comment ?? undefined }, options);
  }

  /** Rewrites the files that have deletion vectors, and lowers the protocol, so that older readers can read the table. */
  async dropFeature(feature: "deletionVectors", options: OperationOptions = {}): Promise<CommitResult> {
    checkOptions("alter", options);
    return this.#commit(options, (all) => dropFeature(this.#log, feature, all));
  }

  /** Fails unless every row in the table satisfies `check`. */
  async addConstraint(
    name: string,
    check: string,
    options: OperationOptions & ParamsOption = {},
  ): Promise<CommitResult> {
    checkOptions("alterWithSql", options);
    const { params, ...rest } = options;
    return this.#alter({ kind: "addConstraint", name, check: sqlOf(check, params) }, rest);
  }

  dropConstraint(name: string, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "dropConstraint", name, ifExists: false }, options);
  }

  setProperties(properties: Readonly<Record<string, string>>, options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "setProperties", properties }, options);
  }

  unsetProperties(keys: readonly string[], options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "unsetProperties", keys, ifExists: true }, options);
  }

  /** Takes effect at the next `compact`. */
  async clusterBy(columns: readonly string[], options?: OperationOptions): Promise<CommitResult> {
    return this.#alter({ kind: "clusterBy", columns: columns.map(parseColumnPath) }, options);
  }

  /** Stores an application's own text with the table, or removes it given null. */
  setDomainMetadata(domain: string, configuration: string | null, options: CommitOptions = {}): Promise<CommitResult> {
    return this.#commit(options, (all) =>
      transact(this.#log, all, async (snapshot) =>
        planDomain(snapshot ?? this.#log.notFound(), domain, configuration ?? undefined),
      ),
    );
  }

  async #alter(alteration: Alteration, options: OperationOptions = {}): Promise<CommitResult> {
    checkOptions("alter", options);
    return this.#change(options, (work, snapshot) => planAlter(work, snapshot, alteration));
  }

  #change<Counts extends Metrics>(
    options: OperationOptions,
    plan: (work: Workspace, snapshot: Snapshot) => Promise<Change<Counts>>,
  ): Promise<CommitResult<Counts>> {
    return this.#commit(options, (all) =>
      operate(this.#log, all, (work, snapshot) => plan(work, snapshot ?? this.#log.notFound())),
    );
  }

  async #commit<Options extends OperationOptions, Counts extends Metrics>(
    options: Options,
    run: (options: Options) => Promise<Transacted<Counts>>,
  ): Promise<CommitResult<Counts>> {
    this.#checkCurrent();
    if (typeof options !== "object")
      throw new AlluviumError("INVALID_ARGUMENT", 'Options are an object, as in { where: "id = 1" }.');
    return this.#settle(await run({ ...options, ...this.#request(options) }));
  }

  /** What a call leaves out, it takes from `open`. */
  #request({ engine, signal, onProgress }: EngineRequest): EngineRequest {
    const opened = this.#options;
    return {
      engine: engine ?? opened.engine,
      signal: signal ?? opened.signal,
      onProgress: onProgress ?? opened.onProgress,
    };
  }

  #settle<Counts extends Metrics>(done: Transacted<Counts>): CommitResult<Counts> {
    this.#snapshot = done.snapshot ?? this.#snapshot;
    return resultOf(done);
  }

  #checkCurrent(): void {
    if (!namesVersion(this.#options)) return;
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `This table was opened at version ${this.version}. Open it with no version or time to change it.`,
    );
  }
}
