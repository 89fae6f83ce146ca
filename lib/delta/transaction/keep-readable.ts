/** What every commit owes to other readers. */

import type { ObjectStore } from "../../storage/object-store.ts";
import { filterByFooter } from "../log/footers.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type AddFile, membersOf } from "../protocol/actions.ts";
import { PARQUET_NESTED_IDS, withNestedIdsOnce } from "../protocol/column-mapping.ts";
import { checkReaders, LockoutError, lockedOutBy, readersOf } from "../protocol/lockouts.ts";
import { locationOf } from "../protocol/paths.ts";
import { type Obstacle, RAW_LZ4, SHALLOW_CLONE } from "../protocol/readers.ts";
import { serializeSchema } from "../protocol/schema.ts";
import { TableDefinition } from "../protocol/table-definition.ts";
import type { Change, Metrics } from "./change.ts";

/** What only a table's files show, and not its definition. */
const FILE_OBSTACLES: readonly {
  readonly obstacle: Obstacle;
  isInAny(store: ObjectStore, files: readonly AddFile[]): boolean | Promise<boolean>;
}[] = [
  { obstacle: SHALLOW_CLONE, isInAny: (_, files) => files.some(({ path }) => locationOf(path).root !== undefined) },
  {
    obstacle: { ...RAW_LZ4, remedy: "Some of these files have it. Append their rows instead" },
    isInAny: async (store, files) => (await filterByFooter(store, files, (footer) => footer.hasRawLz4)).length > 0,
  },
];

/** Refuses a change that would lock out a declared reader. */
export async function checkStaysReadable(
  store: ObjectStore,
  snapshot: Snapshot | undefined,
  change: Pick<Change, "definition" | "actions" | "adoptsFiles">,
): Promise<void> {
  const { definition = snapshot?.definition, actions } = change;
  if (!definition) return;
  if (definition !== snapshot?.definition) checkReaders(snapshot?.definition, definition);

  const added = membersOf(actions, "add");
  for (const { obstacle, isInAny } of FILE_OBSTACLES) {
    const readers = lockedOutBy(obstacle, readersOf(definition.configuration));
    if (readers.length === 0) continue;
    // A file that we write has been held to the readers before it was written.
    if (change.adoptsFiles && (await isInAny(store, added))) throw new LockoutError(obstacle, readers, false);
    // The stored files are looked at only when the first reader that minds them is declared.
    if (!snapshot || lockedOutBy(obstacle, readersOf(snapshot.metadata.configuration)).length > 0) continue;
    const gone = new Set(membersOf(actions, "remove").map(({ path }) => path));
    for (const { path } of added) gone.delete(path);
    const staying = [...(await snapshot.files())].filter(({ path }) => !gone.has(path));
    if (await isInAny(store, staying)) throw new LockoutError(obstacle, readers, true);
  }
}

/** The change, which also takes out of the schema a second copy of the nested ids, since some readers refuse it. */
export function withSchemaMended<Counts extends Metrics>(
  snapshot: Snapshot | undefined,
  change: Change<Counts>,
): Change<Counts> {
  const table = change.definition ?? snapshot?.definition;
  if (!table?.metadata.schemaString.includes(PARQUET_NESTED_IDS)) return change;
  const schemaString = serializeSchema(withNestedIdsOnce(table.schema));
  if (schemaString === serializeSchema(table.schema)) return change;
  return {
    ...change,
    definition: new TableDefinition(table.protocol, { ...table.metadata, schemaString }, table.domains),
  };
}
