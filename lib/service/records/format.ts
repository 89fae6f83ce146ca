/** The format of the service's records and documents, and the one place that knows the earlier formats. */

import { AlluviumError } from "../../errors.ts";

/** Stamped on everything the service stores, so that an older release stops rather than misreads it. */
export const FORMAT = 3;

// biome-ignore lint/suspicious/noExplicitAny: an earlier format has no types any more.
type Stored = Record<string, any>;
type Upgrades = readonly (readonly [name: RegExp, upgrade: (old: Stored) => Stored])[];

/** `name` is a record's partition key, or a document's key. `subject` names it in an error. */
export function inPresentFormat<T>(value: unknown, format: unknown, name: string, subject: string): T {
  // Format 3 only added fields.
  if (format === FORMAT || format === 2) return value as T;
  if (format === 1) return (FROM_FORMAT_1.find(([pattern]) => pattern.test(name))?.[1](value as Stored) ?? value) as T;
  throw new AlluviumError(
    "UNSUPPORTED",
    `${subject} is stored in format ${format}, and this release reads up to format ${FORMAT}. Upgrade Alluvium.`,
  );
}

const SAME_BYTES = "The same bytes were the last to be loaded under this key.";

const FROM_FORMAT_1: Upgrades = [
  [/^file#/, fileRecord],
  [
    /^pending#/,
    ({ isJob, isDelivery, ...entry }) => ({ ...entry, kind: isJob ? "job" : isDelivery ? "delivery" : "file" }),
  ],
  [/^cursors$/, cursor],
  [/^batches\/.*\.manifest\./, manifest],
  [/^batches\/.*\.verdict\./, verdict],
];

/** Format 1 did not say how a file was read. Of its deliveries, it did not say which had loaded it. */
function loadsOf({ deliveries = [undefined], hasLineage }: Stored): Stored[] {
  return deliveries.map((delivery: Stored | undefined) => ({ readings: [], hasLineage, delivery }));
}

function fileRecord(old: Stored): Stored {
  const { earlier = [], changedIn, hasLineage: _, ...record } = old;
  const isSettled = record.state !== "pending" && record.state !== "waiting";
  const states = [...earlier, ...(isSettled ? [{ state: record.state, since: changedIn ?? record.version }] : [])];
  const turns = states.map(({ state, since }) => ({
    state,
    since,
    rows: record.rows,
    ...(state === "loaded" && { since: since ?? 0, loads: loadsOf(old) }),
  }));
  return { ...record, turns, ...(record.reason === SAME_BYTES && { isRepeat: true }) };
}

/** A rebuild that was running is planned again. A cursor that does not know its newest file has its records gone through. */
function cursor({ open, log, ...rest }: Stored): Stored {
  return {
    ...rest,
    open: open && { ...open, rebuild: undefined },
    log: log && { ...log, edits: log.byHand },
    restoresFollowed: rest.committed > 0 && !rest.newestLoaded && !rest.lane ? -1 : 0,
  };
}

/** A batch that would take other steps now is given up, unless it has ended, and its files are sealed again. */
function manifest({ files, correction, delivery, refusal, isOvertaken, replaces }: Stored): Stored {
  if (correction?.job) return { kind: "job", files, job: correction.job, request: correction };
  if (refusal) return { kind: "refusal", files, delivery, outcome: refusal };
  if (correction || isOvertaken) return { kind: "refusal", files, outcome: { state: "deferred" } };
  return { kind: "load", files, delivery, replaces };
}

function verdict({ outcomes, fenced, moved, definition, changes = [], ending }: Stored): Stored {
  if (moved) return { kind: "moved" };
  if (fenced) return { kind: "fenced", outcomes, ending };
  const changeOf = ({ id, key, hasLineage, ...result }: Stored): Stored => {
    const state = result.state ?? (result.rows && "loaded");
    if (!state) return { id, key, type: "noted", reason: result.reason };
    return {
      id,
      key,
      type: "corrected",
      result: { ...result, state, loads: state === "loaded" ? loadsOf({ hasLineage }) : undefined },
    };
  };
  return { kind: "ended", outcomes, definition, changes: changes.map(changeOf), ending };
}
