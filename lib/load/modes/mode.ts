/** What the loader asks of a mode. */

import type { Workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { MergeRequest } from "../../delta/operations/merge/bind.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructType } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import type { Settings } from "../settings/settings.ts";
import type { SideTables } from "../side-tables/locations.ts";

export interface Mode {
  apply(load: Load): Promise<Applied>;
  /** Whether none of the table's rows is left, so that none need meet a new constraint. */
  replacesAllRows?(settings: Settings): boolean;
  /** Refuses a file for how its rows relate to each other. */
  checkFile?(rows: Relation, settings: Settings, unit: string): Promise<void>;
  /** Whether one commit gives the table that two would. Otherwise the later file waits for the next batch. */
  canShareCommit?(earlier: StructType, later: StructType, table: TableDefinition, settings: Settings): boolean;
  /** For a mode that merges by key. A large load runs it on each share of the keys. */
  readonly mergeOf?: MergeOf;
}

/** The table that a load writes to. */
export interface Target {
  readonly work: Workspace;
  readonly settings: Settings;
  readonly sideTables: SideTables;
}

/** Sound rows, and the table that they go into. */
export interface Load extends Target {
  readonly snapshot: Snapshot | undefined;
  readonly definition: TableDefinition;
  /** Each has the `sourceColumns` and the `deleteColumn`. A merge has just one. */
  readonly groups: readonly Relation[];
  readonly fileCount: number;
  /** The Parquet file that all the rows are from. */
  readonly parquet?: string;
}

export interface Applied {
  readonly change: Change;
  /** The rows that took effect, where some may not have. */
  readonly effective?: readonly Relation[];
  /** How many rows were written, where those are exactly the landed ones. */
  readonly written?: number;
  /** Must succeed before the change is committed. */
  readonly beforeCommit?: () => Promise<void>;
}

/** What the table holds for the keys in `rows`: the key columns and `others`. */
export type LookUp = (rows: Relation, keys: readonly string[], others: readonly string[]) => Promise<Relation>;

/** The merge that puts landed rows into effect. */
export interface EventMerge {
  readonly rows: Relation;
  readonly request: MergeRequest;
  /** The landed rows that take effect. */
  readonly effective: Relation;
  /** The key and sequence of each delete that must be remembered before the merge is committed. */
  readonly deletes?: Relation;
}

export type MergeOf = (target: Target, rows: Relation, lookUp: LookUp) => Promise<EventMerge>;
