/** What a check is given, and what it finds. */

import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, type Expression, isNull } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { type AddFile, membersOf } from "../../delta/protocol/actions.ts";
import { physicalIdentity } from "../../delta/protocol/paths.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import type { Target } from "../modes/mode.ts";
import type { TableVersions } from "../report/rejection.ts";
import { fieldFor, namesOf } from "../schema/names.ts";
import { VALIDITY } from "../table/definition.ts";

/** One file. A refresh, or an unload, stands as one. */
export interface Part {
  /** Its value in the rows' file column. */
  readonly index: number;
  /** Its landed key, for a remedy to name. */
  readonly key?: string;
  /** How many rows it has, whatever becomes of them. Absent where only some of them load. */
  readonly rowCount?: number;
  /** How many of them are bad, or have been set aside. */
  readonly badRowCount?: number;
  /** Of the columns that checks require. */
  readonly lacks?: readonly string[];
  /** The checks whose failure is only noted for it, and those that are not run on it. */
  readonly waived?: readonly string[];
  readonly passed?: readonly string[];
  /** Whether an erase has taken some of its rows, so that its totals are no longer its marker's. */
  readonly isRedacted?: boolean;
}

export interface Incoming {
  readonly parts: readonly Part[];
  /** The rows that are to load, with their source columns. Deletes are not among them. Absent if there are none. */
  readonly rows?: Relation;
  /** Those that a check has set aside. */
  readonly setAside?: Relation;
  /** Whether rows that had been replaced may come back too. */
  readonly takesBack?: boolean;
}

/** A load that is being checked. */
export interface Trial {
  readonly target: Target;
  readonly snapshot: Snapshot | undefined;
  /** The table afterwards. */
  readonly definition: TableDefinition | undefined;
  readonly incoming: Incoming;
  /** Absent until the data files are written, and if there are none to write. */
  readonly change?: Pick<Change, "actions">;
  /** Present for a delivery. */
  readMarker?(): Promise<Relation>;
}

/** What one check found wrong. */
export interface Failure {
  /** The place of the file at fault. Without it all are, unless `rows` says which. */
  readonly file?: number;
  /** The incoming rows at fault, where it can name them. */
  readonly rows?: {
    readonly found: Relation;
    /** What is wrong with each, in words that quote no value, since they outlast an erase. */
    readonly problem: string;
    /** The columns that a message shows. */
    readonly shown: readonly string[];
  };
  /** Sentences that say what is wrong, or add to what `rows` says. */
  readonly message?: string;
  readonly awaits?: TableVersions;
}

/** As the table spells them. A name that it lacks is most likely misspelt, and would otherwise pass as nulls do. */
export function checkedColumns({ schema }: TableDefinition, names: readonly string[]): string[] {
  return names.map((name) => {
    const found = fieldFor(schema, name);
    if (found) return found.name;
    throw new AlluviumError(
      "COLUMN_NOT_FOUND",
      `The table has no column ${name}, only ${namesOf(schema)}. Correct the name, or declare it under columns.`,
    );
  });
}

/** The table's files as they would be. `predicate` may leave some out. */
export async function filesAfter(
  { snapshot, definition, change }: Pick<Trial, "snapshot" | "definition" | "change">,
  predicate?: Expression,
): Promise<AddFile[]> {
  const actions = change?.actions ?? [];
  const added = membersOf(actions, "add");
  const touched = new Set([...added, ...membersOf(actions, "remove")].map(({ path }) => physicalIdentity(path)));
  const stored = snapshot ? (await selectFiles(snapshot, predicate, definition)).files : [];
  return [...stored.filter(({ path }) => !touched.has(physicalIdentity(path))), ...added];
}

/** Stores what `shape` makes of some columns of the table's files. Of a history it takes the present states. */
export function presentRows(
  { work, settings }: Target,
  definition: TableDefinition,
  files: readonly AddFile[],
  names: readonly string[],
  shape: (rows: Relation) => Relation = (rows) => rows,
  wanted?: Expression,
): Promise<Relation> {
  const end = settings.history ? fieldFor(definition.schema, VALIDITY.to)?.name : undefined;
  const parts = readFiles(work, definition, files, { columns: end ? [...names, end] : names, wanted });
  return gather(parts, (part) => shape(part.where(end ? isNull(column(end)) : undefined).pick(names)));
}
