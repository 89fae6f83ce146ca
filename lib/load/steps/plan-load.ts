import { mapConcurrently } from "../../concurrently.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { totalSize } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { modeOf } from "../modes/index.ts";
import type { Applied, Mode, Target } from "../modes/mode.ts";
import type { FileOutcome } from "../report/outcome.ts";
import { isEngineRefusal, isRejection, resultOrError } from "../report/rejection.ts";
import { checksEachFileAlone, hasChecks } from "../settings/checks.ts";
import { quarantineWrites, readsFilesAgain } from "../side-tables/quarantine.ts";
import { declaredTypes, withColumnsOf } from "../table/definition.ts";
import { eventColumns, keyBounds } from "../table/lookup.ts";
import { needsRetype } from "../table/retype.ts";
import { expandTruncates } from "../table/truncates.ts";
import { BLANK_REFUSAL, isBlank } from "../unpack/blank.ts";
import { incomingRowsOf, LoadChecks, type Setback, withLists } from "./check-load.ts";
import type { Plan } from "./commit-load.ts";
import { checkedChange, kindOfLoad } from "./commit-load.ts";
import { countOutcomes } from "./count-outcomes.ts";
import type { LandedFile } from "./open-file.ts";
import { acceptedOf, type Batch, BatchReader, type Checking, emptiedPartitions, eventsOf } from "./read-batch.ts";
import { screenOf } from "./screen-rows.ts";
import { noRows } from "./shape-rows.ts";

export interface Planning extends Target {
  readonly files: readonly LandedFile[];
  /** A merge whose keys may be in more of the table than this is not planned. */
  readonly maxMergeBytes?: number;
}

/** Plans one batch, as often as conflicts ask for it. This is where it is decided what follows a failed attempt. */
export async function loadPlanner(planning: Planning): Promise<(snapshot: Snapshot | undefined) => Promise<Plan>> {
  const { files, settings } = planning;
  const mode = await modeOf(settings);
  const reader = new BatchReader(planning, files, mode);
  let checking: Checking = settings.rereadings ? "each" : "bulk";
  const isAlone =
    !settings.atomic && checksEachFileAlone(settings, settings.semantics.replaces === "nothing", planning.lake?.table);
  let limit = isAlone ? 1 : files.length;

  /** A file that empties the table has a commit to itself, so the batch ends before it or with it. */
  const read = async (table: TableDefinition | undefined): Promise<Batch> => {
    const batch = await reader.read(table, checking, limit);
    const at = settings.atomic ? -1 : (await saysNoRows(planning, batch)).indexOf(true);
    if (at < 0) return batch;
    const taken = acceptedOf(batch.results.slice(0, at)).length;
    if (taken > 0) return reader.read(table, checking, taken);
    return { results: batch.results.slice(0, Math.max(at, 1)), groups: [] };
  };

  return async (snapshot) => {
    const kept = settings.schemaMode === "overwrite" ? undefined : snapshot;
    const wanted = kept && declaredTypes(kept.definition, settings);
    if (wanted && needsRetype(kept, wanted)) return { next: "retype", wanted };
    reader.screen = await screenOf(planning, snapshot);
    // What the checks found holds only for the version that they saw.
    reader.files = files;
    reader.rejected = new Map();
    for (;;) {
      const isExpected = checking === "bulk" ? isEngineRefusal : isRejection;
      const batch = await resultOrError(() => read(kept?.definition), isExpected);
      const plan =
        batch instanceof AlluviumError
          ? batch
          : await resultOrError(
              () =>
                applyBatch({ ...planning, files: reader.files, erased: reader.screen?.erased }, mode, snapshot, batch),
              isExpected,
            );
      const failed = plan instanceof AlluviumError;
      if (!failed && plan.next === "set aside") {
        reader.files = withLists(files, plan.lists);
        continue;
      }
      if (!failed && plan.next === "reject") {
        // The others' rows may have been set aside for repeating its own.
        reader.files = files;
        reader.rejected = new Map([...reader.rejected, ...plan.rejected]);
        continue;
      }
      // Only a file that has passed every check may change the table's types.
      if (!failed && (plan.next !== "retype" || checking === "each")) return plan;
      if (checking === "bulk") {
        checking = "each";
        continue;
      }
      if (batch instanceof AlluviumError) throw batch;
      // Every file is sound by itself, so the fault lies between one of them and the table's rows. Halving finds it.
      const accepted = acceptedOf(batch.results);
      limit = Math.ceil(accepted.length / 2);
      if (accepted.length > 1 && !settings.atomic) continue;
      const rejected = { state: "rejected", error: plan as AlluviumError } as const;
      const results = batch.results.map((result) => (result === (accepted[0] ?? result) ? rejected : result));
      return { next: "commit", kind: "load", outcomes: await countOutcomes(files, { results, groups: [] }) };
    }
  };
}

