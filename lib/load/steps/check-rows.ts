import type { Relation } from "../../delta/engine/relation.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { countBadRows, soundRows } from "../engine/row-faults.ts";
import type { Mode } from "../modes/mode.ts";
import type { TypedFile } from "../reading/format.ts";
import { PlacedError } from "../report/rejection.ts";
import { badRowShareOf, type Settings } from "../settings/settings.ts";
import { checkPartitionCount } from "../table/validate.ts";

export interface BadRowReport {
  readonly count: number;
  readonly read: number;
  /** Where the first is, and what is wrong with it. */
  readonly first: string;
  /** Of the first. It is 0 if any of them has no line. */
  readonly line: number;
  /** How many more rows checks have set aside. They reject no file. */
  readonly setAside?: number;
}

/** Takes rows that have their faults. Undefined when none has. `filtered` were read too, and left out. */
export async function findBadRows(
  rows: Relation,
  unit: string,
  filtered = 0,
  setAside?: Relation,
): Promise<BadRowReport | undefined> {
  const { count, read, line, fault } = await countBadRows(rows);
  if (count === 0) return undefined;
  const listed = (await setAside?.count()) ?? 0;
  return {
    count: count - listed,
    read: read + filtered,
    first: `In ${unit} ${line}, ${fault}`,
    line,
    setAside: listed,
  };
}

/** The rows that go to the quarantine. */
export function rejectedIn({ count = 0, setAside = 0 }: Partial<BadRowReport> = {}): number {
  return count + setAside;
}

/** Why bad rows reject their file. Undefined if they can be set aside. */
export function refusalOfBadRows(
  settings: Settings,
  { count, read, first, line }: BadRowReport,
): AlluviumError | undefined {
  if (count === 0) return undefined;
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
