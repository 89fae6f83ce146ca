/** The settings that a table loads under. One that has no entry goes on as it was last set up. */

import type { Snapshot } from "../../delta/log/index.ts";
import { AlluviumError } from "../../errors.ts";
import type { LoadSettings, Reading } from "../../load/terms.ts";
import {
  hasMixedIdentities,
  isComputed,
  isSameIdentity,
  isUnder,
  loadReading,
  readingInForce,
  semanticsOf,
} from "../../load/terms.ts";
import type { Service } from "../service.ts";
import { followersOf } from "../settings/dependencies.ts";
import type { Settings, TableSettings } from "../settings/index.ts";
import { entryNameOf, settingsOf } from "../settings/index.ts";
import { isTableName } from "../settings/table-name.ts";
import type { Cursor } from "./cursor.ts";
import { cursorAddress } from "./cursor.ts";

/** A table's settings, with what its followers and its corrections need of its loads. The table stores these. */
export function loadSettingsOf({ settings }: Service, table: string): LoadSettings {
  const { minCommitInterval: _, freshness: __, ...own }: TableSettings & LoadSettings = settingsOf(settings, table);
  const takesOut =
    semanticsOf(own).replaces === "nothing" && (own.onReplace === "replace" || own.onDelete === "unload");
  const followerKeys = isComputed(own)
    ? []
    : [...new Set(keysOfFollowers(settings, table))].filter((key) => !own.keys?.includes(key));
  return {
    ...own,
    lineage: (own.lineage ?? takesOut) || undefined,
    keepsOrder: own.keepsOrder || isFollowedInOrder(settings, table) || undefined,
    followerKeys: followerKeys.length > 0 ? followerKeys : own.followerKeys,
    hasEntry: own.hasEntry || entryNameOf(settings, table) !== undefined || undefined,
  };
}

function keysOfFollowers(settings: Settings, table: string): string[] {
  return followersOf(settings, table).flatMap((name) => {
    const { from, keys = [] } = settingsOf(settings, name);
    return from ? [...keys, ...keysOfFollowers(settings, name)] : [];
  });
}

/** Whether a follower keeps the last of several rows that share its key, and has no sequence to tell which that is. */
function isFollowedInOrder(settings: Settings, table: string): boolean {
  const source = settingsOf(settings, table);
  // The columns that no two of its rows share.
  const own = source.history || semanticsOf(source).replaces === "nothing" ? undefined : source.keys;
  const lower = (names: readonly string[]): string[] => names.map((name) => name.toLowerCase());
  return (
    !source.query &&
    followersOf(settings, table).some((name) => {
      const { from, keys, sequenceBy } = settingsOf(settings, name);
      if (!from || !keys) return from !== undefined && isFollowedInOrder(settings, name);
      return !sequenceBy && !(own && lower(own).every((key) => lower(keys).includes(key)));
    })
  );
}

/** `defaults` that are still there go on deciding for a table that has never had an entry. */
function withFormer(service: Service, tables: readonly (readonly [string, Cursor["routing"]])[]): Service {
  const { settings } = service;
  const kept = tables.filter(([, last]) => last && !isComputed(last) && (last.hasEntry || !settings.defaults));
  return kept.length > 0
    ? { ...service, settings: { ...settings, former: { ...settings.former, ...Object.fromEntries(kept) } } }
    : service;
}

/** The service, with the settings that a table has stored if it has no entry. */
export async function withLastSettings(service: Service, table: string, seen?: Snapshot): Promise<Service> {
  if (entryNameOf(service.settings, table) !== undefined) return service;
  const log = service.lake.log(table);
  // Whatever comes next will say why the table cannot be read.
  const snapshot =
    seen ??
    (await log
      .latest()
      .catch((error: unknown) =>
        error instanceof AlluviumError && !error.retryable ? undefined : Promise.reject(error),
      ));
  const name = readingInForce(snapshot?.definition);
  if (isUnder(name, loadSettingsOf(service, table))) return service;
  return withFormer(service, [[table, (await loadReading(log, name))?.settings as TableSettings | undefined]]);
}

/** The same for the folders of some keys, as far as routing goes. It reads cursors, since registering has no lake. */
export async function withLastRouting(service: Service, keys: readonly string[]): Promise<Service> {
  const folders = [...new Set(keys.map((key) => key.slice(0, Math.max(0, key.indexOf("/")))))];
  const unlisted = folders.filter((name) => isTableName(name) && entryNameOf(service.settings, name) === undefined);
  return withRoutingIn(service, await service.records.getEach(unlisted.map((name) => cursorAddress(name))));
}

export function withRoutingIn(service: Service, cursors: readonly (Cursor | undefined)[]): Service {
  return withFormer(
    service,
    cursors.flatMap((cursor) => (cursor ? [[cursor.table, cursor.routing] as const] : [])),
  );
}

export function routingOf(service: Service, table: string): Cursor["routing"] {
  const settings = settingsOf(service.settings, table);
  const { ignore, delivery, onDelete, preset } = settings;
  const mode = semanticsOf(settings).identity.mode as TableSettings["mode"];
  return { mode, ignore, delivery, onDelete, preset, hasEntry: loadSettingsOf(service, table).hasEntry };
}

/** The settings that a table's rows last loaded under, and whether all of its rows have today's identity. */
export async function storedSettingsOf(
  service: Service,
  table: string,
  snapshot: Snapshot | undefined,
): Promise<{ reading?: Reading; hasOneIdentity: boolean }> {
  const today = loadSettingsOf(service, table);
  const reading = await loadReading(service.lake.log(table), readingInForce(snapshot?.definition));
  const isSame =
    !reading || isSameIdentity(semanticsOf(reading.settings).identity, semanticsOf(today).identity, today.renamed);
  return { reading, hasOneIdentity: isSame && !hasMixedIdentities(snapshot?.definition) };
}

/** Whether no load under a table's settings in force, or under earlier ones, has replaced a row. */
export function hasOnlyAppended(inForce: LoadSettings, { definition }: Snapshot): boolean {
  return semanticsOf(inForce).replaces === "nothing" && !hasMixedIdentities(definition);
}
