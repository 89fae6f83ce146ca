import type { StagedRows } from "../../delta/data/staged.ts";
import type { EngineRequest } from "../../delta/engine/engine.ts";
import type { Expression } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Action, AddFile } from "../../delta/protocol/actions.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { Change, Metrics } from "../../delta/transaction/change.ts";
import type { AppTransaction } from "../../delta/transaction/transact.ts";
import type { ByteRange, ObjectStore } from "../../storage/object-store.ts";
import type { Mode, Target } from "../modes/mode.ts";
import type { FileProfile } from "../reading/file-profile.ts";
import type { Cutting } from "../reading/format.ts";
import type { FileOutcome } from "../report/outcome.ts";
import type { BatchOptions, LoadSettings, Settings } from "../settings/settings.ts";
import type { IncomingRows } from "../steps/check-load.ts";
import type { Committing } from "../steps/commit-load.ts";
import type { LandedFile } from "../steps/open-file.ts";

/** What runs a large load gives to each of its steps. */
export interface LoadHost
  extends EngineRequest,
    Pick<Committing, "log" | "sideTables" | "original" | "lake" | "approve"> {
  readonly transaction: AppTransaction;
  /** Where tasks leave rows and lists of files for each other. */
  readonly store: ObjectStore;
  writeFileList(key: string, files: readonly AddFile[]): Promise<void>;
  readFileList(key: string): Promise<AddFile[]>;
  /** What one task should read, and the most that it can. */
  readonly limits: { readonly taskBytes: number; readonly wholeFileBytes: number };
  /** What a file of the table counts for in a task. */
  weightOf(file: AddFile): number;
  /** Of the batch's only file. */
  readRange(range: ByteRange): Promise<Uint8Array>;
  /** Its outcome, if these bytes, or most of their rows, have been loaded already. */
  duplicateOf(digest: string): Promise<FileOutcome | undefined>;
  /** Copies the batch's files, or a slice of them, to the paths given. `withUnread` adds the outcomes of those that need no parsing. */
  fetchFiles(
    source: LoadSettings["source"],
    newPath: () => string,
    from?: number,
    to?: number,
  ): Promise<{
    readonly fetched: readonly LandedFile[];
    withUnread(outcomes: readonly FileOutcome[]): FileOutcome[];
  }>;
}

export type RoundName = "unpack" | "cut" | "profile" | "convert" | "shuffle" | "match" | "rewrite";

/** Whole rows of a file: their bytes, and how many lines or rows come before their start and their end. */
export interface PieceRange extends ByteRange {
  readonly from: number;
  readonly to: number;
}

export type StagedIncoming = { readonly [Kind in keyof IncomingRows]?: StagedRows };

/** What the rounds so far have found, as plain data. Every task of the next round is given it. */
export interface LoadState {
  readonly stateVersion: number;
  readonly round: RoundName;
  /** As they were when the job began. */
  readonly settings: LoadSettings;
  readonly batch: BatchOptions;
  readonly files: readonly (Omit<LandedFile, "path" | "piece"> & { readonly size: number })[];
  /** In the host's store. */
  readonly folder: string;
  readonly hiddenSuffix: string;
  /** The lineage time of every row. Equal rows of two pieces would otherwise differ in it. */
  readonly loadedAt: string;
  /** About the columns whose types were changed before the load. */
  readonly retyped?: readonly string[];

  /** For a lone file that is read in pieces. */
  readonly cutting?: Cutting & { readonly format: string };
  /** Of a compressed or transcoded file: how many bytes it holds, which lie in parts under `folder`. */
  readonly unpacked?: { readonly size: number; readonly folder: string; readonly fileFormat: string };
  readonly footer?: ByteRange;
  readonly pieces?: readonly PieceRange[];
  readonly digest?: string;
  readonly profile?: FileProfile;
  /** Present while `profile` is of the first piece alone: what every other piece must agree with. */
  readonly sampledSignature?: string;

  /** The table once it has taken the rows. */
  readonly definition?: StoredDefinition;
  /** In the order in which the rows' file column counts files. */
  readonly outcomes?: readonly FileOutcome[];
  readonly quarantined?: StagedRows;
  /** What the table's checks need of the landed rows. */
  readonly incoming?: StagedIncoming;

  /** For a merge: where its keys may be. */
  readonly bounds?: Expression;
  /** For a snapshot with a history: the latest time in each piece. */
  readonly times?: StagedRows;
  /** For each group of the table's files, the key of a list of those which hold one of its keys. */
  readonly groups?: Readonly<Record<number, string>>;
  /** What to remember, and what has been inserted. */
  readonly deletes?: StagedRows;
  readonly moves?: StagedRows;
  readonly actions?: readonly Action[];
  readonly metrics?: Metrics;
  readonly predicate?: string;
}

/** What one step of a large load works with. */
export interface LargeLoad extends Target {
  readonly host: LoadHost;
  readonly state: LoadState;
  readonly mode: Mode;
  /** What the files are read under and against. In a fold these are not the fold's own. */
  readonly reading: { readonly settings: Settings; readonly table: TableDefinition | undefined };
  /** The version that every round reads. */
  readonly snapshot: Snapshot | undefined;
  /** The state's definition. */
  readonly definition: TableDefinition | undefined;
}

/** Another round, or the batch's end, or a new start on a table whose types have changed. `state` adds to what there is. */
export type NextStep =
  | { readonly state: Pick<LoadState, "round"> & Partial<LoadState>; readonly tasks: readonly object[] }
  | { readonly state: Pick<Required<LoadState>, "outcomes"> & Partial<LoadState>; readonly change?: Change }
  | { readonly retypeTo: TableDefinition };

export interface Done<Task, Result> {
  readonly task: Task;
  readonly result: Result;
}

/** Either function may be repeated, and may throw an error that rejects the batch's files. */
export interface Round<Task, Result> {
  run(load: LargeLoad, task: Task): Promise<Result>;
  after(load: LargeLoad, done: readonly Done<Task, Result>[]): Promise<NextStep>;
}
