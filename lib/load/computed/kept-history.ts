/** A history's past states cannot be computed again, since its source has only the present. So it is changed in place. */

import { createHash } from "node:crypto";
import { withExactly } from "../../delta/engine/convert/exactly.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, literal } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { commitsBack, type Restore, restoreIn } from "../../delta/log/restores.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import { planRestore } from "../../delta/operations/restore.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { deleteColumn } from "../engine/source-columns.ts";
import { setting } from "../modes/change-events.ts";
import type { Target } from "../modes/mode.ts";
import { fieldFor, nameKey } from "../schema/names.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { HISTORY_OF } from "../steps/former-settings.ts";
import { commitKindOf, takesBack } from "../table/commit-kind.ts";
import { VALIDITY } from "../table/definition.ts";
import { ALIASES, equalOn, eventColumns, quoted, rowsForKeys } from "../table/lookup.ts";
import { rewriteTable } from "../table/rewrite-table.ts";
import { progressIn, progressTo, type Source } from "./progress.ts";
import { allRows } from "./source-rows.ts";

export function historyProperties(settings: LoadSettings, [source]: readonly Source[]): Record<string, string> {
  const { from, history, keys = [], sequenceBy = "" } = settings;
  if (!from || !history) return {};
  const identity = [source?.snapshot.metadata.id, keys.map(nameKey).sort(), nameKey(sequenceBy)];
  return { [HISTORY_OF]: createHash("sha256").update(JSON.stringify(identity)).digest("hex") };
}

/** Whether the table is the history that the settings ask for. One of the first release is known by its columns. */
export function continuesHistory(
  { definition }: Snapshot,
  settings: LoadSettings,
  sources: readonly Source[],
): boolean {
  const wanted = historyProperties(settings, sources)[HISTORY_OF];
  const needed = [...(settings.keys ?? []), settings.sequenceBy ?? "", VALIDITY.from];
  return (
    wanted !== undefined &&
    (definition.configuration[HISTORY_OF] ?? wanted) === wanted &&
    sources.every(({ reflected }) => reflected !== undefined) &&
    needed.every((name) => fieldFor(definition.schema, name))
  );
}

export function isKeptHistory({ definition }: Snapshot): boolean {
  return HISTORY_OF in definition.configuration && fieldFor(definition.schema, VALIDITY.from) !== undefined;
}

/** Rewrites the stored rows into the partitions that the settings ask for. */
export function repartition({ work, log, settings }: Target, snapshot: Snapshot): Promise<Change | undefined> {
  const old = snapshot.definition;
  const partitionBy = settings.partitionBy?.map((name) => fieldFor(old.schema, name)?.name ?? name);
  return rewriteTable(work, log, snapshot, { definition: redefine(old, { partitionBy }) });
}

/**
 * Follows the first new restore of the source, by going back to the last version that reflects no more than was restored.
 * That version lacks the property `recipe`, so that the source's present rows are taken next.
 */
export async function rewindHistory(
  log: DeltaLog,
  snapshot: Snapshot,
  source: Source,
  recipe: string,
): Promise<Change | undefined> {
  let restore: Restore | undefined;
  for await (const commit of commitsBack(source.log, source.snapshot, source.reflected))
    restore = (await restoreIn(source.log, commit)) ?? restore;
  if (!restore) return undefined;
  const back = await restoreBefore(log, snapshot, source.name, restore.to);
  const { [recipe]: _, ...configuration } = (back.definition ?? snapshot.definition).configuration;
  const definition = redefine(back.definition ?? snapshot.definition, { configuration });
  return { ...back, definition, actions: [progressTo(source.name, restore.at), ...back.actions] };
}

/** A table that has no such version left stays as it is. */
async function restoreBefore(log: DeltaLog, snapshot: Snapshot, source: string, reflected: number): Promise<Change> {
  const unchanged = { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [] };
  for await (const commit of commitsBack(log, snapshot)) {
    if ((progressIn(commit).get(source) ?? Infinity) <= reflected)
      return planRestore(log, snapshot, { version: commit.version }).catch((error: unknown) =>
        hasCode(error, "VERSION_UNREADABLE") ? unchanged : Promise.reject(error),
      );
  }
  return unchanged;
}

/** The keys and sequences of the rows that the source's new commits have taken back. Undefined if there are none. */
export async function retractedStates(
  target: Target,
  snapshot: Snapshot,
  source: Source,
): Promise<Relation | undefined> {
  const { settings } = target;
  const statesAt = async (version: number): Promise<Relation> => {
    const rows = await allRows(target, snapshot, [{ ...source, snapshot: await source.log.snapshot(version) }]);
    const { fields } = rows.pick(eventColumns(rows, settings).identity).schema;
    const stored = fields.map(
      (each) =>
        [{ ...each, type: fieldFor(snapshot.definition.schema, each.name)?.type ?? each.type }, each.name] as const,
    );
    return withExactly(rows.pick(fields.map(({ name }) => name)), stored);
  };
  const gone: Relation[] = [];
  try {
    for await (const commit of commitsBack(source.log, source.snapshot, source.reflected)) {
      if (!takesBack(commitKindOf(commit))) continue;
      const { version } = commit;
      const [before, after] = [await statesAt(version - 1), await statesAt(version)];
      gone.push(before.joinUsing(after, before.names, "anti"));
    }
  } catch (error) {
    if (error instanceof AlluviumError && !error.retryable) return undefined;
    throw error;
  }
  const all = gone.length > 0 && Relation.union(gone).distinct();
  return all ? all.joinUsing(await statesAt(source.snapshot.version), all.names, "anti").store() : undefined;
}

/** Undefined if the history has none of them. A state that one of them had ended lasts as long as that did. */
export async function withoutStates(
  { work, settings }: Target,
  snapshot: Snapshot,
  states: Relation,
): Promise<Change | undefined> {
  const { keys, sequence = "" } = eventColumns(states, settings);
  const like = states.with([{ name: VALIDITY.to, expression: column(sequence) }]);
  const stored = await rowsForKeys(work, snapshot, like, { by: keys, others: [sequence, VALIDITY.to] });
  const gone = await stored.joinUsing(states, states.names, "semi").store();
  if ((await gone.count()) === 0) return undefined;

  const later = work.engine.hidden("later");
  const ends = gone.rename((name) => (name === sequence ? VALIDITY.to : name === VALIDITY.to ? later : name));
  const by = [...keys, VALIDITY.to];
  let reopened = stored.joinUsing(gone, states.names, "anti").joinUsing(ends, by, "semi");
  // Each round passes over one more of the states that go.
  for (let left = await gone.count(); left > 0 && (await reopened.joinUsing(ends, by, "semi").count()) > 0; left--) {
    const passed = reopened.joinUsing(ends, by).with([{ name: VALIDITY.to, expression: column(later) }]);
    reopened = await Relation.union([reopened.joinUsing(ends, by, "anti"), passed.without(later)]).store();
  }
  const mark = deleteColumn(work.engine);
  const rows = Relation.union([gone.with([{ name: mark, expression: literal(true) }]), reopened]);
  const clauses: Clause[] = [
    { when: "matched", action: "delete", condition: sqlOf(`source.${quoted(mark)}`) },
    setting([VALIDITY.to], "true"),
  ];
  const request = { ...ALIASES, on: sqlOf(equalOn(states.names)), clauses };
  return planMerge(work, snapshot, snapshot.definition, { rows }, request);
}
