/** Takes erased values out of what the service has written about files and jobs. Their keys stay, since those name them. */

import { mapConcurrently } from "../../concurrently.ts";
import { QUOTING, tablesReadIn } from "../../load/terms.ts";
import { keysUnder } from "../../storage/list-all.ts";
import { allCursors, type Cursor, cursorAddress, lanesOf } from "../inbox/cursor.ts";
import { FILE_STATES, type FileRecord, recordAddress } from "../inbox/file-records.ts";
import { REASONS } from "../inbox/file-state.ts";
import { allFiles } from "../inbox/ledger.ts";
import { batchFolder } from "../ingest/batch-documents.ts";
import { isUnfinished, type Job, jobAddress, jobShelf, WHOLE_LAKE } from "../jobs/job.ts";
import { type Address, PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { downstreamOf } from "../settings/dependencies.ts";
import { namedTables } from "../settings/index.ts";

const WITHHELD = "This was removed, since it may have quoted an erased row.";
/** A shorter value is in too many sentences by chance. What is said of its own file goes in any case. */
const SHORTEST_WORD = 4;
/** A message shows only the start of a long value. */
const QUOTED_CHARACTERS = 40;
/** The members that hold sentences, or a job's SQL. */
const PROSE = new Set(["reason", "notes", "message", "unread", "refusal", "where", "set", "params", "sql"]);

const FIXED = new Set<string>(Object.values(REASONS));

/** What must not be quoted. */
export interface Unquotable {
  /** Absent if they are too many to look for, so that any sentence may have one. */
  readonly words?: readonly string[];
  /** The files that hold the rows. What is said of one may quote any of their cells. */
  readonly ids: readonly string[];
  /** If present, only what a check's query has quoted of these tables goes. */
  readonly onlyOf?: readonly string[];
}

type Json = Readonly<Record<string, unknown>>;

/** Gives what changes a record or a document, and returns undefined for one that stays as it is. */
function withholder({ words, ids, onlyOf }: Unquotable): <Value>(value: Value | undefined) => Value | undefined {
  const holders = new Set(ids);
  const starts = words?.filter((word) => word.length >= SHORTEST_WORD).map((word) => word.slice(0, QUOTED_CHARACTERS));
  // The words are only those of the keys and the condition, and a check may show a row's other columns.
  const spellings = starts
    ?.flatMap((word) => [word, JSON.stringify(word).slice(1, -1)])
    .concat(Object.values(QUOTING))
    .map((word) => word.toLowerCase());
  const quotes = (text: string): boolean =>
    onlyOf
      ? tablesReadIn(text).some((read) => onlyOf.some((name) => name.toLowerCase() === read))
      : (spellings?.some((word) => text.toLowerCase().includes(word)) ?? true);

  const clean = (value: unknown, isProse: boolean, isOfHolder: boolean): unknown => {
    if (typeof value === "string")
      return isProse && !FIXED.has(value) && (isOfHolder || quotes(value)) ? WITHHELD : value;
    if (Array.isArray(value)) return value.map((each) => clean(each, isProse, isOfHolder));
    if (typeof value !== "object" || value === null) return value;
    const { id, state } = value as Json;
    const isHolder = isOfHolder || holders.has(id as string);
    const members = Object.entries(value).map(([name, each]) => {
      // Settings have a `where` too, which a fold needs as it is.
      if (name === "settings" || name === "rereading") return [name, each];
      if (name === "notes" && isHolder) return [name, undefined];
      return [name, clean(each, isProse || PROSE.has(name), isHolder && (name !== "reason" || state === "rejected"))];
    });
    return Object.fromEntries(members);
  };
  return <Value>(value: Value | undefined): Value | undefined => {
    const cleaned = clean(value, false, false);
    return JSON.stringify(cleaned) === JSON.stringify(value) ? undefined : (cleaned as Value);
  };
}

/** The files' reports, the tables' problems, and the jobs that have ended. Returns what the documents must not quote. */
export async function withholdFromRecords(
  service: Service,
  tables: readonly string[],
  given: Unquotable,
): Promise<Unquotable> {
  const { records } = service;
  const files: FileRecord[] = [];
  for (const table of tables)
    files.push(...(await allFiles(service, table, undefined, FILE_STATES)).filter((file) => file.reason ?? file.notes));
  // The other parts of a delivery repeat the reason of the one that was at fault.
  const rejected = files.filter(({ state }) => state === "rejected");
  const deliveriesOf = (file: FileRecord): string[] => file.deliveries?.map(({ id }) => id) ?? [];
  const deliveries = new Set(rejected.filter(({ id }) => given.ids.includes(id)).flatMap(deliveriesOf));
  const parts = rejected.filter((file) => deliveriesOf(file).some((id) => deliveries.has(id)));
  const unquotable = { ...given, ids: [...given.ids, ...parts.map(({ id }) => id)] };
  const withhold = withholder(unquotable);

  // A stall quotes whole rows, even where its table has yet to exist. The next refresh writes its message anew.
  const computed = downstreamOf(service.settings, ...tables);
  await records.updateEach<Cursor>(
    [...new Set([...tables, ...computed])].map((table) => [
      cursorAddress(table),
      (cursor) => cursor?.stall && { ...cursor, stall: { ...cursor.stall, message: WITHHELD, inputs: undefined } },
    ]),
  );

  await withholdFrom(service, files, [...tables, ...computed, WHOLE_LAKE], withhold);
  return unquotable;
}

/** Any of them may once have had a check that read one of `tables`. A dropped table's records count too. */
export async function tablesBeside({ settings, records }: Service, tables: readonly string[]): Promise<string[]> {
  const all = new Set([...namedTables(settings), ...(await allCursors(records)).map(({ table }) => table)]);
  return [...all].filter((name) => !tables.includes(name));
}

/** Takes out of the records of `others` what their checks have quoted of `read`. Their landed files are not listed. */
export async function withholdFromOthers(
  service: Service,
  others: readonly string[],
  read: readonly string[],
): Promise<void> {
  const withhold = withholder({ ids: [], onlyOf: read });
  for (const table of others)
    await withholdFrom(service, await allFiles(service, table, [], FILE_STATES), [table], withhold);
}

async function withholdFrom(
  { records }: Service,
  files: readonly FileRecord[],
  tables: readonly string[],
  withhold: ReturnType<typeof withholder>,
): Promise<void> {
  const addresses: Address<never>[] = files.filter(withhold).map(recordAddress);
  for (const table of new Set(tables)) {
    const jobs = await records.wholeShelf<Job>(jobShelf(table), ({ id }) => id);
    addresses.push(...jobs.filter((job) => !isUnfinished(job) && withhold(job)).map(({ id }) => jobAddress(id)));
    addresses.push(...lanesOf(table).map(({ lane }) => cursorAddress(table, lane)));
  }
  await records.updateEach(addresses.map((address) => [address as Address<unknown>, withhold]));
}

export async function batchDocumentsOf({ work }: Service, tables: readonly string[]): Promise<string[]> {
  const folders = tables.flatMap(lanesOf).map(batchFolder);
  return [...new Set((await mapConcurrently(folders, PARALLEL_CALLS, (folder) => keysUnder(work, folder))).flat())];
}

/** A document keeps its format, and all that a worker goes by. */
export async function withholdFromDocuments(
  { work }: Service,
  keys: readonly string[],
  unquotable: Unquotable,
): Promise<void> {
  const withhold = withholder(unquotable);
  const isPlan = (key: string): boolean => /\/\d+\.rewrite\.[^/]+$/.test(key);
  // The plan of a rewrite lists data files with their statistics, and is of no use after an erase.
  if (!unquotable.onlyOf) await work.delete(keys.filter(isPlan));
  await mapConcurrently(
    keys.filter((key) => !isPlan(key)),
    PARALLEL_CALLS,
    async (key) => {
      const bytes = await work.get(key);
      const cleaned = bytes && withhold(JSON.parse(new TextDecoder().decode(bytes)));
      if (cleaned) await work.put(key, Buffer.from(JSON.stringify(cleaned)));
    },
  );
}
