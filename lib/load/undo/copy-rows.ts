/** The row work of a swap. */

import { isIdentity } from "../../delta/data/new-rows.ts";
import { gather, readFiles } from "../../delta/data/read-files.ts";
import { type Workspace, workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { planWrite } from "../../delta/operations/write.ts";
import { type AddFile, membersOf } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { SideTableName } from "../side-tables/locations.ts";
import type { SideWrite } from "../side-tables/side-table.ts";

/** Writes the rows of another table's files as data files of this one, under its constraints. It numbers identities anew. */
export async function copyRows(
  work: Workspace,
  definition: TableDefinition,
  from: ObjectStore,
  theirs: TableDefinition,
  files: readonly AddFile[],
): Promise<{ added: AddFile[]; definition: TableDefinition }> {
  const isGiven = theirs.schema.fields.filter(
    (each) => !isIdentity(each) || each.metadata["delta.identity.allowExplicitInsert"],
  );
  async function* parts(): AsyncGenerator<Relation> {
    for await (const part of readFiles(workspace(work.engine, from), theirs, files))
      yield part.pick(isGiven.map(({ name }) => name));
  }
  const change = await planWrite(work, undefined, definition, { parts }, { mode: "append" });
  return { added: membersOf(change.actions, "add"), definition: change.definition ?? definition };
}

/** What makes a side table equal the rebuilt table's. */
export async function replacementOf(
  engine: Engine,
  table: SideTableName,
  own: DeltaLog,
  rebuilt: DeltaLog,
): Promise<SideWrite[]> {
  const theirs = await rebuilt.latestForWriting();
  const { definition } = theirs ?? (await own.latestForWriting()) ?? {};
  if (!definition) return [];
  const parts = readFiles(workspace(engine, rebuilt.store), definition, [...((await theirs?.files()) ?? [])]);
  const rows = await gather(parts, (part) => part.pick(definition.schema.fields.map(({ name }) => name)));
  return [{ table, rows, on: [], replaces: true }];
}
