/** What every commit owes to other readers. */

import type { ObjectStore } from "../../storage/object-store.ts";
import { filterByFooter } from "../log/footers.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { membersOf } from "../protocol/actions.ts";
import { PARQUET_NESTED_IDS, withNestedIdsOnce } from "../protocol/column-mapping.ts";
import { checkReaders, LockoutError, lockedOutBy, readersOf } from "../protocol/lockouts.ts";
import { RAW_LZ4 } from "../protocol/readers.ts";
import { serializeSchema } from "../protocol/schema.ts";
import { TableDefinition } from "../protocol/table-definition.ts";
import type { Change, Metrics } from "./change.ts";

/** Refuses a change that would lock out a declared reader. */
export async function checkStaysReadable(
  store: ObjectStore,
  snapshot: Snapshot | undefined,
  change: Pick<Change, "definition" | "actions" | "adoptsFiles">,
): Promise<void> {
  const { definition = snapshot?.definition, actions } = change;
  if (!definition) return;
  if (definition !== snapshot?.definition) checkReaders(snapshot?.definition, definition);

  // Only a file's footer tells its codec. One that we write has been held to the readers before it was written.
  const readers = lockedOutBy(RAW_LZ4, readersOf(definition.configuration));
  if (readers.length === 0) return;
  const hasRawLz4 = async (files: Parameters<typeof filterByFooter>[1]): Promise<boolean> =>
    (await filterByFooter(store, files, (footer) => footer.hasRawLz4)).length > 0;
  const added = membersOf(actions, "add");
  if (change.adoptsFiles && (await hasRawLz4(added)))
    throw new LockoutError(
      { ...RAW_LZ4, remedy: "Some of these files have it. Append their rows instead" },
      readers,
      false,
    );
  if (!snapshot || lockedOutBy(RAW_LZ4, readersOf(snapshot.metadata.configuration)).length > 0) return;
  const gone = new Set(membersOf(actions, "remove").map(({ path }) => path));
  for (const { path } of added) gone.delete(path);
  if (await hasRawLz4([...(await snapshot.files())].filter(({ path }) => !gone.has(path))))
    throw new LockoutError(RAW_LZ4, readers, true);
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
