import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Preview } from "../../load/preview.ts";
import { loadSettingsOf } from "../ingest/load-settings.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";

/** `key` is the name that the bytes would land under, within the table's folder. */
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
    return previewFile({ log: service.lake.log(table), settings, file: { key, path }, limit, engine, signal });
  });
}
