import type { ObjectStore } from "../../storage/object-store.ts";
import type { AddFile } from "../protocol/actions.ts";
import { liveRows } from "../protocol/statistics.ts";
import { checksumKey } from "./checksum.ts";
import type { Commit } from "./commit.ts";
import type { Snapshot } from "./snapshot.ts";

/** Where each bin of file sizes begins. Checksum files hold counts by these bins. */
export const SIZE_BINS = [0, 2 ** 16, 2 ** 20, 2 ** 24, 2 ** 26, 2 ** 28, 2 ** 30];

/** These add only files that are not live, and remove only files that are. Others may state a live file again. */
const COUNTABLE_OPERATIONS = /^(WRITE|STREAMING UPDATE|MERGE|DELETE|UPDATE|OPTIMIZE|RESTORE)$/;

/** Sums over a version's live files. One that a file does not tell is NaN. */
export class FileTotals {
  constructor(
    public bytes = 0,
    public rows = 0,
    readonly filesBySize: number[] = SIZE_BINS.map(() => 0),
  ) {}

  get files(): number {
    return this.filesBySize.reduce((sum, count) => sum + count);
  }

  count(file: Partial<Pick<AddFile, "size" | "stats" | "deletionVector">>, sign: 1 | -1 = 1): void {
    const bin = SIZE_BINS.findLastIndex((from) => from <= (file.size ?? 0));
    this.bytes += sign * (file.size ?? Number.NaN);
    this.rows += sign * (liveRows(file) ?? Number.NaN);
    this.filesBySize[bin] = (this.filesBySize[bin] as number) + sign;
  }

  /** § Version Checksum File has no row count, so a member of our own holds it. Other readers ignore that. */
  toChecksum(): object {
    const { bytes, files, rows, filesBySize } = this;
    return { tableSizeBytes: bytes, numFiles: files, ...(rows >= 0 && { alluvium: { format: 1, rows, filesBySize } }) };
  }
}

/** From the checkpoint's checksum and the commits since, where those tell. Otherwise it reads the list of files. */
export async function fileTotalsOf(store: ObjectStore, snapshot: Snapshot): Promise<FileTotals> {
  const { version, checkpointVersion, commits } = snapshot;
  const hasEachCommit = checkpointVersion !== undefined && commits.length === version - checkpointVersion;
  const summed = hasEachCommit && (await totalsInChecksum(store, checkpointVersion));
  if (summed && commits.every((commit) => applyCommit(summed, commit)) && summed.bytes >= 0 && summed.rows >= 0)
    return summed;
  const totals = new FileTotals();
  for (const file of await snapshot.files()) totals.count(file);
  return totals;
}

/** False if its actions alone cannot tell how the totals change. */
function applyCommit(totals: FileTotals, commit: Commit): boolean {
  const actions = commit.actions().filter(({ add, remove }) => add ?? remove);
  for (const { add, remove } of actions) totals.count(add ?? remove ?? {}, add ? 1 : -1);
  return actions.length === 0 || COUNTABLE_OPERATIONS.test(commit.info?.operation ?? "");
}

/** The checksum is only a shortcut, so it may be absent or damaged. */
async function totalsInChecksum(store: ObjectStore, version: number): Promise<FileTotals | undefined> {
  const bytes = await store.get(checksumKey(version));
  try {
    const { tableSizeBytes, numFiles, alluvium } = JSON.parse(new TextDecoder().decode(bytes));
    const totals = new FileTotals(tableSizeBytes, alluvium.rows, alluvium.filesBySize);
    return alluvium.format === 1 && totals.files === numFiles ? totals : undefined;
  } catch {
    return undefined;
  }
}
