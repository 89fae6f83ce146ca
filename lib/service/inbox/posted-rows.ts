import { createHash, randomUUID } from "node:crypto";
import { AlluviumError } from "../../errors.ts";
import { routeOf } from "../landing/routing.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { type FileRecord, newRecord, shortHash } from "./file-records.ts";
import { registerObjects } from "./register.ts";

const IDEMPOTENCY_KEPT_SECONDS = 7 * 86_400;

export interface PostedRows {
  readonly bytes: Uint8Array;
  readonly extension: string;
  /** Kept at the end of the key, in place of `extension`. */
  readonly name?: string;
  readonly idempotencyKey?: string;
  readonly awaitNotification?: boolean;
}

/** Lands a request's body as a file. A repeat under the same idempotency key finds the same file. */
export async function landRows(service: Service, table: string, rows: PostedRows): Promise<FileRecord> {
  const name = rows.idempotencyKey === undefined ? randomUUID() : await nameOfRequest(service, table, rows);
  const key = `${table}/posted/${name}${rows.name ? `~${rows.name}` : `.${rows.extension}`}`;
  if (rows.name && !routeOf(service.settings, key).tables.includes(table))
    throw new AlluviumError("INVALID_ARGUMENT", `${rows.name} is named like an unfinished file. Give another name.`);
  const object = await service.landing.create(key, rows.bytes);
  if (rows.awaitNotification) return newRecord(object, table);
  return (await registerObjects(service, [object])).find((record) => record.table === table) as FileRecord;
}

async function nameOfRequest(service: Service, table: string, rows: PostedRows): Promise<string> {
  const { bytes, idempotencyKey = "" } = rows;
  const name = shortHash(idempotencyKey, rows.name ?? rows.extension, createHash("sha256").update(bytes).digest("hex"));
  const address: Address<{ name: string }> = {
    pk: `request#${shortHash(table, idempotencyKey)}`,
    sk: "request",
    attributes: () => ({ expiresAt: Math.ceil(service.now() / 1000) + IDEMPOTENCY_KEPT_SECONDS }),
  };
  if ((await service.records.create(address, { name })).name === name) return name;
  throw new AlluviumError("IDEMPOTENCY_KEY_REUSED", "This Idempotency-Key was used for other rows. Send a new one.");
}
