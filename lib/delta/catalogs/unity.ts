/** Tables of a Unity Catalog, reached with the temporary credentials that it gives for each. */

import { AlluviumError, hasCode, messageOf } from "../../errors.ts";
import type { StorageOptions } from "../../storage/aws-config.ts";
import { settingReader } from "../../storage/bucket-store.ts";
import { httpStatusOf, request } from "../../storage/http.ts";
import { parseLocation } from "../../storage/location.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { openStore } from "../../storage/open.ts";
import { RenewingStore } from "../../storage/renewing-store.ts";

/** Credentials are renewed this long before they expire, or halfway through their life if that is later. */
const RENEW_BEFORE_MS = 10 * 60_000;
const LOOPBACK = /^(127\.0\.0\.1|localhost)$/;

interface TableInfo {
  readonly table_id: string;
  readonly data_source_format?: string;
  readonly storage_location?: string;
}

interface TemporaryCredentials {
  readonly aws_temp_credentials?: Readonly<Record<"access_key_id" | "secret_access_key" | "session_token", string>>;
  readonly azure_user_delegation_sas?: { readonly sas_token: string };
  /** Epoch milliseconds. */
  readonly expiration_time?: number;
}

type Ask = <Reply>(path: string, body?: object) => Promise<Reply>;

export async function openUnityTable(
  name: string,
  options: StorageOptions,
  environment = process.env,
): Promise<ObjectStore> {
  const [, fullName] = /^uc:\/\/([^./]+\.[^./]+\.[^./]+)\/?$/i.exec(name) ?? [];
  if (!fullName)
    throw new AlluviumError("INVALID_ARGUMENT", `${name} names no table. Write uc://catalog.schema.table.`);
  const setting = settingReader(options, environment);
  const server = serverOf(
    setting("databricks_host") ?? setting("databricks_workspace_url", "unity_workspace_url", "workspace_url"),
  );
  const ask = asker(
    name,
    server,
    setting("databricks_token") ?? setting("databricks_access_token", "unity_access_token", "access_token"),
  );

  const {
    table_id,
    data_source_format,
    storage_location: location,
  } = await ask<TableInfo>(`tables/${encodeURIComponent(fullName)}`);
  if (data_source_format !== "DELTA" || !location)
    throw new AlluviumError("UNSUPPORTED", `The catalog does not list ${name} as a Delta table. Name another.`);
  const { kind } = parseLocation(location);
  // A catalog that others can edit must not be able to point at this computer's files, or at a server of its choosing.
  if (kind === "local" && LOOPBACK.test(server.hostname)) return openStore(location);
  if (kind === "gcs") return openStore(location, options);
  if (kind !== "s3" && kind !== "azure")
    throw new AlluviumError(
      "UNSUPPORTED",
      `${name} is at ${location}, which is not in a cloud's store. Open it by that location.`,
    );

  const credentials = (operation: string): Promise<TemporaryCredentials> =>
    ask("temporary-table-credentials", { table_id, operation });
  const current = renewing(async () => {
    const given = await credentials("READ_WRITE").catch((error: unknown) =>
      hasCode(error, "FORBIDDEN") ? credentials("READ") : Promise.reject(error),
    );
    return [await openStore(location, withCredentials(options, given)), given.expiration_time ?? Infinity];
  });
  return new RenewingStore((await current()).location, current);
}

function serverOf(address: string | undefined): URL {
  const text = address?.includes("://") ? address : `https://${address}`;
  const url = address && URL.canParse(text) ? new URL(text) : undefined;
  if (url && (url.protocol === "https:" || LOOPBACK.test(url.hostname))) return url;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    "Unity Catalog needs the storage option databricks_host. Give its https address.",
  );
}

function asker(name: string, server: URL, token: string | undefined): Ask {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  return async (path, body) => {
    const init = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    const reply = await request(`${server.origin}/api/2.1/unity-catalog/${path}`, init).catch((cause: unknown) => {
      const status = httpStatusOf(cause) ?? 500;
      if (status === 404)
        throw new AlluviumError("TABLE_NOT_FOUND", `The catalog has no table ${name}. Create it there first.`);
      const isRefused = status === 401 || status === 403;
      const message = `Could not ask the catalog about ${name}: ${messageOf(cause)} ${isRefused ? "Check databricks_token and its grants." : "Try again."}`;
      throw new AlluviumError(isRefused ? "FORBIDDEN" : "STORAGE_FAILED", message, { cause, retryable: status >= 500 });
    });
    return reply.json();
  };
}

/** The caller's region and endpoint stay. The caller's own keys do not, so that the catalog's grants decide. */
function withCredentials(options: StorageOptions, given: TemporaryCredentials): StorageOptions {
  const kept = Object.entries(options).filter(([name]) => !/key|token|secret|profile/i.test(name));
  const sas = given.azure_user_delegation_sas?.sas_token;
  return { ...Object.fromEntries(kept), ...given.aws_temp_credentials, ...(sas && { azure_storage_sas_key: sas }) };
}

/** Calls `open` again when the time that it gave is near. Callers that come meanwhile share the one call. */
function renewing(open: () => Promise<[ObjectStore, expiresAt: number]>): () => Promise<ObjectStore> {
  let store: Promise<ObjectStore>;
  let renewAt = 0;
  return () => {
    if (Date.now() < renewAt) return store;
    renewAt = Infinity;
    store = open().then(
      ([opened, expiresAt]) => {
        renewAt = expiresAt - Math.min(RENEW_BEFORE_MS, (expiresAt - Date.now()) / 2);
        return opened;
      },
      (error: unknown) => {
        renewAt = 0;
        throw error;
      },
    );
    return store;
  };
}
