/** The one judgement of a table's health. `status`, the API, the console and the alarms all show what it finds. */

import { counted } from "../units.ts";

/** From the most urgent down. A table is `bad` when it takes no new rows until somebody acts. */
export const LEVELS = ["bad", "warning", "busy", "good", "idle"] as const;
export type Level = (typeof LEVELS)[number];

export const CONDITION_KINDS = [
  "unreadable",
  "missing",
  "halted",
  "held",
  "stalled",
  "heldUp",
  "failedCheck",
  "rejected",
  "quarantined",
  "waitsForSource",
  "settingsWait",
  "waitsForMarker",
  "stale",
] as const;

/** One thing that is wrong with a table, or that it waits for. */
export interface Condition {
  readonly kind: (typeof CONDITION_KINDS)[number];
  readonly level: Level;
  readonly label: string;
  /** The cause, and what to do. */
  readonly message: string;
  readonly since?: string;
  readonly check?: string;
  /** The tables that it waits for. */
  readonly tables?: readonly string[];
}

export interface Health {
  /** Those of its first condition, if that is urgent enough. */
  readonly level: Level;
  readonly label: string;
  readonly conditions: readonly Condition[];
  /** If it is `bad`, the tables that are computed from it, however indirectly. */
  readonly holdsUp: readonly string[];
}

interface Failure {
  readonly code: string;
  readonly message: string;
}

/** A fact that is left out is taken to be in order, so whoever knows only a table's cursors can ask too. */
export interface Facts {
  readonly exists?: boolean;
  /** Whether files have loaded into it, so that it ought to exist. */
  readonly hasLoaded?: boolean;
  /** Why it cannot be read. */
  readonly error?: Failure;
  /** Why its files do not load. */
  readonly problem?: Failure & { readonly at: number };
  /** Why its refresh fails. */
  readonly stall?: Failure & { readonly at: number; readonly since: number; readonly check?: string };
  /** The checks that only warn, and that its last refresh failed. */
  readonly warnings?: readonly { readonly check: string; readonly message: string }[];
  /** The `bad` tables that it is computed from, however indirectly. */
  readonly stoppedSources?: readonly string[];
  /** Its sources that do not exist. One is not `isKnown` if it has neither settings nor files. */
  readonly absentSources?: readonly { readonly name: string; readonly isKnown: boolean }[];
  readonly followers?: readonly string[];
  /** For each file that the table lacks because it was rejected, the check that it failed, if any. */
  readonly rejections?: readonly { readonly check?: string }[];
  readonly quarantinedRows?: number;
  readonly changedSettings?: readonly string[];
  readonly deliveries?: readonly { folder: string; files: number; since: string; isOverdue: boolean }[];
  readonly isStale?: boolean;
  readonly pendingFiles?: number;
}

const HELD_BY_SETTINGS = ["REBUILD_NEEDED", "INVALID_SETTINGS"];

function stops({ exists, hasLoaded, error, problem, stall }: Facts): Condition[] {
  const level = "bad";
  if (error) return [{ kind: "unreadable", level, label: "Unreadable", message: error.message }];
  if (exists === false && hasLoaded) {
    const message =
      "Files have loaded here before, and the table's folder is gone. Put the folder back, or resume loading to start an empty table.";
    return [{ kind: "missing", level, label: "Deleted", message }];
  }
  const failure = problem ?? stall;
  if (!failure) return [];
  const { code, message } = failure;
  if (HELD_BY_SETTINGS.includes(code)) return [{ kind: "held", level, label: "Held", message }];
  if (problem || !stall) return [{ kind: "halted", level, label: "Halted", message }];
  const since = new Date(stall.since).toISOString();
  const lead = `Its refresh has failed since ${since}${exists ? ", so it keeps its last good version" : ""}.`;
  return [{ kind: "stalled", level, label: "Stalled", message: `${lead} ${message}`, since, check: stall.check }];
}

