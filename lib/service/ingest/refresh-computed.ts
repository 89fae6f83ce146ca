import { loadSettingsOf } from "../inbox/load-settings.ts";
import type { Service } from "../service.ts";
import { originOf, sourcesOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { tableNames } from "../tables.ts";

/** Brings a `from` or `query` table up to its sources' newest versions. Returns whether that took a commit. */
export async function refreshComputed(
  service: Service,
  table: string,
  signal: AbortSignal,
  afresh = false,
): Promise<boolean> {
  const { lake, resources } = service;
  const settings = settingsOf(service.settings, table);
  if (!settings.from && !settings.query) return false;
  const names = sourcesOf(settings, settings.from ? [] : await tableNames(service));
  const sources = new Map(names.map((name) => [name, lake.log(name)]));
  const { refreshComputedTable } = await import("../../load/computed/refresh.ts");
  return refreshComputedTable({
    ...lake.owner(table),
    settings: {
      ...settings,
      keepsOrder: loadSettingsOf(service, table).keepsOrder,
      sourcePreset: originOf(service.settings, table).preset,
    },
    sources,
    afresh,
    engine: resources,
    signal,
  });
}
