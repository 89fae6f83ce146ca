import { AlluviumError } from "../../../errors.ts";
import { keysUnder } from "../../../storage/list-all.ts";
import { readFiles } from "../../data/read-files.ts";
import { localPathsOf, type Workspace, workspace } from "../../data/workspace.ts";
import { writeDataFiles } from "../../data/write-files.ts";
import { Engine } from "../../engine/engine.ts";
import { positionColumns } from "../../engine/parquet/scan-files.ts";
import { childrenOf, columnsOf, type Expression, isDeterministic } from "../../expression/ast.ts";
import { bindParams, type ParamsOption } from "../../expression/params.ts";
import { parseExpression } from "../../expression/parse.ts";
import type { DeltaLog } from "../../log/delta-log.ts";
import { commitsBack } from "../../log/restores.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { OWN_FOLDER, type Tag } from "../../log/tags.ts";
import { type Action, removeOf } from "../../protocol/actions.ts";
import { type Change, READS_EVERYTHING } from "../../transaction/change.ts";
import { transact } from "../../transaction/transact.ts";
import type { OperationOptions } from "../operate.ts";
import { findHolders, isInRemovedFiles, matcherOf, type RowMatcher, sortTags } from "./find.ts";
import { barrier, purge } from "./purge.ts";

/** Present from an erase's first change to its last, so that one which was killed is finished though it finds no row. */
export const UNFINISHED = `${OWN_FOLDER}/erasing`;

export interface EraseOptions
  extends Pick<OperationOptions, "engine" | "writer" | "signal" | "onProgress">,
    ParamsOption {
  /** A Spark SQL condition. It is stored nowhere. */
  readonly where: string;
  /** Only says what would be done. @default false */
  readonly dryRun?: boolean;
  /** Deletes the tags of versions that hold the rows, and goes on even if no row is found. @default false */
  readonly force?: boolean;
}

/** What an erase did to one table, or would do. */
export interface TableErasure {
  /** Those that deletion vectors hid are counted too. */
  readonly rows: number;
  readonly rewrittenFiles: number;
  /** Every version below this is unreadable, except those of `keptTags`. Null if nothing was found. */
  readonly firstReadableVersion: number | null;
  readonly keptTags: readonly string[];
  readonly brokenTags: readonly string[];
}

export function erasingCondition(where: string): Expression {
  const predicate = parseExpression(where);
  if (columnsOf(predicate).length > 0 && isDeterministic(predicate)) return predicate;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    "The condition must pick rows by their values, as in email = 'a@example.com'.",
  );
}

/** Erases rows from a table that has no side tables. */
export async function erase(log: DeltaLog, options: EraseOptions): Promise<TableErasure> {
  const predicate = erasingCondition(bindParams(options.where, options.params));
  const sideFiles = (await keysUnder(log.store, `${OWN_FOLDER}/`)).filter((key) => key.includes("/_delta_log/"));
  if (sideFiles.length > 0)
    throw new AlluviumError(
      "UNSUPPORTED",
      `The side tables under ${OWN_FOLDER}/ may hold the rows too. Use "alluvium erase" with the table's name.`,
    );
  await using engine = await Engine.open(options, localPathsOf(log.store));
  const erasure = await Erasure.survey(workspace(engine, log.store, options.writer), log, matcherOf(predicate));
  if (!options.force && !(await erasure.findsAnything(predicate))) return erasure.nothingFound();
  if (options.dryRun) return erasure.expected;
  checkTags(erasure.expected.brokenTags, options.force);
  await log.store.put(UNFINISHED, new Uint8Array());
  await erasure.rewrite();
  const done = await erasure.purge();
  await log.store.delete([UNFINISHED]);
  return done;
}

export function checkTags(broken: readonly string[], force = false): void {
  if (broken.length === 0 || force) return;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `Erasing would break the ${broken.length > 1 ? "tags" : "tag"} ${broken.join(", ")}, so nothing was erased. Force it to delete ${broken.length > 1 ? "them" : "that tag"} too.`,
  );
}

/** The steps of erasing rows from one table. With no matcher, the table has lost them already, and only its past goes. */
export class Erasure {
  private constructor(
    private readonly work: Workspace,
    private readonly log: DeltaLog,
    private readonly matcher: RowMatcher | undefined,
    private readonly kept: readonly Tag[],
    readonly expected: TableErasure,
  ) {}

  static async survey(work: Workspace, log: DeltaLog, matcher: RowMatcher | undefined): Promise<Erasure> {
    const snapshot = await log.snapshot();
    const holders = matcher && (await findHolders(work, snapshot, matcher));
    const { kept, broken } = await sortTags(work, log, matcher);
    return new Erasure(work, log, matcher, kept, {
      rows: holders?.rows ?? 0,
      rewrittenFiles: holders?.counts.size ?? 0,
      firstReadableVersion: snapshot.version + 2,
      keptTags: kept.map(({ name }) => name),
      brokenTags: broken.map(({ name }) => name),
    });
  }

  /** A mistyped condition must not cost the table its past. */
  async findsAnything(predicate: Expression): Promise<boolean> {
    const { work, log, matcher, expected } = this;
    if (expected.rows > 0 || expected.brokenTags.length > 0 || (await log.store.head(UNFINISHED))) return true;
    const snapshot = await log.snapshot();
    if (matcher && (await isInRemovedFiles(work, snapshot, matcher))) return true;
    const words = textsIn(predicate);
    for await (const commit of words.length > 0 ? commitsBack(log, snapshot) : [])
      if (words.some((word) => commit.mentions(word))) return true;
    return false;
  }

  nothingFound(): TableErasure {
    return { ...this.expected, firstReadableVersion: null };
  }

  /** Commits the table without the rows. No change file tells of it, since that would hold them. */
  async rewrite(): Promise<void> {
    const { work, log, matcher } = this;
    await transact(log, { signal: work.engine.signal }, async (latest) => {
      const snapshot = latest ?? log.notFound();
      return matcher ? planRewrite(work, snapshot, matcher) : barrier(snapshot);
    });
  }

  async purge(): Promise<TableErasure> {
    const { work, log, matcher } = this;
    const version = await purge(log, this.kept, { signal: work.engine.signal });
    const left = matcher ? (await findHolders(work, await log.snapshot(), matcher)).rows : 0;
    if (left > 0)
      throw new AlluviumError(
        "CONCURRENT_APPEND",
        `Another writer added ${left} matching rows during the erase. Run it again.`,
        { retryable: true },
      );
    return { ...this.expected, firstReadableVersion: version };
  }
}

function textsIn(expression: Expression): string[] {
  if (expression.kind !== "literal") return childrenOf(expression).flatMap(textsIn);
  return expression.type === "string" && expression.text ? [expression.text] : [];
}

async function planRewrite(work: Workspace, snapshot: Snapshot, matcher: RowMatcher): Promise<Change> {
  const { definition } = snapshot;
  const { files, positions, counts } = await findHolders(work, snapshot, matcher);
  const ids = [...counts.keys()];
  const actions: Action[] = files.filter((_, id) => counts.has(id)).map((file) => ({ remove: removeOf(file, true) }));
  for await (const part of ids.length > 0 ? readFiles(work, definition, files, { ids, rowTracking: true }) : []) {
    const rest = part.joinUsing(positions, positionColumns(work.engine), "anti");
    for (const add of await writeDataFiles(work, definition, rest)) actions.push({ add });
  }
  // Made last, so that its time is after the removals, which no checkpoint then keeps.
  return { ...barrier(snapshot), actions, read: { files, covers: READS_EVERYTHING } };
}
