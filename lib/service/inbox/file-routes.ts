import type { LandedObject } from "../landing/landing-bucket.ts";
import { type Route, routeOf } from "../landing/routing.ts";
import type { Service } from "../service.ts";
import { cursorAddress } from "./cursor.ts";

const KEYS_PER_PAGE = 10_000;

/** A pattern that is added for a folder takes nothing from the table which that folder has been all along. */
export async function routesOf({ settings, records }: Service, keys: readonly string[]): Promise<Route[]> {
  const routes = keys.map((key) => routeOf(settings, key));
  const claimed = [...new Set(routes.flatMap(({ claimedFolder }) => claimedFolder ?? []))];
  const cursors = await records.getEach(claimed.map((table) => cursorAddress(table)));
  const existing = new Set(claimed.filter((_, at) => cursors[at]));
  return routes.map((route) =>
    route.claimedFolder && existing.has(route.claimedFolder)
      ? { tables: [...new Set([...route.tables, route.claimedFolder])] }
      : route,
  );
}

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
  const routes = await routesOf(
    service,
    listed.map(({ key }) => key),
  );
  const files = listed.flatMap(({ key, size, landedAt }, at) => {
    const reason = routes[at]?.reason;
    return reason ? { key, bytes: size, landedAt: new Date(landedAt).toISOString(), reason } : [];
  });
  const last = files.length > limit ? files[limit - 1] : listed[KEYS_PER_PAGE - 1];
  return { files: files.slice(0, limit), next: last?.key };
}
