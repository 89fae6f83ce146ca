import type { Snapshot } from "../delta/log/index.ts";
import { DeltaTable } from "../delta/table.ts";
import { AlluviumError } from "../errors.ts";
import { finishLastLoad } from "../load/load-files.ts";
import { checksOf } from "../load/terms.ts";
import { allCursors } from "./inbox/cursor.ts";
import { withScratch } from "./scratch.ts";
import type { Service } from "./service.ts";
import { tablesChecked } from "./settings/dependencies.ts";
import { allSettings } from "./settings/entries.ts";
import { namedTables, settingsOf, type TableSettings } from "./settings/index.ts";

/** The tables that have settings or have received a file. Other folders in the lake are not the service's. */
export async function tableNames({ settings, records }: Service): Promise<string[]> {
  const landed = (await allCursors(records)).flatMap(({ table, lane, isDropped }) => (lane || isDropped ? [] : table));
  return [...new Set([...namedTables(settings), ...landed])].sort();
}

/** The tables whose checks read one of `read`, or without that, any table. */
export async function tablesChecking(service: Service, read?: readonly string[]): Promise<string[]> {
  const names = read?.map((name) => name.toLowerCase());
  const reads = (table: TableSettings): boolean =>
    tablesChecked(checksOf(table)).some((name) => names?.includes(name) ?? true);
  if (!allSettings(service.settings).some(reads)) return [];
  return (await tableNames(service)).filter((table) => reads(settingsOf(service.settings, table)));
}

export interface TableAccess {
  readonly version?: number;
  readonly timestamp?: Date;
  readonly tag?: string;
  readonly signal?: AbortSignal;
}

/** Opens a table with a scratch folder that lasts as long as `use`. */
export function withTable<T>(
  { lake, resources }: Service,
  name: string,
  access: TableAccess,
  use: (table: DeltaTable, scratchFolder: string) => Promise<T>,
): Promise<T> {
  return withScratch(resources, async (engine) =>
    use(await DeltaTable.fromLog(lake.log(name), { ...access, engine }), engine.scratchFolder),
  );
}

/** Its error names the table, and not its place in the lake. */
export async function latestSnapshot({ lake }: Service, name: string): Promise<Snapshot> {
  const latest = await lake.log(name).latest();
  if (latest) return latest;
  throw new AlluviumError("TABLE_NOT_FOUND", `There is no table ${name}. Land a file under ${name}/ to create it.`);
}

/** Brings a table's side tables up to its last commit, in case the worker that made it died first, or it was a restore. */
export function finishSideTables({ lake, resources }: Service, table: string): Promise<void> {
  return finishLastLoad({ ...lake.owner(table), engine: resources });
}
