import { type ConnectionOptions, openLog } from "../lib/delta/open-log.ts";
import { type BatchLoad, loadBatch } from "../lib/load/load-files.ts";
import type { LoadSettings } from "../lib/load/settings/settings.ts";

/** The path that the ingest function and the command both take, with every value checked. */
export async function loadFiles(
  table: string,
  paths: readonly string[],
  settings: LoadSettings,
  options: ConnectionOptions & Pick<BatchLoad, "engine">,
): Promise<void> {
  const log = await openLog(table, options);
  await loadBatch({
    log,
    settings,
    engine: options.engine,
    companion: () => log.notFound(),
    files: paths.map((path) => ({ id: path, key: path, path })),
    decide: async ({ outcomes }) => {
      const failed = outcomes.find(({ state }) => state !== "loaded");
      if (failed) throw new Error(`${failed.id}: ${failed.reason}`);
      return {};
    },
  });
}
