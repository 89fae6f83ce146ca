import { z } from "zod";
import { mapConcurrently } from "../../concurrently.ts";
import type { Restore } from "../../delta/log/index.ts";
import { NO_ROWS } from "../../load/terms.ts";
import { keysNamed } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { RecordTable } from "../records/record-table.ts";
import { FILE_STATES, type FileRecord, type FileState, placeOf, shelfOf, versionsOfKey } from "./file-records.ts";
import { afterRestores } from "./file-state.ts";

export const fileReportSchema = z.object({
  id: z.string().describe("One version of one key."),
  key: z.string().describe("In the landing bucket."),
  state: z.enum(FILE_STATES),
  version: z.int().nullable().describe("The table version that holds its rows."),
  rows: z.object({
    read: z.int(),
    applied: z.int(),
    superseded: z.int(),
    repeated: z.int().describe("Of the superseded, those that said what was known already."),
    late: z.int().describe("Of the superseded, those that a newer event of their key had come before."),
    rejected: z.int(),
    filtered: z.int().describe("Those that the table's where left out."),
  }),
  reason: z.string().nullable(),
  cause: z
    .object({
      code: z.string(),
      line: z.int().optional().describe("In a format that has no lines, the row's number."),
      column: z.string().optional(),
      check: z.string().optional().describe("With `CHECK_FAILED`, the name of the check."),
    })
    .optional()
    .describe("The error that rejected it, and its place where that is known. It holds none of the file's values."),
  waived: z.array(z.string()).readonly().optional().describe("The checks that it has been let pass."),
  notes: z.array(z.string()).readonly().describe("What loaded, but may surprise."),
  isDismissed: z.boolean().optional().describe("Of a rejected file. If true, it no longer counts as missing."),
  hasNewerVersion: z.boolean().optional().describe("Of a rejected file in a list. If true, it is not retried."),
  bytes: z.int(),
  landedAt: z.iso.datetime(),
});

export type FileReport = z.infer<typeof fileReportSchema>;

export function reportOf({
  id,
  key,
  state,
  version,
  rows,
  reason,
  cause,
  isDismissed,
  waived,
  notes = [],
  size,
  landedAt,
}: FileRecord): FileReport {
  return {
    id,
    key,
    state,
    version: version ?? null,
    rows: { repeated: 0, late: 0, filtered: 0, ...(rows ?? NO_ROWS) },
    reason: reason ?? null,
    ...(cause && { cause }),
    ...(isDismissed && { isDismissed }),
    ...(waived && { waived }),
    notes,
    bytes: size,
    landedAt: new Date(landedAt).toISOString(),
  };
}

export interface FileQuery {
  readonly state?: FileState;
  /** With or without the table's folder. */
  readonly key?: string;
  readonly limit: number;
  /** The `next` of the page before. */
  readonly next?: string;
}

/** A table's landed files, newest first. `restores` are given if the records have yet to follow one.
 * Only a query by key is sure to show the last second's changes. */
export async function findFiles(
  records: RecordTable,
  table: string,
  { state, key, limit, next }: FileQuery,
  restores: readonly Restore[] = [],
): Promise<{ files: FileRecord[]; next?: string }> {
  // Until the records have followed a restore, a file's shelf need not be that of its state. A page may then be short, or empty, before the last.
  const shelves = state && restores.length === 0 ? [state] : FILE_STATES;
  const pages =
    key === undefined
      ? await mapConcurrently(shelves, PARALLEL_CALLS, (one) =>
          records.shelf<FileRecord>(shelfOf(table, one), limit + 1, next),
        )
      : await mapConcurrently(keysNamed(table, key), PARALLEL_CALLS, (one) =>
          versionsOfKey(records, { table, key: one }),
        );
  // A file that is settled between two of the queries is on both shelves.
  const byPlace = new Map(pages.flat().map((record) => [placeOf(record), afterRestores(record, restores)]));
  const isWanted = (file: FileRecord): boolean => !state || file.state === state;
  const found = [...byPlace]
    .filter(([place, file]) => file.table === table && (key === undefined || isWanted(file)) && (!next || place < next))
    .sort(([a], [b]) => (a < b ? 1 : -1));
  return {
    files: found
      .slice(0, limit)
      .map(([, record]) => record)
      .filter(isWanted),
    next: found.length > limit ? found[limit - 1]?.[0] : undefined,
  };
}

const [SEARCHED_PER_STEP, SEARCH_STEPS] = [500, 10];

/** `findFiles`, narrowed to keys that hold some text. It looks at 5,000 files a call, so a page may be short before the last. */
export async function searchFiles(
  records: RecordTable,
  table: string,
  { search, ...query }: FileQuery & { readonly search?: string },
  restores?: readonly Restore[],
): ReturnType<typeof findFiles> {
  if (search === undefined) return findFiles(records, table, query, restores);
  const found: FileRecord[] = [];
  let { next } = query;
  for (let step = 0; step < SEARCH_STEPS && found.length <= query.limit; step++) {
    const page = await findFiles(records, table, { ...query, limit: SEARCHED_PER_STEP, next }, restores);
    found.push(...page.files.filter(({ key }) => key.toLowerCase().includes(search.toLowerCase())));
    next = page.next;
    if (!next) break;
  }
  const files = found.slice(0, query.limit);
  return { files, next: found.length > files.length ? placeOf(files.at(-1) as FileRecord) : next };
}

export async function hasNewerVersion(records: RecordTable, file: FileRecord): Promise<boolean> {
  return (await versionsOfKey(records, file)).some((other) => placeOf(other) > placeOf(file));
}
