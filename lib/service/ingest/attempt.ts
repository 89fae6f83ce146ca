import { join } from "node:path";
import { mapConcurrently } from "../../concurrently.ts";
import { type Decision, INGEST_APP_ID, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { NO_ROWS } from "../inbox/reports.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { type BatchPointer, type Manifest, newBatchKey, type Outcome, type Verdict } from "./batch.ts";
import { fetchFile } from "./fetch.ts";
import { fenceBatch, loadBatch } from "./load.ts";

const PARALLEL_FETCHES = 8;

/** Tries to give the open batch its verdict, by a commit if any file has rows to load. */
export function attemptBatch(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  return withScratch(service.resources, async (resources) => {
    const results = await mapConcurrently(manifest.files, PARALLEL_FETCHES, (file, index) => {
      signal.throwIfAborted();
      return fetchFile(service, cursor, file, join(resources.scratchFolder, `landed-${index}`));
    });
    const fetched = results.filter((result) => "path" in result);
    const unread = results.filter((result) => "state" in result);
    if (fetched.length === 0) return concludeWithoutRows(service, cursor, { outcomes: unread });

    const digests = new Map(fetched.map(({ file, digest }) => [file.id, digest]));
    await loadBatch({
      log: service.lake.log(table),
      companion: (name) => service.lake.companion(table, name),
      settings: settingsOf(service.settings, table),
      files: fetched.map(({ file: { id, key }, path }) => ({
        id,
        key: key.slice(table.length + 1),
        path,
      })),
      transaction: transactionOf(cursor),
      engine: {
        ...resources,
        diskBudget: resources.diskBudget - fetched.reduce((sum, { file }) => sum + file.size, 0),
      },
      signal,
      decide: async ({ outcomes: parsed, definition }) => {
        const outcomes = [...unread, ...parsed.map((outcome) => ({ ...outcome, digest: digests.get(outcome.id) }))];
        if (!outcomes.some(({ state }) => state === "loaded")) {
          await concludeWithoutRows(service, cursor, { outcomes });
          return undefined;
        }
        const { decision, commitInfo } = await propose(service, cursor, { outcomes, definition }, true);
        return decision?.commits ? commitInfo : undefined;
      },
    });
  });
}

/** Ends a batch that keeps killing its workers. Its files go on in halves, and one that stands alone is rejected. */
export function giveUpBatch(service: Service, cursor: OpenCursor, { files }: Manifest): Promise<void> {
  const reason =
    `Loading this file failed ${cursor.open.attempts} times. ` +
    `${cursor.problem?.message.replace(/\.?$/, ".") ?? "Its worker died, most likely for lack of memory."} ` +
    "Split the file, or give the ingest function more memory, and retry it.";
  const outcomes = files.map(
    ({ id }): Outcome => ({
      id,
      rows: NO_ROWS,
      ...(files.length > 1 ? { state: "deferred" } : { state: "rejected", reason }),
    }),
  );
  return concludeWithoutRows(service, cursor, { outcomes, fenced: true });
}

async function concludeWithoutRows(service: Service, cursor: OpenCursor, verdict: Verdict): Promise<void> {
  const { decision, commitInfo } = await propose(service, cursor, verdict, false);
  if (!decision?.commits) return;
  // Another worker has leave to commit and may yet do so. Only an empty commit under the same `txn` can stop it.
  const { definition } = await readDocument<Verdict>(service.work, decision.verdict);
  await fenceBatch({ log: service.lake.log(cursor.table), transaction: transactionOf(cursor), definition, commitInfo });
}

/** Stores a verdict and offers it as the decision. Returns the one that stands, or none if the batch is closed. */
async function propose(
  service: Service,
  cursor: OpenCursor,
  verdict: Verdict,
  commits: boolean,
): Promise<{ decision?: Decision; commitInfo: { alluvium: BatchPointer } }> {
  const key = newBatchKey(cursor.table, cursor.batch, "verdict");
  await writeDocument(service.work, key, verdict);
  const after = await updateOpenBatch(service.records, cursor, (current) =>
    current.open.decision ? undefined : { ...current, open: { ...current.open, decision: { commits, verdict: key } } },
  );
  return { decision: after?.open.decision, commitInfo: { alluvium: { manifest: cursor.open.manifest, verdict: key } } };
}

function transactionOf({ batch }: OpenCursor): { appId: string; version: bigint } {
  return { appId: INGEST_APP_ID, version: BigInt(batch) };
}
