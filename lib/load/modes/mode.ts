/** What the loader asks of a mode. */

import { localPathsOf, type Workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { MergeRequest } from "../../delta/operations/merge/bind.ts";
import type { PartitionTexts } from "../../delta/operations/write.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructType } from "../../delta/protocol/types.ts";
import type { Change, Metrics } from "../../delta/transaction/change.ts";
import type { ErasedRows } from "../engine/erased-rows.ts";
import type { EventCounts } from "../engine/timeline.ts";
import type { Settings } from "../settings/settings.ts";
import type { Remembered } from "../side-tables/remembered-deletes.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import type { Owner, SideTables } from "../table/locations.ts";
import type { Wanted } from "../table/lookup.ts";

export interface Mode {
  apply(load: Load): Promise<Applied>;
  /** Whether none of the table's rows is left, so that none need meet a new constraint. */
  replacesAllRows?(settings: Settings): boolean;
  /** Refuses a file for how its rows relate to each other. */
  checkFile?(rows: Relation, settings: Settings, unit: string): Promise<void>;
  /** Whether one commit gives the table that two would. Otherwise the later file waits for the next batch. */
  canShareCommit?(earlier: StructType, later: StructType, settings: Settings): boolean;
  /** Whether a merge reads every row of the table. */
  readonly isWholeTable?: boolean;
  /** Refuses a merge for what it has turned out to do. */
  checkMerge?(metrics: Metrics, settings: Settings): void;
  /** For a mode that merges by key. A large load runs it on each share of the keys. */
  readonly mergeOf?: MergeOf;
}

/** What a table's checks may read besides the table itself. */
export interface LakeView {
  /** The table's own name. */
  readonly table?: string;
  /** The local folders that hold the other tables. */
  readonly paths: readonly string[];
  /** Another table, which need not exist. A query's names are in lower case. Undefined if none can have that name. */
  find(name: string): Promise<{ readonly name: string; readonly log: DeltaLog } | undefined>;
  /** Present for a delivery. It copies the marker file to `path`, and returns its key. */
  fetchMarker?(path: string): Promise<string>;
  /** The row counts of the last files or deliveries, newest first, for a check that has not counted any itself. */
  earlierRowCounts?(): Promise<number[]>;
}

/** The table that a load writes to. */
export interface Target {
  readonly work: Workspace;
  readonly settings: Settings;
  readonly log: DeltaLog;
  readonly sideTables: SideTables;
  /** Present when this table is a fold: the table whose files it loads again. */
  readonly original?: Owner;
  /** Present while rows are applied, if any have been erased. */
  readonly erased?: ErasedRows;
  readonly lake?: LakeView;
}

/** The local folders that the engine of a load must be able to read. */
export function foldersOf({ log, original, lake }: Pick<Target, "log" | "original" | "lake">): string[] {
  return [...localPathsOf((original?.log ?? log).store), ...(lake?.paths ?? [])];
}

/** Sound rows, and the table that they go into. */
export interface Load extends Target, Pick<EventTarget, "takenAt"> {
  readonly snapshot: Snapshot | undefined;
  readonly definition: TableDefinition;
  /** Each has the `sourceColumns` and the `deleteColumn`. A merge has just one. */
  readonly groups: readonly Relation[];
  readonly fileCount: number;
  /** The place of the last file in its batch, which an erase may have left with no rows. */
  readonly lastFile?: number;
  /** What erased rows still replace, by file. A merge has it in its group too, and an overwrite in `emptied`. */
  readonly replacing?: Relation;
  readonly emptied?: readonly PartitionTexts[];
  /** The positions of the truncates among them. */
  readonly truncates?: readonly string[];
  /** The landed keys whose stored rows give way to these, which have no other. */
  readonly replacedKeys?: readonly string[];
  /** The Parquet file that all the rows are from. */
  readonly parquet?: string;
}

export interface Applied {
  readonly change: Change;
  /** For each file, what became of its rows, where some may not have taken effect. */
  readonly counts?: Readonly<Record<number, Partial<EventCounts>>>;
  /** How many rows were written, where those are exactly the landed ones. */
  readonly written?: number;
  readonly sideWrites?: readonly SideWrite[];
}

/** The table that change events go into. */
export interface EventTarget extends Target {
  readonly definition: TableDefinition;
  /** Whether it starts empty, so that nothing remembered applies. */
  readonly isNew: boolean;
  /** What it holds for the keys in `rows`. */
  lookUp(rows: Relation, wanted: Wanted): Promise<Relation>;
  /** Whether the events are one share of a large load, which sees and changes only their own keys. */
  readonly isShare?: boolean;
  /** When the last file landed, which dates a snapshot that has no rows. */
  readonly takenAt?: number;
  /** For a share of a snapshot, the latest times in the whole of it. */
  readonly times?: Relation;
}

/** The merge that puts landed rows into effect. */
export interface EventMerge {
  readonly rows: Relation;
  readonly request: MergeRequest;
  readonly counts: NonNullable<Applied["counts"]>;
  /** To add to the merge's own. */
  readonly metrics?: Metrics;
  /** Rows for the side tables. */
  readonly remembered: Partial<Record<Remembered, Relation>>;
}

export type MergeOf = (target: EventTarget, rows: Relation) => Promise<EventMerge>;

/** Whether any of a merge's rows may be a delete. An erased row counts as one. */
export function takesDeletes({ settings, erased }: Target): boolean {
  return settings.deleteWhen !== undefined || erased !== undefined;
}
