import type { Action, AddFile } from "../protocol/actions.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";

export type Metrics = Readonly<Record<string, number>>;

/** What an operation's result depends on. */
export interface ReadSet {
  /** The files whose rows it used. */
  readonly files: readonly Pick<AddFile, "path">[];
  /** Whether it would have read a file, had that file been there. */
  readonly covers: (file: AddFile) => boolean;
}

/** What an operation wants committed. */
export interface Change<Counts extends Metrics = Metrics> {
  /** As Spark names it. */
  readonly operation: string;
  readonly parameters?: Readonly<Record<string, unknown>>;
  readonly metrics: Counts;
  /** Adds, removes, change files, and domains that the definition does not hold. */
  readonly actions: readonly Action[];
  /** The table's definition afterwards, if the operation may have changed it. */
  readonly definition?: TableDefinition;
  /** Absent for a blind append. */
  readonly read?: ReadSet;
  /** Whether it was checked against all of the table's rows, so that it conflicts with any commit that changes one. */
  readonly isChecked?: boolean;
  /** Whether it was decided on what earlier commits had done, so that it conflicts with a restore. */
  readonly restsOnHistory?: boolean;
  readonly commitInfo?: Readonly<Record<string, unknown>>;
  /** Its new files were written before the operation, and perhaps by another writer. */
  readonly adoptsFiles?: boolean;
  /** Commit even though nothing else changes. */
  readonly force?: boolean;
}

export const READS_EVERYTHING = (): boolean => true;

export function sumMetrics(all: readonly Metrics[]): Metrics {
  const totals: Record<string, number> = {};
  for (const [name, count] of all.flatMap(Object.entries)) totals[name] = (totals[name] ?? 0) + count;
  return totals;
}
