/** The library's way into the loader. It checks settings as alluvium.yaml is checked. */

import { AlluviumError } from "./errors.ts";
import { type LoadFilesResult, type LoadPathsOptions, loadPaths } from "./load/load-paths.ts";
import type { TableSettings } from "./service/settings/index.ts";

/** The settings whose scope is `needsService`. */
type ServiceSetting =
  "source" | "ignore" | "delivery" | "onReplace" | "onDelete" | "minCommitInterval" | "freshness" | "from" | "query";

export interface LoadFilesOptions extends Omit<TableSettings, ServiceSetting>, LoadPathsOptions {}

/** Loads files in one commit, as the service would, and creates the table if there is none. If one is rejected, none loads. */
export async function loadFiles(
  location: string,
  paths: readonly string[],
  options: LoadFilesOptions = {},
): Promise<LoadFilesResult> {
  if (!Array.isArray(paths) || paths.length === 0)
    throw new AlluviumError("INVALID_ARGUMENT", 'Give the files as an array of paths, as in ["a.csv"].');
  const { storageOptions, lockTable, lockScheme, transaction, userMetadata, ...rest } = options;
  const { engine, writer, signal, onProgress, tables, ...settings } = rest;
  const [{ scopeOf, tableSettingsSchema }, { validate }] = await Promise.all([
    import("./service/settings/index.ts"),
    import("./service/validation.ts"),
  ]);
  const misplaced = Object.keys(settings).find((name) => scopeOf(name as keyof TableSettings).needsService);
  if (misplaced)
    throw new AlluviumError("INVALID_SETTINGS", `${misplaced} needs the service. Leave it out, or run alluvium dev.`);
  const checked = validate(tableSettingsSchema, settings, "INVALID_SETTINGS", "The call to loadFiles");
  const connection = { storageOptions, lockTable, lockScheme };
  return loadPaths(location, paths, checked, {
    ...connection,
    transaction,
    userMetadata,
    engine,
    writer,
    signal,
    onProgress,
    tables,
  });
}
