/** A history's past states cannot be computed again, since its source has only the present. So it is changed in place. */

import { createHash } from "node:crypto";
import { readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planWrite } from "../../delta/operations/write.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import type { Change } from "../../delta/transaction/change.ts";
import type { Target } from "../modes/mode.ts";
import { fieldFor, nameKey } from "../schema/names.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { VALIDITY } from "../table/definition.ts";
import type { Source } from "./source-rows.ts";

/** A digest of what identifies a state. */
const HISTORY_OF = "alluvium.historyOf";

export function historyProperties(settings: LoadSettings, [source]: readonly Source[]): Record<string, string> {
  const { from, history, keys = [], sequenceBy = "" } = settings;
  if (!from || !history) return {};
  const identity = [source?.snapshot.metadata.id, keys.map(nameKey).sort(), nameKey(sequenceBy)];
  return { [HISTORY_OF]: createHash("sha256").update(JSON.stringify(identity)).digest("hex") };
}

/** Whether the table is the history that the settings ask for. One of the first release is known by its columns. */
export function continuesHistory(
  { definition }: Snapshot,
  settings: LoadSettings,
  sources: readonly Source[],
): boolean {
  const wanted = historyProperties(settings, sources)[HISTORY_OF];
  const needed = [...(settings.keys ?? []), settings.sequenceBy ?? "", VALIDITY.from];
  return (
    wanted !== undefined &&
    (definition.configuration[HISTORY_OF] ?? wanted) === wanted &&
    sources.every(({ reflected }) => reflected !== undefined) &&
    needed.every((name) => fieldFor(definition.schema, name))
  );
}

/** Rewrites the stored rows into the partitions that the settings ask for. */
export async function repartition({ work, settings }: Target, snapshot: Snapshot): Promise<Change> {
  const old = snapshot.definition;
  const partitionBy = settings.partitionBy?.map((name) => fieldFor(old.schema, name)?.name ?? name);
  const { files } = await selectFiles(snapshot);
  async function* parts(): AsyncGenerator<Relation> {
    for await (const part of readFiles(work, old, files)) yield part.pick(old.schema.fields.map(({ name }) => name));
  }
  return planWrite(work, snapshot, redefine(old, { partitionBy }), { parts }, { mode: "overwrite" });
}
