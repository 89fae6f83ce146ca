import type { StagedRows } from "../../delta/data/staged.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import type { Expression } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Action } from "../../delta/protocol/actions.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { Change, Metrics } from "../../delta/transaction/change.ts";
import type { OpenCursor } from "../../service/inbox/cursor.ts";
import type { FileRecord } from "../../service/inbox/files.ts";
import type { Outcome } from "../../service/ingest/batch.ts";
import type { Done, JobContext } from "../../service/jobs/split.ts";
import type { TableSettings } from "../../service/settings/index.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import type { Layout } from "../reading/format.ts";
import type { Policy } from "../settings/settings.ts";
import type { Companion } from "../side-tables/side-table.ts";
import type { Survey } from "../values/profile.ts";

export type RoundName = "cut" | "survey" | "convert" | "shuffle" | "decide" | "rewrite";

/** Whole rows of a file: their bytes, and how many lines or rows come before their start and their end. */
export interface PieceRange extends ByteRange {
  readonly from: number;
  readonly to: number;
}

/** What the rounds so far have found, as plain data. Every task of the next round is given it. */
export interface Notes {
  readonly round: RoundName;
  /** As they were when the job began. */
  readonly settings: TableSettings;
  readonly files: readonly FileRecord[];
  /** In the work store, for rows on their way between tasks. */
  readonly folder: string;
  readonly hiddenSuffix: string;
  /** The lineage time of every row. Equal rows of two pieces would otherwise differ in it. */
  readonly loadedAt: string;

  /** For a lone file that is read in pieces. */
  readonly layout?: Layout;
  readonly footer?: ByteRange;
  readonly pieces?: readonly PieceRange[];
  readonly digest?: string;
  readonly seen?: readonly Survey[];
  /** Present while the file is judged by its first piece: what every other piece must agree with. */
  readonly hopedMeaning?: string;

  /** The table once it has taken the rows. */
  readonly definition?: StoredDefinition;
  /** In the order in which the rows' file column counts files. */
  readonly outcomes?: readonly Outcome[];
  readonly quarantined?: StagedRows;

  /** For a merge: where its keys may be. */
  readonly bounds?: Expression;
  /** For each group of the table's files, the key of a document that lists those which hold one of its keys. */
  readonly groups?: Readonly<Record<number, string>>;
  /** The deletes to remember, and what has been inserted. */
  readonly deletes?: StagedRows;
  readonly actions?: readonly Action[];
  readonly metrics?: Metrics;
  readonly predicate?: string;
}

/** What one step of a large load works with. */
export interface LargeLoad extends JobContext {
  readonly cursor: OpenCursor;
  readonly notes: Notes;
  readonly policy: Policy;
  /** The version that every round reads. */
  readonly snapshot: Snapshot | undefined;
  /** The notes' definition. */
  readonly definition: TableDefinition | undefined;
  readonly work: Workspace;
  readonly companion: Companion;
}

/** Another round, or the batch's end. `notes` adds to those that there are. */
export type Sequel =
  | { readonly notes: Pick<Notes, "round"> & Partial<Notes>; readonly tasks: readonly object[] }
  | { readonly notes: Pick<Required<Notes>, "outcomes"> & Partial<Notes>; readonly change?: Change };

/** Either function may be repeated, and may throw an error that rejects the batch's files. */
export interface Round<Task, Result> {
  run(load: LargeLoad, task: Task): Promise<Result>;
  after(load: LargeLoad, done: readonly Done<Task, Result>[]): Promise<Sequel>;
}
