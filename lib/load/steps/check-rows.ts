import type { Relation } from "../../delta/engine/relation.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { countBadRows, soundRows } from "../engine/row-faults.ts";
import type { Mode } from "../modes/mode.ts";
import type { TypedFile } from "../reading/format.ts";
import { PlacedError } from "../report/rejection.ts";
import type { Settings } from "../settings/settings.ts";
import { checkPartitionCount } from "../table/validate.ts";

const DEFAULT_BAD_ROW_SHARE = 0.5;

export interface BadRowReport {
  readonly count: number;
  readonly read: number;
  /** Where the first is, and what is wrong with it. */
  readonly first: string;
  /** Of the first. It is 0 if any of them has no line. */
  readonly line: number;
}

/** Takes rows that have their faults. Undefined when none is bad. `filtered` were read too, and left out. */
export async function findBadRows(rows: Relation, unit: string, filtered = 0): Promise<BadRowReport | undefined> {
  const { count, read, line, fault } = await countBadRows(rows);
  return count > 0 ? { count, read: read + filtered, first: `In ${unit} ${line}, ${fault}`, line } : undefined;
}

export function badRowShareOf({ maxBadRowShare = DEFAULT_BAD_ROW_SHARE }: Settings): number {
  return maxBadRowShare;
}

/** Why bad rows reject their file. Undefined if they can be set aside. */
export function refusalOfBadRows(
  settings: Settings,
  { count, read, first, line }: BadRowReport,
): AlluviumError | undefined {
  const refusal = (detail: string): AlluviumError => new PlacedError("BAD_VALUE", first + detail, { line });
  if (settings.badRows !== "quarantine") return refusal(count > 1 ? ` ${count} rows are bad in all.` : "");
  const share = badRowShareOf(settings);
  return count > read * share
    ? refusal(` ${count} of ${read} rows are bad, past the maxBadRowShare of ${share}.`)
    : undefined;
}

/** The engine's parser has been seen to skip rows with no error, so its count is held to the fast reader's own. */
export async function checkRowCount({ rowCount }: TypedFile, found: number): Promise<void> {
  if (rowCount && (await rowCount) !== found)
    throw new AlluviumError("ENGINE_FAILED", `The engine found ${found} of the file's ${await rowCount} rows.`);
}

/** Refuses a file for what its sound rows are together. */
export async function checkWholeFile(
  rows: Relation,
  definition: TableDefinition,
  settings: Settings,
  mode: Mode,
  unit: string,
): Promise<void> {
  await checkPartitionCount(soundRows(rows), definition);
  await mode.checkFile?.(soundRows(rows), settings, unit);
}
