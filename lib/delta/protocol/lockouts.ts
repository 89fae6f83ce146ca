/** A table's declared readers, and the refusal of a definition that would lock one of them out. */

import { AlluviumError } from "../../errors.ts";
import type { Configuration } from "./properties.ts";
import { OBSTACLES, type Obstacle, READER_NAMES, type ReaderName } from "./readers.ts";
import type { TableDefinition } from "./table-definition.ts";

/** A property: the readers' names, with commas between. */
export const READERS = "alluvium.readers";

const namesIn = (text: string): string[] =>
  text
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);

/** A name that only a later release knows asks nothing of this one. */
export function readersOf(configuration: Configuration | undefined): ReaderName[] {
  const names = namesIn(configuration?.[READERS] ?? "");
  return READER_NAMES.filter((name) => names.includes(name));
}

/** The property as it is stored: each name once, and in one order. */
export function normalizeReaders(text: string): string {
  const known: string[] = readersOf({ [READERS]: text });
  const unknown = namesIn(text).find((name) => !known.includes(name));
  if (!unknown) return known.join();
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `${READERS} cannot have ${unknown}. Choose from: ${READER_NAMES.join(", ")}.`,
  );
}

/** Those of some readers that fail on an obstacle, or misread it. */
export function lockedOutBy({ stops, misleads = [] }: Obstacle, readers: readonly ReaderName[]): ReaderName[] {
  return readers.filter((name) => stops.includes(name) || misleads.includes(name));
}

/** A declared reader could not read the table, or would misread it. */
export class LockoutError extends AlluviumError {
  /** `isStored` says that the table has the obstacle already, so that it is the readers that are new. */
  constructor(obstacle: Obstacle, readers: readonly ReaderName[], isStored: boolean) {
    const { name, stops, remedy, removal = "Copy the rows to a new table" } = obstacle;
    const names = readers.join(" and ");
    const cause = `${names} ${readers.some((each) => stops.includes(each)) ? "cannot read" : "would misread"} ${name}`;
    super(
      "UNSUPPORTED",
      isStored
        ? `The table cannot take a new reader: ${cause}, which it has. ${removal}, or leave ${names} out of readers.`
        : `This would lock out a declared reader: ${cause}. ${remedy}, or take ${names} out of readers (the property ${READERS}).`,
    );
  }
}

/** A reader that another writer has locked out already stops no commit, or the table could not even be repaired. */
export function checkReaders(before: TableDefinition | undefined, after: TableDefinition): void {
  const [readers, former] = [readersOf(after.configuration), readersOf(before?.configuration)];
  for (const obstacle of OBSTACLES) {
    const affected = lockedOutBy(obstacle, readers);
    if (affected.length === 0 || !obstacle.isIn(after)) continue;
    const isStored = before !== undefined && obstacle.isIn(before);
    const locked = affected.filter((name) => !(isStored && former.includes(name)));
    if (locked.length > 0) throw new LockoutError(obstacle, locked, isStored);
  }
}
