/**
 * Each distinct reading is stored once under its table, and named by digests of its settings and of its columns. A
 * file's record names the readings that it had, and the table's property names the last: the settings in force.
 */

import { createHash } from "node:crypto";
import { IDENTITY } from "../../delta/data/new-rows.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Metadata } from "../../delta/protocol/actions.ts";
import { CONSTRAINT_PREFIX } from "../../delta/protocol/properties.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { serializeSchema, withMetadata } from "../../delta/protocol/schema.ts";
import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import type { LoadSettings, Reading } from "../settings/settings.ts";
import { SIDE_TABLES_FOLDER } from "./locations.ts";

const FOLDER = `${SIDE_TABLES_FOLDER}/readings/`;
const FORMAT = 1;
const IN_FORCE = "alluvium.reading";
/** Present while the table holds rows that loaded under another identity. Only its whole ledger then explains them. */
export const MIXED_IDENTITIES = "alluvium.mixedIdentities";

/** The readings that this process has stored, so that a warm load makes no request for its own. */
const stored = new WeakMap<DeltaLog, string>();

function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 20);
}

export function digestOfSettings(settings: LoadSettings): string {
  const entries = Object.entries(settings).filter(([, value]) => value !== undefined);
  return digestOf(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Whether a reading, given by its name, is under these settings. */
export function isUnder(name: string | undefined, settings: LoadSettings): boolean {
  return name?.startsWith(digestOfSettings(settings)) === true;
}

export function nameOfReading(settings: LoadSettings, table: TableDefinition): string {
  const columns = table.schema.fields.map((each) => withMetadata(each, { [IDENTITY.highWaterMark]: undefined }));
  const constraints = Object.entries(table.configuration).filter(([key]) => key.startsWith(CONSTRAINT_PREFIX));
  const layout = [serializeSchema(struct(columns)), table.metadata.partitionColumns, constraints.sort()];
  return `${digestOfSettings(settings)}-${digestOf(layout)}`;
}

/** Returns its name. */
export async function storeReading(log: DeltaLog, settings: LoadSettings, table: TableDefinition): Promise<string> {
  const name = nameOfReading(settings, table);
  if (stored.get(log) !== name || readingInForce(table) !== name) {
    const reading: Reading = { settings, table: storedDefinition(table) };
    await putIfAbsent(log.store, `${FOLDER}${name}.json`, Buffer.from(JSON.stringify({ format: FORMAT, ...reading })));
    stored.set(log, name);
  }
  return name;
}

/** Undefined if there is no such reading, as in a clone. */
export async function loadReading({ store }: DeltaLog, name: string | undefined): Promise<Reading | undefined> {
  const key = `${FOLDER}${name}.json`;
  const bytes = name !== undefined && /^[\da-f-]+$/.test(name) && (await store.get(key));
  if (!bytes) return undefined;
  const { format, ...reading } = JSON.parse(new TextDecoder().decode(bytes));
  if (format === FORMAT) return reading;
  throw new AlluviumError("UNSUPPORTED", `${store.location}/${key} is of a later release. Upgrade Alluvium.`);
}

export function readingInForce(table: TableDefinition | undefined): string | undefined {
  return table?.configuration[IN_FORCE];
}

export function withReadingInForce(table: TableDefinition, name: string, mixesIdentities: boolean): TableDefinition {
  const mixed = mixesIdentities && { [MIXED_IDENTITIES]: "true" };
  if (readingInForce(table) === name && !mixed) return table;
  return redefine(table, { configuration: { ...table.configuration, [IN_FORCE]: name, ...mixed } });
}

export function hasMixedIdentities(table: TableDefinition | undefined): boolean {
  return table?.configuration[MIXED_IDENTITIES] !== undefined;
}

export function withoutReading(metadata: Metadata): Metadata {
  const { [IN_FORCE]: _, [MIXED_IDENTITIES]: __, ...configuration } = metadata.configuration;
  return { ...metadata, configuration };
}
