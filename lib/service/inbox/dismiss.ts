import { AlluviumError } from "../../errors.ts";
import type { Service } from "../service.ts";
import { type FileRecord, recordAddress } from "./file-records.ts";
import { afterRestores, nextRecord } from "./file-state.ts";
import { unfollowedRestores } from "./log-notes.ts";
import { findFiles } from "./reports.ts";

/** Accepts that the table lacks the newest version of a key, which was rejected. Repeating it is harmless. */
export async function dismissRejected(service: Service, table: string, key: string): Promise<FileRecord> {
  const { records } = service;
  const restores = await unfollowedRestores(service, table);
  const [file] = (await findFiles(records, table, { key, limit: 1 }, restores)).files;
  if (!file)
    throw new AlluviumError(
      "NOT_FOUND",
      `${key} has not landed for ${table}. "alluvium files ${table}" lists what has.`,
    );
  const event = { type: "dismissed", generation: file.generation } as const;
  const stored = await records.update(
    recordAddress(file),
    (record) => record && nextRecord(afterRestores(record, restores), event),
  );
  if (stored?.isDismissed) return stored;
  const { state } = afterRestores(stored ?? file, restores);
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    state === "rejected"
      ? `${file.key} has just been retried, and rejected again. Read its new reason, and then dismiss it.`
      : `The newest version of ${file.key} is ${state}, and only a rejected file can be dismissed. "alluvium files ${table} --state rejected" lists those.`,
  );
}
