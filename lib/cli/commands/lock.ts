import type { Command } from "commander";
import type { ClaimState, LockReport } from "../../delta/log/index.ts";
import { AlluviumError } from "../../errors.ts";
import { printJson, printTable } from "../output.ts";
import { connectionOf, locationOf, type TableOptions, tableCommand, withExamples } from "../table-options.ts";

interface LockOptions extends TableOptions {
  readonly finish?: boolean;
  readonly clear?: boolean;
}

export function register(program: Command): void {
  withExamples(
    tableCommand(program, "lock", "compare a table's DynamoDB lock with its log, and repair the lock"),
    "lock s3://lake/orders --lock-table delta_log",
    "lock s3://lake/orders --lock-table delta_log --clear",
  )
    .option("--finish", "publish the commits that dead writers left claimed")
    .option("--clear", "delete the claims of an earlier table at this location")
    .action(run);
}

async function run(location: string, options: LockOptions): Promise<void> {
  const { openLog } = await import("../../delta/open-log.ts");
  const { clearOrphanedClaims, finishUnfinishedClaims, inspectLock } = await import("../../delta/log/index.ts");
  const log = await openLog(locationOf(location, options), connectionOf(options));
  if (!log.options.lock) throw new AlluviumError("INVALID_ARGUMENT", "No lock table is named. Add --lock-table NAME.");

  const cleared = options.clear ? await clearOrphanedClaims(log) : undefined;
  if (cleared === 0) {
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `The lock of ${log.store.location} agrees with its log, so nothing was cleared. Use --finish for a stuck claim.`,
    );
  }
  const finished = options.finish ? await finishUnfinishedClaims(log) : undefined;
  const report = await inspectLock(log);
  if (report.version < 0 && !cleared && report.locks.every(({ claims }) => claims.length === 0)) log.notFound();

  const locks = report.locks.map(({ lock, claims }) => {
    const count = (wanted: ClaimState): number => claims.filter(({ state }) => state === wanted).length;
    const counts = { complete: count("complete"), unfinished: count("unfinished"), orphaned: count("orphaned") };
    return { tablePath: lock.tablePath, newest: claims[0]?.version ?? null, ...counts };
  });
  const problems = problemsOf(report);
  if (problems.length > 0) process.exitCode = 1;
  if (options.json) return printJson({ version: report.version, locks, cleared, finished, problems });
  if (cleared !== undefined) console.log(`Claims cleared: ${cleared}.`);
  if (finished !== undefined) console.log(`Claims finished: ${finished}.`);
  console.log(report.version < 0 ? "There is no log." : `The log is at version ${report.version}.`);
  printTable(locks);
  console.log(problems.join("\n") || "The lock agrees with the log.");
}

function problemsOf({ locks }: LockReport): string[] {
  const claims = locks.flatMap((each) => each.claims);
  const orphaned = claims.find(({ state }) => state === "orphaned");
  const unfinished = claims.find(({ state }) => state === "unfinished");
  const other = locks[1]?.claims.some(({ state }) => state !== "orphaned") && locks[1].lock.tablePath;
  return [
    orphaned &&
      `The lock has version ${orphaned.version} and the log does not. If the table was deleted or recreated, ` +
        "add --clear. Otherwise restore the missing commits from a backup.",
    unfinished && `Version ${unfinished.version} is claimed and not finished. Add --finish, which is safe at any time.`,
    other && `Writers lock this table as ${other}. Give every writer the lock scheme ${other.split(":")[0]}.`,
  ].filter((problem) => typeof problem === "string");
}
