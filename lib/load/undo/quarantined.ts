import { gather, readFiles } from "../../delta/data/read-files.ts";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import type { Owner } from "../side-tables/locations.ts";
import { finishLastLoad } from "../side-tables/pending.ts";

/** The landed files that have rows in a table's quarantine. */
export async function quarantinedFiles(request: Owner & EngineRequest): Promise<{ id: string; key: string }[]> {
  await finishLastLoad(request);
  const log = request.sideTables("rejects");
  const snapshot = await log.latestForWriting();
  if (!snapshot) return [];
  await using engine = await Engine.open(request, localPathsOf(log.store));
  const columns = ["file_id", "key"];
  const parts = readFiles(workspace(engine, log.store), snapshot.definition, [...(await snapshot.files())], {
    columns,
  });
  const named = await (await gather(parts, (part) => part.pick(columns).distinct()))
    .distinct()
    .texts(Number.MAX_SAFE_INTEGER);
  return named.map(([id, key]) => ({ id: id as string, key: key as string }));
}
