/**
 * Runs a table's checks on a load that nobody can see yet, in two stages:
 *
 *     checkIncoming -> apply -> checkTable -> commit
 *
 * The first has the checks that need no `after`, so a file that fails one writes nothing. A verdict that rejects files,
 * or sets rows aside, holds only for the load as it was: the caller plans it again without those, and asks again.
 */

import { Relation } from "../../delta/engine/relation.ts";
import { column, compare, inList, isNull, literal, not, or } from "../../delta/expression/ast.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { counted } from "../../units.ts";
import { examplesOf, firstHolderColumn } from "../engine/failing-rows.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { CheckError, resultOrError } from "../report/rejection.ts";
import { type Check, checksOf, dependsOnEarlierFiles, isTo, referencesOf } from "../settings/checks.ts";
import { badRowShareOf, isComputed } from "../settings/settings.ts";
import { checkQuery, namesIn } from "./query.ts";
import { checkReference } from "./references.ts";
import { checkColumns, checkRowLimits, rememberingCounts } from "./row-limits.ts";
import type { Failure, Part, Trial } from "./trial.ts";
import { checkUnique } from "./unique.ts";

export type { Incoming, Part, Trial } from "./trial.ts";

/** Setting a row aside can make another fail, as in a chain of references. After this many times the file is rejected. */
export const MAX_TIMES_SET_ASIDE = 20;

export type Verdict =
  /** `notes` are by the place of a file. */
  | { readonly kind: "passed"; readonly notes: ReadonlyMap<number, readonly Warning[]> }
  | { readonly kind: "rejected"; readonly errors: ReadonlyMap<number, CheckError> }
  | SetAside;

/** A failure that stops nothing. */
export interface Warning {
  readonly check: string;
  readonly message: string;
}

export interface SetAside {
  readonly kind: "set aside";
  readonly check: string;
  readonly problem: string;
  /** Some of the incoming rows. */
  readonly rows: Relation;
}

type Action = NonNullable<Check["onFail"]>;

/** A failure, as far as it is one file's. */
interface Finding {
  readonly part: Part;
  readonly failure: Failure;
  /** How many of the file's rows fail. */
  readonly count?: number;
}

export function checkIncoming(trial: Trial, mayQuarantine = true): Promise<Verdict> {
  return runStage(trial, false, mayQuarantine);
}

export function checkTable(trial: Trial, mayQuarantine = true): Promise<Verdict> {
  return runStage(trial, true, mayQuarantine);
}

/** Both stages, for a load that has been applied. */
export async function checkLoad(trial: Trial, mayQuarantine = true): Promise<Verdict> {
  const first = await checkIncoming(trial, mayQuarantine);
  return first.kind === "passed" ? joinVerdicts(first, await checkTable(trial, mayQuarantine)) : first;
}

export function joinVerdicts(first: Extract<Verdict, { kind: "passed" }>, second: Verdict): Verdict {
  if (second.kind !== "passed") return second;
  const notes = new Map(first.notes);
  for (const [file, more] of second.notes) notes.set(file, [...(notes.get(file) ?? []), ...more]);
  return { kind: "passed", notes };
}

/** A change that has passed. It is planned and checked again if another commit changes a row first. */
export async function asChecked(trial: Trial, change: Change): Promise<Change> {
  const { settings, lake } = trial.target;
  if (!checksOf(settings).some((check) => dependsOnEarlierFiles(check, lake?.table))) return change;
  return { ...change, isChecked: true, actions: [...(await rememberingCounts(trial)), ...change.actions] };
}

export async function readsAfter(target: Target, check: Check): Promise<boolean> {
  if (check.query) return (await namesIn(target, check.query)).includes("after");
  return check.unique !== undefined || referencesOf(check).some((each) => isTo(each, target.lake?.table));
}

function actionOf({ settings }: Target, check: Check, mayQuarantine: boolean): Action {
  const { onFail = "reject", unique, references } = check;
  // A replay leaves a row that still fails where it is, as it does a bad one.
  const wanted = onFail === "reject" && settings.replays && (unique ?? references) ? "quarantine" : onFail;
  // A row that was set aside would count as gone from a snapshot.
  const isSnapshot = settings.semantics.hasKeys && settings.semantics.replaces === "table";
  return wanted === "quarantine" && (isSnapshot || !mayQuarantine) ? "reject" : wanted;
}

/** Those that quarantine come first, since they change the table that the others see. */
async function runStage(trial: Trial, isOfTable: boolean, mayQuarantine: boolean): Promise<Verdict> {
  const { target, incoming } = trial;
  const checks = Object.entries(target.settings.checks ?? {}).map(([name, check]) => ({
    name,
    check,
    action: actionOf(target, check, mayQuarantine),
  }));
  const notes = new Map<number, Warning[]>();
  for (const { name, check, action } of checks.sort(
    (a, b) => Number(b.action === "quarantine") - Number(a.action === "quarantine"),
  )) {
    const parts = incoming.parts.filter(({ passed }) => !passed?.includes(name));
    if (parts.length === 0 || (await readsAfter(target, check)) !== isOfTable) continue;
    // What a supplier sent is judged whole, so a row that is set aside does not spoil its totals.
    const all = action !== "quarantine" && !isOfTable && incoming.rows && incoming.setAside;
    const judged = all
      ? { ...trial, incoming: { ...incoming, rows: Relation.union([incoming.rows as Relation, all]) } }
      : trial;
    const findings = await findingsOf(await failuresOf(judged, check, action === "quarantine"), parts);

    const waivers = incoming.parts.filter(({ waived }) => waived?.includes(name));
    const isWaived = ({ part }: Finding): boolean =>
      target.settings.atomic ? waivers.length > 0 : waivers.includes(part);
    const binding = action === "warn" ? [] : findings.filter((finding) => !isWaived(finding));
    if (binding.length > 0) return verdictOn(trial, name, await withoutDoubtful(target, binding), action);
    for (const finding of findings) {
      const lead = `The check ${name} fails${action === "warn" ? "" : ", and is waived"}.`;
      notes.set(finding.part.index, [
        ...(notes.get(finding.part.index) ?? []),
        { check: name, message: `${lead} ${await describe(finding)}` },
      ]);
    }
  }
  return { kind: "passed", notes };
}

