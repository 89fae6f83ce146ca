import type { Deadline } from "../deadline.ts";
import type { ListedObject } from "../landing/landing-bucket.ts";
import { patternsOf, prefixesOf } from "../landing/routing.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { registerObjects } from "./register.ts";

export interface ListingProgress {
  /** How many files were found waiting to load. */
  readonly pending: number;
  /** Present when time ran out: the key to go on after. */
  readonly stoppedAfter?: string;
}

/** Is told of the keys that have versions, and no current one. */
type OnDeleted = (service: Service, keys: readonly string[]) => Promise<void>;

const OBJECTS_PER_STEP = 500;

async function registerListed(
  service: Service,
  listing: AsyncIterable<ListedObject>,
  wanted: (object: ListedObject) => boolean,
  deadline: Deadline,
  { onDeleted, only }: { readonly onDeleted?: OnDeleted; readonly only?: string },
): Promise<ListingProgress> {
  let pending = 0;
  const step: ListedObject[] = [];
  const flush = async (): Promise<void> => {
    const listed = step.splice(0);
    const files = await registerObjects(service, listed.filter(wanted), only);
    const current = new Set(listed.filter(({ isLatest }) => isLatest).map(({ key }) => key));
    await onDeleted?.(
      service,
      [...new Set(listed.map(({ key }) => key))].filter((key) => !current.has(key)),
    );
    pending += files.filter(({ state }) => state === "pending" || state === "waiting").length;
  };
  for await (const object of listing) {
    const lastKey = step.at(-1)?.key;
    // A step ends between keys, since a listing can go on only after a whole key.
    if (step.length >= OBJECTS_PER_STEP && object.key !== lastKey) {
      await flush();
      if (!deadline.allowsMore()) return { pending, stoppedAfter: lastKey };
    }
    step.push(object);
  }
  await flush();
  return { pending };
}

/** Registers the current version of each of a table's files under a prefix. Files that are known already stay as they are. */
export function backfill(
  service: Service,
  table: string,
  { prefix, startAfter }: { readonly prefix: string; readonly startAfter?: string },
  deadline: Deadline,
): Promise<ListingProgress> {
  async function* listing(): AsyncGenerator<ListedObject> {
    for (const own of prefixesOf(patternsOf(service.settings, table)))
      if (own.startsWith(prefix) || prefix.startsWith(own))
        yield* service.landing.versions(own.length > prefix.length ? own : prefix, startAfter);
  }
  return registerListed(service, listing(), ({ isLatest }) => isLatest, deadline, { only: table });
}

interface RepairState {
  /** Older files were either covered by an earlier pass or were there before the service, and need a backfill. */
  readonly since: number;
  readonly pass?: { readonly startedAt: number; readonly stoppedAfter: string };
}

const REPAIR: Address<RepairState> = { pk: "repair", sk: "state" };

/** A multipart upload is dated by its start, so it can appear in the past. */
const LONGEST_UPLOAD_MS = 12 * 3_600_000;

/** Registers recent versions whose events were missed. A pass over a large bucket spans several calls. */
export async function repair(service: Service, deadline: Deadline, onDeleted?: OnDeleted): Promise<void> {
  const { since, pass } = await service.records.create<RepairState>(REPAIR, {
    since: Math.floor(service.now() / 1000) * 1000,
  });
  const startedAt = pass?.startedAt ?? service.now();
  const listing = service.landing.versions("", pass?.stoppedAfter);
  const { stoppedAfter } = await registerListed(service, listing, ({ landedAt }) => landedAt >= since, deadline, {
    onDeleted,
  });
  await service.records.update(REPAIR, () =>
    stoppedAfter
      ? { since, pass: { startedAt, stoppedAfter } }
      : { since: Math.max(since, startedAt - LONGEST_UPLOAD_MS) },
  );
}

/** Goes on with a pass that ran out of time, so that a large bucket takes minutes and not days. */
export async function continueRepair(service: Service, deadline: Deadline, onDeleted?: OnDeleted): Promise<void> {
  if (deadline.allowsMore() && (await service.records.get(REPAIR))?.pass) await repair(service, deadline, onDeleted);
}
