/** Computing a table from all of its sources' rows. */

import { workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { formatSize } from "../../units.ts";
import type { Target } from "../modes/mode.ts";
import { type Computation, computationOf, tableOf } from "./computation.ts";
import { bestOf, keysOf } from "./keys.ts";
import type { Readers } from "./needed-rows.ts";
import { ComputeJobNeeded, type Method, type Source } from "./progress.ts";
import { splitOf } from "./ranges.ts";
import { allRows } from "./source-rows.ts";
import { type Stored, storeRows } from "./store-rows.ts";
import { TableReader } from "./table-reader.ts";

export interface Refreshing {
  readonly target: Target;
  readonly table: Snapshot | undefined;
  readonly sources: readonly Source[];
  /** Why the sources' changes will not do, if that is known already. */
  readonly reason?: string;
  /** Whether every data file is to be replaced, so that no deleted row stays behind a deletion vector. */
  readonly keepsNoFile?: boolean;
  readonly taskBytes?: number;
}

export interface Refreshed extends Method {
  /** Absent if no row changes. */
  readonly stored?: Stored;
  /** Whether it has read all rows only to follow its source, so that what it deletes was right until now. */
  readonly isFollowing?: boolean;
}

/** A file of fewer rows is one row group, whatever their order. */
const SORTED_FROM_ROWS = 122_880;

export async function readersOf(
  { work }: Target,
  { shape }: Computation,
  sources: readonly Source[],
): Promise<Readers> {
  const readers = new Map<string, TableReader>();
  for (const source of sources) {
    const columns = shape && (shape.columns.get(tableOf(source)) ?? new Set<string>());
    readers.set(
      tableOf(source),
      await TableReader.of(workspace(work.engine, source.log.store), source.snapshot, columns),
    );
  }
  return readers;
}

export function bytesOfSources(readers: Readers): number {
  return [...readers.values()].reduce((sum, reader) => sum + reader.bytes, 0);
}

export async function storeAllRows(refreshing: Refreshing, reason: string): Promise<Refreshed> {
  const { target, table, sources, keepsNoFile, taskBytes = Infinity } = refreshing;
  const { settings, work } = target;
  const computation = await computationOf(work.engine, settings, sources);
  const readers = await readersOf(target, computation, sources);
  const bytes = bytesOfSources(readers);
  const split = bytes > 2 * taskBytes ? await splitOf(target, computation, readers, taskBytes) : undefined;
  if (typeof split === "object") throw new ComputeJobNeeded(reason);
  try {
    const rows = await sorted(await allRows(target, table, sources), computation, readers);
    const stored = await storeRows(target, table, rows, {
      afresh: true,
      keepsEqualRows: !keepsNoFile && storesRowsAsGiven(settings),
    });
    return { method: "full", reason, stored };
  } catch (cause) {
    if (!split || !(hasCode(cause, "LIMIT_EXCEEDED", "CANCELLED") || work.engine.signal?.aborted)) throw cause;
    const size = `Its sources have ${formatSize(bytes)}, which one function could not compute, and it cannot be split: ${split}.`;
    throw new AlluviumError("LIMIT_EXCEEDED", `${size} Change that, or raise memorySize. ${(cause as Error).message}`, {
      cause,
    });
  }
}

/** Any other merge chooses among the rows of a key, or leaves some out. */
function storesRowsAsGiven({ keys, query, sequenceBy, deleteWhen, history }: Target["settings"]): boolean {
  return !keys || (query !== undefined && !sequenceBy && !deleteWhen && !history);
}

/** Later refreshes then find a key's stored rows in few row groups. */
export async function sorted(rows: Relation, computation: Computation, readers: Readers): Promise<Relation> {
  const keys = keysOf(computation).filter(({ field }) => rows.names.includes(field.name));
  const key = keys.length > 0 && (await rows.count()) > SORTED_FROM_ROWS ? await bestOf(keys, readers) : undefined;
  return key ? rows.orderBy([key.field.name]).store() : rows;
}
