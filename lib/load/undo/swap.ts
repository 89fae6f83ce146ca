/** The end of a rebuild: the rows of its fold take the place of the table's, in one commit. */

import { randomUUID } from "node:crypto";
import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planAdding } from "../../delta/operations/write.ts";
import { removeOf } from "../../delta/protocol/actions.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { DataType, StructField, StructType } from "../../delta/protocol/types.ts";
import { field, sameType, struct } from "../../delta/protocol/types.ts";
import { checkAppendOnly } from "../../delta/transaction/transact.ts";
import { AlluviumError } from "../../errors.ts";
import { digestColumn, exceptAll, withDigest } from "../engine/row-counts.ts";
import type { Target } from "../modes/mode.ts";
import { cleanName, elementTypeOf, fieldFor } from "../schema/names.ts";
import { currentName } from "../schema/renamed.ts";
import { DELETION_VECTORS, protocolRequestsOf, rulesOutVectors } from "../settings/properties.ts";
import type { LoadSettings } from "../settings/settings.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import { commitLoad } from "../steps/commit-load.ts";
import { FORMER_PARTITIONS, formerSettingsOf, takeOffFormer, withoutFormer } from "../steps/former-settings.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { CONVENTIONS_PROPERTY } from "../table/conventions.ts";
import { configurationUnder, LANDING_ORDER, LINEAGE, repeatableColumns, volatileColumns } from "../table/definition.ts";
import type { Owner, SideTableName } from "../table/locations.ts";
import { LOADED_SIDE_TABLES } from "../table/locations.ts";
import { rowsOfTable } from "../table/lookup.ts";
import { MIXED_IDENTITIES } from "../table/readings.ts";
import { renamedDefinition } from "../table/rename.ts";
import type { Rewrite } from "../table/rewrite-table.ts";
import { replacingAllRows, rewriteTable } from "../table/rewrite-table.ts";
import { TRUNCATES } from "../table/truncates.ts";
import type { CommitRequest } from "./folds.ts";
import { withTarget } from "./folds.ts";

/** Of the table's properties, those that describe the rows which it is losing. */
const OF_THE_ROWS = [TRUNCATES, MIXED_IDENTITIES, FORMER_PARTITIONS, CONVENTIONS_PROPERTY];
/** Of the fold's, those that describe its own files and commits. */
const OF_THE_FILES = /^delta\.(columnMapping\.maxColumnId|rowTracking\.|inCommitTimestampEnablement)/;
const OF_THE_MAPPING = /^(delta\.columnMapping\.|parquet\.field\.)/;

export interface SwapRequest extends CommitRequest, Pick<Rewrite, "allowsMore"> {
  /** It must not change any more. */
  readonly rebuilt: Owner;
  /** Refuses to replace a table that has changed since the rebuild was planned. */
  check(snapshot: Snapshot | undefined): Promise<void>;
  /** Refuses a fold that differs from the table in more than the columns whose types change. */
  readonly keepsOtherColumns?: boolean;
}

/** Refuses, before a rebuild does its work, settings that the table could not take afterwards. */
export async function checkCanSwap(log: DeltaLog, snapshot: Snapshot, settings: LoadSettings): Promise<void> {
  const former = await formerSettingsOf(log, snapshot.definition, settings);
  const definition = withoutFormer(snapshot.definition, former, await resolveSettings(settings));
  const files = [...(await snapshot.files())].slice(0, 1);
  if (definition.property("appendOnly"))
    checkAppendOnly(
      snapshot,
      files.map((file) => ({ remove: removeOf(file, true) })),
    );
  const { partitionBy = [] } = settings;
  const spelt = (name: string): string | undefined =>
    fieldFor(renamedDefinition(definition, settings.renamed).schema, name)?.name;
  // One more column stands for those that only the files will bring.
  const added = [...partitionBy.filter((name) => !spelt(name)), randomUUID()].map((name) =>
    field(cleanName(name), "string"),
  );
  redefine(definition, {
    schema: struct([...renamedDefinition(definition, settings.renamed).schema.fields, ...added]),
    partitionBy: partitionBy.map((name) => spelt(name) ?? cleanName(name)),
    clusterBy: [],
    configuration: configurationUnder(definition, { ...settings, partitionBy }),
  });
}

/** It commits nothing if time runs out, and another call then goes on from there. */
export function swapIn(request: SwapRequest): Promise<unknown> {
  const { log, rebuilt } = request;
  return withTarget({ ...request, batch: { ...request.batch, storesSettings: true } }, async (target) => {
    const found = await log.latestForWriting();
    if (found) await takeOffFormer(target, found);
    return commitLoad({ ...request, ...target, isRebuild: true }, async (snapshot) => {
      const { work } = target;
      await request.check(snapshot);
      const theirs = await rebuilt.log.latestForWriting();
      if (request.keepsOtherColumns && snapshot) await checkOtherColumns(target, snapshot, rebuilt.log, theirs);
      const definition = definitionAfter(snapshot?.definition, theirs?.definition, target.settings);
      const change = theirs
        ? await rewriteTable(work, log, snapshot, {
            definition,
            settings: target.settings,
            allowsMore: request.allowsMore,
            from: { log: rebuilt.log, snapshot: theirs },
          })
        : await replacingAllRows(snapshot, await planAdding(work, undefined, definition, [], { mode: "append" }));
      if (!change) return { next: "stop" };
      checkAppendOnly(snapshot, change.actions);
      const sideWrites: SideWrite[] = [];
      for (const name of LOADED_SIDE_TABLES)
        sideWrites.push(...(await replacementOf(work.engine, name, request, rebuilt)));
      return { next: "commit", kind: "rebuild", outcomes: [], change, sideWrites };
    });
  });
}