function waitsForTables({ exists, stoppedSources = [], absentSources = [] }: Facts): Condition[] {
  const conditions: Condition[] = [];
  if (stoppedSources.length > 0) {
    const message = `It is held up by ${stoppedSources.join(", ")}, and goes on once that is put right.`;
    conditions.push({ kind: "heldUp", level: "warning", label: "Held up", message, tables: stoppedSources });
  }
  for (const { name, isKnown } of absentSources.filter(({ name }) => !stoppedSources.includes(name)))
    conditions.push({
      kind: "waitsForSource",
      level: isKnown && !exists ? "idle" : "warning",
      label: "Waiting",
      message: isKnown
        ? `It waits for its source ${name}, which has no rows yet.`
        : `It waits for its source ${name}, and there is no such table. Check the spelling, or land a file for it.`,
      tables: [name],
    });
  return conditions;
}

function lacksRows({ rejections = [], quarantinedRows = 0 }: Facts): Condition[] {
  const level = "warning";
  const conditions: Condition[] = [];
  if (rejections.length > 0) {
    const message = `The table lacks the rows of ${counted(rejections.length, "rejected file")}. Correct, retry or dismiss each.`;
    conditions.push({ kind: "rejected", level, label: `${rejections.length} rejected`, message });
  }
  for (const check of [...new Set(rejections.flatMap(({ check }) => check ?? []))].sort()) {
    const files = counted(rejections.filter((each) => each.check === check).length, "file");
    const message = `The check ${check} has rejected ${files}.`;
    conditions.push({ kind: "failedCheck", level, label: "Check failed", message, check });
  }
  if (quarantinedRows > 0) {
    const message = `The table lacks ${counted(quarantinedRows, "bad row")}. Its quarantine has the reasons.`;
    conditions.push({ kind: "quarantined", level, label: `${quarantinedRows} quarantined`, message });
  }
  return conditions;
}

function warns({ warnings = [] }: Facts): Condition[] {
  return warnings.map((warning) => ({ kind: "failedCheck", level: "warning", label: "Check failed", ...warning }));
}

function isBehind({ changedSettings = [], deliveries = [], isStale }: Facts): Condition[] {
  const conditions = deliveries.map(
    ({ folder, files, since, isOverdue }): Condition => ({
      kind: "waitsForMarker",
      level: isOverdue ? "warning" : "busy",
      label: isOverdue ? "Overdue" : "Waiting",
      message: `${counted(files, "file")} in ${folder} ${files === 1 ? "has waited for its" : "have waited for their"} marker since ${since}.${isOverdue ? " That is past the timeout. Check what writes them." : ""}`,
      since,
    }),
  );
  if (isStale) {
    const message = "Nothing has loaded for longer than its freshness setting allows. Check its source.";
    conditions.push({ kind: "stale", level: "warning", label: "Stale", message });
  }
  if (changedSettings.length > 0) {
    const message = `A change of settings is waiting: ${changedSettings.join(", ")}. See "alluvium plan".`;
    conditions.push({ kind: "settingsWait", level: "warning", label: "Settings wait", message });
  }
  return conditions;
}

export function byUrgency(left: { readonly level: Level }, right: { readonly level: Level }): number {
  return LEVELS.indexOf(left.level) - LEVELS.indexOf(right.level);
}

export function judgeHealth(facts: Facts): Health {
  const conditions = [stops, waitsForTables, lacksRows, warns, isBehind].flatMap((find) => find(facts)).sort(byUrgency);
  const candidates: Pick<Health, "level" | "label">[] = [
    ...(facts.pendingFiles ? [{ level: "busy", label: "Loading" } as const] : []),
    ...conditions,
    facts.exists === false ? { level: "idle", label: "Empty" } : { level: "good", label: "Healthy" },
  ];
  const { level, label } = candidates.sort(byUrgency)[0] as Health;
  return { level, label, conditions, holdsUp: isStopped({ level }) ? (facts.followers ?? []) : [] };
}

/** What there is to say of it, in whole sentences. */
export function sentencesOf({ conditions, holdsUp }: Health): string[] {
  const followers = holdsUp.length > 0 ? [`It holds up ${holdsUp.join(", ")}.`] : [];
  return [...conditions.map(({ message }) => message), ...followers];
}

export function isStopped({ level }: Pick<Health, "level">): boolean {
  return level === "bad";
}
