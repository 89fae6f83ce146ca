/** Tells from a note of a table's last maintenance what the next has to do, without a look at the table's files. */

import { createHash } from "node:crypto";
import type { Snapshot } from "../../delta/log/index.ts";
import { parseDuration } from "../../units.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";

/**
 * No commit tells of a failed load's files, a deleted tag or a change to a side table alone, so every table is cleaned
 * this often. It is under a day so that a daily schedule never comes a moment too soon.
 */
const LONGEST_WAIT_MS = 23 * 3_600_000;
/** A file outstays its retention by no more than this share of it. */
const LATE_SHARE = 0.25;

/** Times are epoch milliseconds. */
interface Maintained {
  /** A digest of the table's id, properties and maintenance settings. */
  readonly policy: string;
  /** As the run found it, so that a commit made during the run is new to the next. */
  readonly version: number;
  /** When a run first found that version. */
  readonly changedAt: number;
  readonly cleanedAt: number;
  /** Whether work other than cleaning failed or was put off. */
  readonly leftWork?: boolean;
}

export interface Due {
  /** Whether to vacuum and clean the log, as well as compact and checkpoint. */
  readonly cleans: boolean;
  /** For a run that left no cleaning undone. Other work that it left stays due. */
  noteDone(leftWork: boolean): Promise<void>;
}

const address = (table: string): Address<Maintained> => ({ pk: `maintained#${table}`, sk: "last" });

/** Undefined if nothing is due. */
export async function maintenanceDue(
  { records, settings, now }: Service,
  table: string,
  snapshot: Snapshot | undefined,
): Promise<Due | undefined> {
  const { maintenance } = settingsOf(settings, table);
  const { definition, version = -1 } = snapshot ?? {};
  const policy = createHash("sha256")
    .update(JSON.stringify([definition?.metadata.id, definition?.configuration, maintenance]))
    .digest("hex");
  const stored = await records.get(address(table));
  const last = stored?.policy === policy ? stored : undefined;
  const at = now();
  const isUnchanged = last?.version === version;
  const changedAt = isUnchanged ? last.changedAt : at;

  const retentions = definition
    ? [
        maintenance?.retention
          ? parseDuration(maintenance.retention)
          : definition.property("deletedFileRetentionDuration"),
        definition.property("logRetentionDuration"),
      ]
    : [];
  // Once a cleaning has come a whole retention after the last change, nothing is left to pass that retention.
  const running = retentions.filter((retention) => (last?.cleanedAt ?? 0) <= changedAt + retention);
  const wait = Math.min(LONGEST_WAIT_MS, ...running.map((retention) => retention * LATE_SHARE));
  // Vacuum also brings Iceberg's metadata up to other writers' commits.
  const cleans = !last || at - last.cleanedAt >= wait || (!isUnchanged && definition?.writesIceberg === true);
  if (isUnchanged && !cleans && !last.leftWork) return undefined;
  const note = { policy, version, changedAt, cleanedAt: cleans ? at : last.cleanedAt };
  return { cleans, noteDone: (leftWork) => records.put(address(table), { ...note, leftWork }) };
}
