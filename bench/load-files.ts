import { type ConnectionOptions, openLog } from "../lib/delta/open-log.ts";
import { type LoadRequest, type LoadSettings, loadFiles as load } from "../lib/load/load-files.ts";

/** The path that the ingest function and the command both take, with every value checked. Gives the rows applied. */
export async function loadFiles(
  table: string,
  paths: readonly string[],
  settings: LoadSettings,
  options: ConnectionOptions & Pick<LoadRequest, "engine">,
): Promise<number> {
  const log = await openLog(table, options);
  let applied = 0;
  await load({
    log,
    settings,
    engine: options.engine,
    files: paths.map((path) => ({ id: path, key: path, path })),
    approve: async ({ outcomes }) => {
      const failed = outcomes.find(({ state }) => state !== "loaded");
      if (failed) throw new Error(`${failed.id}: ${failed.reason}`);
      applied = outcomes.reduce((sum, { rows }) => sum + rows.applied, 0);
      return {};
    },
  });
  return applied;
}