async function checkOtherColumns(
  { work: { engine }, log, settings }: Target,
  own: Snapshot,
  foldLog: DeltaLog,
  fold: Snapshot | undefined,
): Promise<void> {
  const inFold = (name: string): StructField | undefined =>
    fieldFor(fold?.definition.schema, currentName(settings.renamed, name));
  const isRetyped = (name: string): boolean =>
    !sameType((fieldFor(own.definition.schema, name) as StructField).type, (inFold(name) as StructField).type);
  const digestsOf = async (of: DeltaLog, snapshot: Snapshot, names: string[]): Promise<Relation> =>
    rowsOfTable(engine, of, snapshot, undefined, (rows) => withDigest(rows, names).pick([digestColumn(engine)]));
  const all = repeatableColumns(own.definition, volatileColumns(settings));
  if (fold && all.every(inFold)) {
    // Rows that loaded before the table had these have no values in them.
    const names = all.filter((name) => !isRetyped(name) && ![LINEAGE.key.name, LANDING_ORDER.file.name].includes(name));
    const before = await digestsOf(log, own, names);
    const after = await digestsOf(
      foldLog,
      fold,
      names.map((name) => (inFold(name) as StructField).name),
    );
    if ((await before.count()) === (await after.count()) && (await exceptAll(before, after).count()) === 0) return;
  }
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    "A column that becomes text takes its text from the landed files. Today's settings read those differently, so " +
      "other values would change too. Nothing was changed. Rebuild the table to accept that, or force the apply to " +
      "take the stored values as they print.",
  );
}

/** What makes a side table equal the fold's. */
async function replacementOf(engine: Engine, table: SideTableName, own: Owner, rebuilt: Owner): Promise<SideWrite[]> {
  const log = rebuilt.sideTables(table);
  const theirs = await log.latestForWriting();
  if (theirs) return [{ table, rows: await rowsOfTable(engine, log, theirs), on: [], replaces: true }];
  const { schema } = (await own.sideTables(table).latestForWriting())?.definition ?? {};
  return schema ? [{ table, rows: Relation.empty(engine, schema), on: [], replaces: true }] : [];
}

/** The fold's columns and layout, under the table's id, protocol and other properties. With no fold, its own columns. */
function definitionAfter(
  current: TableDefinition | undefined,
  rebuilt: TableDefinition | undefined,
  settings: LoadSettings,
): TableDefinition {
  const columns = rebuilt && {
    schema: withMappingOf(rebuilt.schema, current?.schema) as StructType,
    partitionBy: rebuilt.metadata.partitionColumns,
    clusterBy: rebuilt.clusteringColumns,
  };
  // The fold may have got vectors by default, knowing nothing of what was set on the table by hand.
  const isRuledOut = (key: string, value: string): boolean =>
    key === DELETION_VECTORS && value === "true" && rulesOutVectors(current?.configuration ?? {});
  return redefine(current, {
    ...columns,
    configuration: Object.fromEntries([
      ...Object.entries(current?.configuration ?? {}).filter(([key]) => !OF_THE_ROWS.includes(key)),
      ...Object.entries(rebuilt?.configuration ?? {}).filter(
        ([key, value]) => !OF_THE_FILES.test(key) && !isRuledOut(key, value),
      ),
      ...Object.entries(protocolRequestsOf(settings)),
    ]),
  });
}

/** Each column keeps the id and the physical name that the table has for it, so that readers of changes know it. */
function withMappingOf(type: DataType, own: DataType | undefined): DataType {
  if (typeof type === "string") return type;
  const inner = typeof own === "object" && own.type === type.type ? own : undefined;
  if (type.type === "array") return { ...type, elementType: withMappingOf(type.elementType, elementTypeOf(inner)) };
  if (type.type === "map")
    return {
      ...type,
      keyType: withMappingOf(type.keyType, undefined),
      valueType: withMappingOf(type.valueType, elementTypeOf(inner)),
    };
  const fields = type.fields.map((each) => {
    const old = fieldFor(inner, each.name);
    const metadata = [
      ...Object.entries(each.metadata).filter(([key]) => !OF_THE_MAPPING.test(key)),
      ...Object.entries(old?.metadata ?? {}).filter(([key]) => OF_THE_MAPPING.test(key)),
    ];
    return { ...each, type: withMappingOf(each.type, old?.type), metadata: Object.fromEntries(metadata) };
  });
  return { ...type, fields };
}
