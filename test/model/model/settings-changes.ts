/** Applying settings with no file, and dropping a table. Each that is a job returns whether it should have succeeded. */

import { identityOf } from "./fold.ts";
import { isHeld } from "./load.ts";
import { newTable, Unspecified } from "./table.ts";
import { rebuild } from "./undo.ts";

export const needsRebuild = (table) =>
  Boolean(table.stored) && (isHeld(table) || table.partitionBy !== table.settings.partitionBy);

/** No row changes, unless the table is rebuilt. */
export function applySettings(table, files, { rebuild: mayRebuild, force }, seen) {
  const { stored, settings } = table;
  if (!stored) return true;
  if (table.deletes.length > 0 && settings.sequence && identityOf(stored) !== identityOf(settings))
    throw new Unspecified("deletes that were remembered under another identity");
  if (needsRebuild(table)) return mayRebuild ? rebuild(table, files, force, seen) : false;
  Object.assign(table, { stored: settings, mayHaveStoredOthers: false });
  return true;
}

/** Whether reading the files again, with `code` as text, can change nothing else. */
export const canRereadCode = (table) =>
  table.codeType === "long" &&
  !table.byHand &&
  table.queue.length === 0 &&
  !needsRebuild(table) &&
  Object.keys(table.shelved).length === 0 &&
  table.ledger.every(({ settings }) => JSON.stringify(settings) === JSON.stringify(table.settings));

/** Erases go on holding for the next table. */
export function drop(table) {
  const states = Object.fromEntries(Object.keys(table.states).map((at) => [at, "unloaded"]));
  Object.assign(table, newTable(table.name, table.settings, table.lake), { states, erased: table.erased });
}
