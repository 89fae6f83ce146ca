import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Preview } from "../../load/preview.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { lakeViewOf } from "../ingest/lake-view.ts";
import { originNamed } from "../landing/routing.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";

/** `key` is what the bytes would land under, with or without the table's folder. */
export function previewBytes(
  service: Service,
  table: string,
  { key, bytes, limit }: { readonly key: string; readonly bytes: Uint8Array; readonly limit: number },
  signal: AbortSignal,
): Promise<Preview> {
  return withScratch(service.resources, async (engine) => {
    const path = join(engine.scratchFolder, "posted");
    await writeFile(path, bytes);
    const { previewFile } = await import("../../load/preview.ts");
    const settings = loadSettingsOf(service, table);
    return previewFile({
      log: service.lake.log(table),
      lake: lakeViewOf(service, table),
      settings,
      file: { ...originNamed(settingsOf(service.settings, table), table, key), path },
      limit,
      engine,
      signal,
    });
  });
}
