import type { LandedObject } from "../landing/landing-bucket.ts";
import { routeOf } from "../landing/routing.ts";
import type { Service } from "../service.ts";
import { withLastRouting } from "./load-settings.ts";

const KEYS_PER_PAGE = 10_000;

export interface UnmatchedFile {
  readonly key: string;
  readonly bytes: number;
  readonly landedAt: string;
  readonly reason: string;
}

/** The current files that no table takes under today's settings. A page may be short, or empty, before the last. */
export async function findUnmatched(
  service: Service,
  { prefix = "", limit, next }: { readonly prefix?: string; readonly limit: number; readonly next?: string },
): Promise<{ files: UnmatchedFile[]; next?: string }> {
  const listed: LandedObject[] = [];
  for await (const object of service.landing.versions(prefix, next, { withNewest: true }))
    if (object.isLatest && listed.push(object) === KEYS_PER_PAGE) break;
  const { settings } = await withLastRouting(
    service,
    listed.map(({ key }) => key),
  );
  const files = listed.flatMap(({ key, size, landedAt }) => {
    const { reason } = routeOf(settings, key);
    return reason ? { key, bytes: size, landedAt: new Date(landedAt).toISOString(), reason } : [];
  });
  const last = files.length > limit ? files[limit - 1] : listed[KEYS_PER_PAGE - 1];
  return { files: files.slice(0, limit), next: last?.key };
}
