import { AlluviumError, type ErrorCode } from "../../errors.ts";
import type { Commit } from "../log/commit.ts";
import { type Action, membersOf } from "../protocol/actions.ts";
import { physicalIdentity } from "../protocol/paths.ts";
import { ROW_TRACKING_DOMAIN, type TableDefinition } from "../protocol/table-definition.ts";
import type { Change } from "./change.ts";

export type IsolationLevel = "Serializable" | "WriteSerializable" | "SnapshotIsolation";

/** Spark's names for each conflict, which users know and search for. */
const SPARK_NAMES = {
  PROTOCOL_CHANGED: "ProtocolChangedException",
  METADATA_CHANGED: "MetadataChangedException",
  CONCURRENT_APPEND: "ConcurrentAppendException",
  CONCURRENT_DELETE_READ: "ConcurrentDeleteReadException",
  CONCURRENT_DELETE_DELETE: "ConcurrentDeleteDeleteException",
  CONCURRENT_TRANSACTION: "ConcurrentTransactionException",
} satisfies Partial<Record<ErrorCode, string>>;

export function isConflict(code: ErrorCode): boolean {
  return code in SPARK_NAMES;
}

/** Only a pure rearrangement may ignore rows added beside it. */
export function isolationOf(change: Change, before: TableDefinition | undefined): IsolationLevel {
  if (!before) return "Serializable";
  const files = change.actions.flatMap(({ add, remove }) => add ?? remove ?? []);
  const rearranges =
    files.length > 0 && files.every((file) => !file.dataChange) && (change.definition ?? before) === before;
  return rearranges ? "SnapshotIsolation" : before.property("isolationLevel");
}

export interface Attempt {
  readonly change: Change;
  /** All that it would commit. */
  readonly actions: readonly Action[];
  readonly isolation: IsolationLevel;
}

/** Why an attempt cannot simply follow the commits that beat it, by the rules of Spark's ConflictChecker. */
export function findConflict(attempt: Attempt, winners: readonly Commit[]): AlluviumError | undefined {
  const { change, actions, isolation } = attempt;
  const read = new Set(change.read?.files.map((file) => physicalIdentity(file.path)));
  const removed = new Set(membersOf(actions, "remove").map((file) => physicalIdentity(file.path)));
  const applications = new Set(membersOf(actions, "txn").map((txn) => txn.appId));
  const domains = new Set(membersOf(actions, "domainMetadata").map(({ domain }) => domain));
  // Row ids are assigned afresh on every attempt.
  domains.delete(ROW_TRACKING_DOMAIN);
  const redefines = actions.some((action) => action.metaData);

  for (const winner of winners) {
    const theirs = winner.actions({ skipFiles: !change.read && !change.isChecked && removed.size === 0 });
    const conflict = (code: keyof typeof SPARK_NAMES, what: string): AlluviumError =>
      new AlluviumError(code, `${SPARK_NAMES[code]}: version ${winner.version} ${what}. Run the operation again.`, {
        retryable: true,
      });
    if (theirs.some((action) => action.protocol))
      return conflict("PROTOCOL_CHANGED", "created the table or changed its protocol");
    if (theirs.some((action) => action.metaData))
      return conflict("METADATA_CHANGED", "changed the table's schema or properties");

    if (change.isChecked && theirs.some(({ add, remove }) => (add ?? remove)?.dataChange))
      return conflict("CONCURRENT_APPEND", "changed rows of the table that this operation has checked");

    if (change.restsOnHistory && winner.info?.operation === "RESTORE")
      return conflict("CONCURRENT_APPEND", "restored the table");

    // A new constraint or type must hold for blindly appended rows too.
    const exempt = isolation === "WriteSerializable" && !redefines && membersOf(theirs, "commitInfo")[0]?.isBlindAppend;
    const adds = isolation === "SnapshotIsolation" || exempt ? [] : membersOf(theirs, "add");
    const added = adds.find((file) => file.dataChange && change.read?.covers(file));
    if (added) return conflict("CONCURRENT_APPEND", `added ${added.path}, which this operation would have read`);

    const gone = membersOf(theirs, "remove").map((file) => physicalIdentity(file.path));
    const goneRead = gone.find((path) => read.has(path));
    if (goneRead) return conflict("CONCURRENT_DELETE_READ", `removed ${goneRead}, which this operation read`);
    const goneTwice = gone.find((path) => removed.has(path));
    if (goneTwice) return conflict("CONCURRENT_DELETE_DELETE", `removed ${goneTwice}, which this operation removes`);

    const shared =
      membersOf(theirs, "txn").find(({ appId }) => applications.has(appId))?.appId ??
      membersOf(theirs, "domainMetadata").find(({ domain }) => domains.has(domain))?.domain;
    if (shared !== undefined) return conflict("CONCURRENT_TRANSACTION", `also wrote for ${shared}`);
  }
  return undefined;
}
