import { gather } from "../data/read-files.ts";
import type { Workspace } from "../data/workspace.ts";
import { bindParams, type ParamsOption } from "../expression/params.ts";
import { parseStatement } from "../expression/statement.ts";
import { type HistoryEntry, history } from "../log/history.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { snapshotAsOf } from "../log/time-travel.ts";
import { planAlter } from "../operations/alter/alter.ts";
import { clone } from "../operations/clone.ts";
import { planCompact } from "../operations/compact.ts";
import { create } from "../operations/create.ts";
import { planDelete } from "../operations/delete.ts";
import { detail, shownProperties, type TableDetail } from "../operations/detail.ts";
import { dropFeature } from "../operations/drop-feature.ts";
import { generateManifests } from "../operations/generate.ts";
import { planMerge } from "../operations/merge/merge.ts";
import { type OperationOptions, operate } from "../operations/operate.ts";
import { repair } from "../operations/repair.ts";
import { restore } from "../operations/restore.ts";
import { planUpdate, unqualified } from "../operations/update.ts";
import { vacuum } from "../operations/vacuum.ts";
import type { Change } from "../transaction/change.ts";
import { type CommitResult, resultOf } from "../transaction/transact.ts";
import { insert } from "./insert.ts";
import { aliasOf, planSource, type TableResolver } from "./source.ts";

export type StatementResult =
  /** `files` is what a VACUUM deleted or an FSCK took out, or would. */
  | ({ readonly kind: "commit"; readonly files?: readonly string[] } & CommitResult)
  | { readonly kind: "history"; readonly history: readonly HistoryEntry[] }
  | { readonly kind: "detail"; readonly detail: TableDetail }
  | { readonly kind: "properties"; readonly properties: Readonly<Record<string, string>> };

export interface StatementOptions extends OperationOptions, ParamsOption {
  /** Lets VACUUM retain less than the table's retention. @default false */
  readonly force?: boolean;
}

export async function execute(
  text: string,
  resolve: TableResolver,
  options: StatementOptions,
): Promise<StatementResult> {
  const statement = parseStatement(bindParams(text, options.params));
  const log = await resolve(statement.table);
  const done = (result: CommitResult): StatementResult => ({ kind: "commit", ...resultOf(result) });
  const change = async (plan: (work: Workspace, snapshot: Snapshot) => Promise<Change>): Promise<StatementResult> =>
    done(await operate(log, options, (work, snapshot) => plan(work, snapshot ?? log.notFound())));

  switch (statement.kind) {
    case "history":
      return { kind: "history", history: await history(log, statement) };
    case "detail":
      return { kind: "detail", detail: await detail(log, await log.snapshot()) };
    case "properties":
      return { kind: "properties", properties: shownProperties(await log.snapshot(), statement.key) };
    case "repair": {
      const repaired = await repair(log, { ...options, dryRun: statement.dryRun });
      return { kind: "commit", ...resultOf(repaired), files: repaired.files };
    }
    case "generate": {
      const { version, ...metrics } = await generateManifests(log);
      return done({ version, committed: false, metrics });
    }
    case "dropFeature":
      return done(await dropFeature(log, statement.feature, options));
    case "create": {
      const source = statement.source && (await planSource(statement.source, resolve));
      return done(await create(log, { ...statement, description: statement.comment }, options, source));
    }
    case "clone": {
      const [source, { shallow, ifExists }] = [await resolve(statement.source), statement];
      const snapshot = await snapshotAsOf(source, statement.asOf ?? {});
      return done(await clone(source, snapshot, log, { ...options, shallow, ifExists }));
    }
    case "insert":
      return done(await insert(log, statement, resolve, options));
    case "merge": {
      const request = { ...statement, targetAlias: aliasOf(statement), sourceAlias: aliasOf(statement.source) };
      const merged = await operate(
        log,
        options,
        async (work, snapshot, open) => {
          const { definition } = snapshot ?? log.notFound();
          return planMerge(work, snapshot, definition, { rows: await gather((await open()).parts()) }, request);
        },
        await planSource(statement.source, resolve),
      );
      return done(merged);
    }
    case "update":
      return change((work, snapshot) => planUpdate(work, snapshot, { ...statement, alias: aliasOf(statement) }));
    case "delete":
      return change((work, snapshot) => {
        const scope = { schema: snapshot.definition.schema, alias: aliasOf(statement) };
        const { where } = statement;
        return planDelete(work, snapshot, where && { ...where, expression: unqualified(where.expression, scope) });
      });
    case "truncate":
      return change(async (work, snapshot) => ({
        ...(await planDelete(work, snapshot, undefined)),
        operation: "TRUNCATE",
        parameters: {},
      }));
    case "alter":
      return change((work, snapshot) => planAlter(work, snapshot, statement.alteration));
    case "optimize":
      return change((work, snapshot) => planCompact(work, snapshot, statement));
    case "purge":
      return change((work, snapshot) => planCompact(work, snapshot, { where: statement.where, purge: true }));
    case "restore":
      return done(await restore(log, statement.to, options));
    case "vacuum": {
      const retain = statement.retainHours === undefined ? undefined : `${statement.retainHours} hours`;
      const vacuumed = await vacuum(log, { ...options, retain, dryRun: statement.dryRun });
      return { kind: "commit", ...resultOf(vacuumed), files: vacuumed.files };
    }
  }
}