/** A check that cannot be run has failed. */
async function failuresOf(trial: Trial, check: Check, namesRows: boolean): Promise<Failure[]> {
  const failures = await resultOrError(async () => {
    if (check.unique) return checkUnique(trial, check.unique);
    if (check.rows) return checkRowLimits(trial, check.rows);
    if (check.columns) return checkColumns(trial, check.columns);
    if (check.query) return checkQuery(trial, check.query, namesRows);
    const found: Failure[] = [];
    for (const reference of referencesOf(check)) found.push(...(await checkReference(trial, reference)));
    return found;
  });
  return failures instanceof AlluviumError ? [{ message: failures.message }] : failures;
}

async function findingsOf(failures: readonly Failure[], parts: readonly Part[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const failure of failures) {
    const { found } = failure.rows ?? {};
    const counts = await found?.countBy(sourceColumns(found.engine).file);
    const isAtFault = ({ index }: Part): boolean => counts?.has(index) ?? index === (failure.file ?? index);
    findings.push(...parts.filter(isAtFault).map((part) => ({ part, failure, count: counts?.get(part.index) })));
  }
  return findings;
}

/** A file that only repeats the rows of another that fails is judged again without that one. The first never does. */
async function withoutDoubtful({ settings }: Target, findings: readonly Finding[]): Promise<readonly Finding[]> {
  const { found } = findings[0]?.failure.rows ?? {};
  if (settings.atomic || !found?.names.includes(firstHolderColumn(found))) return findings;
  const [file, holder] = [sourceColumns(found.engine).file, column(firstHolderColumn(found))];
  const isAtFault = inList(
    holder,
    findings.map(({ part }) => literal(part.index)),
  );
  const certain = await found
    .where(or(isNull(holder), compare("=", holder, column(file)), not(isAtFault)))
    .countBy(file);
  return findings.filter(({ part }) => certain.has(part.index));
}

async function verdictOn(trial: Trial, check: string, findings: readonly Finding[], action: Action): Promise<Verdict> {
  const { target } = trial;
  const own = findings.filter(({ failure }) => failure === findings[0]?.failure);
  const { rows } = (own[0] as Finding).failure;
  const excessive = action === "quarantine" && rows ? own.filter((finding) => isPastShare(trial, finding)) : [];
  if (action === "quarantine" && rows && excessive.length === 0) {
    const files = own.map(({ part }) => literal(part.index));
    const found = rows.found.where(inList(column(sourceColumns(rows.found.engine).file), files));
    return { kind: "set aside", check, problem: rows.problem, rows: found };
  }
  const limit =
    excessive.length > 0 &&
    `With those, its bad rows are past the maxBadRowShare of ${badRowShareOf(target.settings)}.`;
  const errors = new Map<number, CheckError>();
  for (const finding of excessive.length > 0 ? excessive : findings) {
    if (errors.has(finding.part.index)) continue;
    const sentences = [`The check ${check} failed.`, await describe(finding), limit, remedyFor(trial, check, finding)];
    errors.set(finding.part.index, new CheckError(check, sentences.filter(Boolean).join(" "), finding.failure.awaits));
  }
  return { kind: "rejected", errors };
}

/** By default there is a limit only where the rows that stay take the place of all others. */
function isPastShare({ target: { settings } }: Trial, { part, count = 0 }: Finding): boolean {
  const replacesAll = ["table", "partitions"].includes(settings.semantics.replaces);
  if (part.rowCount === undefined || isComputed(settings) || !(replacesAll || settings.maxBadRowShare !== undefined))
    return false;
  return count + (part.badRowCount ?? 0) > part.rowCount * badRowShareOf(settings);
}

async function describe({ part, failure: { rows, message }, count = 0 }: Finding): Promise<string> {
  if (!rows) return message as string;
  const own = rows.found.where(compare("=", column(sourceColumns(rows.found.engine).file), literal(part.index)));
  const each = count === 1 ? "In" : "In each of";
  const sentence = `${each} ${counted(count, "row")}, ${rows.problem}: ${await examplesOf(own, rows.shown)}.`;
  return message ? `${sentence} ${message}` : sentence;
}

function remedyFor(
  { target: { settings, lake }, incoming }: Trial,
  check: string,
  { part: { key }, failure: { awaits } }: Finding,
): string {
  if (incoming.takesBack && !incoming.rows) return "";
  if (isComputed(settings))
    return "The table keeps its last good version until its sources are corrected, or the check is changed.";
  if (!settings.storesSettings || !lake?.table || key === undefined) return "";
  // Without the key, the command would let every rejected file pass.
  const command = ["alluvium", "files", lake.table, "--retry", "--waive", check, "--key", key].map(shellWord).join(" ");
  const waiver = `To let it pass, run "${command}".`;
  return awaits
    ? `It is tried again when ${Object.keys(awaits).join(" or ")} changes. ${waiver}`
    : `Land a corrected file. ${waiver}`;
}

function shellWord(word: string): string {
  return /^[\w./=:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