/** For each file, whether it says that the whole table has no rows. A blank one says nothing. */
function saysNoRows({ files, settings }: Planning, { results }: Batch): Promise<boolean[]> {
  const replacesTable = settings.semantics.replaces === "table";
  return mapConcurrently(
    results,
    1,
    async ({ state }, at) => replacesTable && state === "empty" && !(await isBlank((files[at] as LandedFile).path)),
  );
}

/** For a large load whose files say that the whole table has no rows. */
export async function planEmptying(target: Target, snapshot: Snapshot, takenAt: number | undefined): Promise<Change> {
  const { definition } = snapshot;
  const mode = await modeOf(target.settings);
  const groups = mode.mergeOf ? [noRows(target.work.engine, definition, target.settings)] : [];
  return (await mode.apply({ ...target, snapshot, definition, groups, fileCount: 0, takenAt })).change;
}

async function applyBatch(
  planning: Planning,
  mode: Mode,
  snapshot: Snapshot | undefined,
  batch: Batch,
): Promise<Plan | Setback> {
  const { work, files, settings, maxMergeBytes = Infinity } = planning;
  const { results, bad } = batch;
  const isIncomplete = results.length < files.length || results.some(({ state }) => state === "rejected");
  // A new version that has no rows still takes the old one's out.
  const taken = files.filter((_, at) => results[at] && results[at].state !== "rejected");
  const replaced = snapshot ? taken.flatMap(({ replaces = [] }) => replaces) : [];
  const hasNoRows = results.every(({ state }) => state === "empty");
  const emptiesTable = hasNoRows && (await saysNoRows(planning, batch)).includes(true);
  if (hasNoRows && !emptiesTable && mode.isWholeTable && snapshot && files.length > 0 && !settings.rereadings)
    throw new AlluviumError("BAD_VALUE", BLANK_REFUSAL);
  const shaped = batch.definition ?? (replaced.length > 0 || emptiesTable ? snapshot?.definition : undefined);
  if (settings.atomic && isIncomplete)
    return { next: "commit", kind: "load", outcomes: await countOutcomes(files, batch) };

  const replacesColumns = shaped && snapshot && settings.schemaMode === "overwrite";
  const definition = replacesColumns ? withColumnsOf(snapshot.definition, shaped, settings) : shaped;
  const checks =
    hasChecks(settings) || files.some(({ setAside }) => setAside && !settings.rereadings)
      ? new LoadChecks(planning, snapshot, definition ?? snapshot?.definition, {
          files,
          outcomes: await countOutcomes(files, batch),
          ...incomingRowsOf(batch, settings),
        })
      : undefined;
  const outcomesOf = async (applied?: Applied): Promise<FileOutcome[]> => {
    const outcomes = await countOutcomes(files, batch, applied);
    return checks?.noted(outcomes) ?? outcomes;
  };
  const early = await checks?.beforeApply();
  if (early) return early;
  if (!definition) return { next: "commit", kind: "load", outcomes: await outcomesOf() };

  const keepsRows = snapshot && !mode.replacesAllRows?.(settings);
  if (keepsRows && needsRetype(snapshot, definition.schema)) return { next: "retype", wanted: definition.schema };
  const events =
    mode.mergeOf &&
    (await expandTruncates(work, snapshot, eventsOf(batch) ?? noRows(work.engine, definition, settings), settings));
  if (events && snapshot && maxMergeBytes < Infinity && batch.definition) {
    const keys = mode.isWholeTable ? [] : eventColumns(events.rows, settings).keys;
    const bounds = await keyBounds(snapshot.definition, events.rows, keys);
    if (totalSize((await selectFiles(snapshot, bounds)).files) > maxMergeBytes) return { next: "stop" };
  }
  const [groups, truncates] = [events ? [events.rows] : batch.groups, events?.truncates];

  const accepted = acceptedOf(results).map(({ file }) => file.typed);
  const parquet =
    accepted.length === 1 && accepted[0]?.isParquet && !acceptedOf(results)[0]?.erased && !bad && !settings.replays
      ? accepted[0].path
      : undefined;
  const applied = await mode.apply({
    ...planning,
    snapshot,
    definition,
    groups,
    truncates,
    replacing: batch.replacing,
    emptied: mode.mergeOf ? undefined : await emptiedPartitions(batch),
    fileCount: accepted.length,
    lastFile: acceptedOf(results).at(-1)?.file.index,
    takenAt: taken.at(-1)?.takenAt,
    parquet,
    replacedKeys: replaced.length > 0 ? taken.map(({ key }) => key) : undefined,
  });
  const change = await checkedChange(planning, snapshot, applied.change, mode);
  const late = await checks?.afterApply(change);
  if (late) return late;
  const withdrawn = readsFilesAgain(settings) ? taken.map(({ id }) => id) : replaced;
  const setAside = quarantineWrites(work.engine, bad, files, withdrawn);
  return {
    next: "commit",
    kind: kindOfLoad(settings, replaced),
    outcomes: await outcomesOf(applied),
    change: (await checks?.changeToCommit(change)) ?? change,
    sideWrites: (applied.sideWrites ?? []).concat(setAside),
  };
}
