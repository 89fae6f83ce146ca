import { readFile } from "node:fs/promises";
import { Engine, type EngineRequest } from "../delta/engine/engine.ts";
import { exportJsonLines } from "../delta/engine/export.ts";
import type { Relation } from "../delta/engine/relation.ts";
import type { DeltaLog } from "../delta/log/delta-log.ts";
import { containsType } from "../delta/protocol/schema.ts";
import type { TableDefinition } from "../delta/protocol/table-definition.ts";
import { sameType, typeName } from "../delta/protocol/types.ts";
import { AlluviumError } from "../errors.ts";
import { badRows, firstRows, soundRows } from "./engine/row-faults.ts";
import { ownColumns, sourceColumns } from "./engine/source-columns.ts";
import { modeOf } from "./modes/index.ts";
import type { LakeView } from "./modes/mode.ts";
import { jsonText, kindOf, parseJson } from "./reading/json-value.ts";
import { resultOrError } from "./report/rejection.ts";
import { fieldFor } from "./schema/names.ts";
import { hasChecks } from "./settings/checks.ts";
import { isComputed, type LoadSettings, type Settings } from "./settings/settings.ts";
import { checkWholeFile, findBadRows, refusalOfBadRows, rejectedIn } from "./steps/check-rows.ts";
import { formerSettingsOf, withoutFormer } from "./steps/former-settings.ts";
import type { LandedFile } from "./steps/open-file.ts";
import { inspectFile, rowsWithFaults } from "./steps/read-file.ts";
import { resolveSettings } from "./steps/resolve-settings.ts";
import { type Tried, tryChecks } from "./steps/try-checks.ts";
import { preparedDefinition } from "./table/prepared.ts";
import { renamedDefinition } from "./table/rename.ts";
import { schemaAfterRetype } from "./table/retype.ts";
import { castToTableSchema } from "./table/validate.ts";

const SHOWN_CHARACTERS = 1000;

export interface PreviewRequest extends EngineRequest {
  /** Absent to read the file as a table's first. */
  readonly log?: DeltaLog;
  readonly lake?: LakeView;
  readonly settings: LoadSettings;
  readonly file: Omit<LandedFile, "id">;
  /** How many rows to show, and how many bad ones. */
  readonly limit: number;
}

export interface Preview {
  readonly state: "loaded" | "rejected" | "empty";
  readonly reason: string | null;
  /** Those that the file fills. One that is `isUntyped` has had no values, and its first will choose its type. */
  readonly columns: { name: string; type: string; isNew: boolean; isUntyped: boolean }[];
  readonly rows: { read: number; bad: number; filtered?: number };
  /** In the order of `columns`, as text. */
  readonly firstRows: (string | null)[][];
  readonly badRows: { line: number; raw: string; reason: string }[];
  readonly notes: string[];
}

const NOTHING: Preview = {
  state: "empty",
  reason: null,
  columns: [],
  rows: { read: 0, bad: 0 },
  firstRows: [],
  badRows: [],
  notes: [],
};

/** The steps of `loadFiles` up to its commit. It reads the table's rows only for its checks, and writes nothing. */
export async function previewFile(request: PreviewRequest): Promise<Preview> {
  await using engine = await Engine.open(request, [request.file.path, ...(request.lake?.paths ?? [])]);
  const stored = (await request.log?.latest())?.definition;
  const preview = await resultOrError(async () => {
    const settings = await resolveSettings(request.settings);
    const former = request.log && (await formerSettingsOf(request.log, stored, request.settings));
    const table = stored && renamedDefinition(withoutFormer(stored, former, settings), settings.renamed);
    const checked = hasChecks(settings) && !isComputed(settings) ? await tryChecks(engine, request) : undefined;
    return readAndCheck(engine, table, settings, request, checked);
  });
  return preview instanceof AlluviumError ? { ...NOTHING, state: "rejected", reason: preview.message } : preview;
}

async function readAndCheck(
  engine: Engine,
  stored: TableDefinition | undefined,
  settings: Settings,
  { file, limit }: PreviewRequest,
  checked: Tried | undefined,
): Promise<Preview> {
  if (isComputed(settings))
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      "The table is computed from other tables and takes no files. Land it in one of those.",
    );
  const table = stored && preparedDefinition(stored, settings);
  const landed = { id: "", ...file, setAside: checked?.setAside && [checked.setAside] };
  const inspected = await inspectFile(engine, landed, table, settings);
  const shaped = inspected?.file;
  const { refusal: failure, notes: ofChecks = [] } = checked ?? {};
  if (!shaped)
    return {
      ...NOTHING,
      ...(failure && { state: "rejected", reason: failure }),
      notes: [...new Set([...ofChecks, ...(inspected?.typed.notes ?? [])])],
    };

  const { definition, typed } = shaped;
  const read = { landed, settings, loadedAt: new Date().toISOString(), screen: { listsIn: checked?.listsIn } };
  const { rows, filtered, setAside } = await rowsWithFaults(shaped, read);
  const bad = await findBadRows(rows, typed.unit, filtered, setAside);
  const mode = await modeOf(settings);
  const refusal =
    (bad && refusalOfBadRows(settings, bad)) ??
    (await resultOrError(() => checkWholeFile(rows, definition, settings, mode, typed.unit)));

  const shown = ownColumns(castToTableSchema(firstRows(soundRows(rows), limit), definition));
  const { line, text, fault } = sourceColumns(engine);
  const badOnes = await firstRows(badRows(rows), limit).pick([line, text, fault]).texts(limit);
  const after = stored && schemaAfterRetype(stored, definition.schema);
  const retyped = (stored?.schema.fields ?? []).flatMap(({ name, type }) => {
    const next = fieldFor(after, name)?.type ?? type;
    return sameType(type, next)
      ? []
      : `Column ${name} would change from ${typeName(type)} to ${typeName(next)}, which rewrites the table.`;
  });
  return {
    state: (refusal ?? failure) ? "rejected" : "loaded",
    reason: refusal?.message ?? failure ?? null,
    columns: shown.schema.fields.map(({ name, type }) => ({
      name,
      type: typeName(type),
      isNew: !fieldFor(stored?.schema, name),
      isUntyped: containsType(fieldFor(shaped.schema, name)?.type ?? type, "void"),
    })),
    rows: {
      read: bad?.read ?? (await rows.count()) + filtered,
      bad: rejectedIn(bad),
      ...(filtered > 0 && { filtered }),
    },
    firstRows: await asText(shown),
    badRows: badOnes.map(([at, raw, reason]) => ({
      line: Number(at),
      raw: raw?.slice(0, SHOWN_CHARACTERS) ?? "",
      reason: reason ?? "",
    })),
    notes: [...new Set([...retyped, ...ofChecks, ...(shaped.drift ?? []), ...typed.notes])],
  };
}

/** Values are spelt as an export spells them. */
async function asText(rows: Relation): Promise<(string | null)[][]> {
  const path = rows.engine.newPath();
  await exportJsonLines(
    rows.rename((_, at) => `c${at}`),
    path,
  );
  const spelt = (value: unknown): string | null =>
    value === null ? null : (kindOf(value) === "scalar" ? String(value) : jsonText(value)).slice(0, SHOWN_CHARACTERS);
  const lines = (await readFile(path, "utf8")).split("\n").filter(Boolean);
  return lines.map((line) => Object.values(parseJson(line) as object).map(spelt));
}
