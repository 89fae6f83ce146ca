/** The marks that an erase leaves in a table. */

import type { Action, CommitInfo } from "./actions.ts";
import type { TableDefinition } from "./table-definition.ts";

export const ERASE_OPERATION = "ERASE";
/** A property: when rows were last erased, in epoch milliseconds. Changing it makes every transaction in flight start again. */
export const ERASED_AT = "alluvium.erasedAt";
export const ERASED_REASON = "Rows were erased in a later version, and this one may have held them.";

export function erasedAt(definition: TableDefinition | undefined): number | undefined {
  const time = definition?.configuration[ERASED_AT];
  return time === undefined ? undefined : Number(time);
}

export function isErased(info: CommitInfo | undefined): boolean {
  return info?.erased !== undefined;
}

/**
 * What takes the place of a commit that may name erased rows. A deleted commit's version could be claimed again by a slow
 * writer. It asks for a feature that no reader has, so that none takes it for a commit of nothing.
 */
export function erasedCommit(actions: readonly Action[]): Action[] {
  const info = actions.find(({ commitInfo }) => commitInfo)?.commitInfo ?? {};
  const { inCommitTimestamp, timestamp, operation, readVersion, alluvium } = info;
  const version = operation === "RESTORE" ? info.operationParameters?.version : undefined;
  const kept = { inCommitTimestamp, timestamp, operation, operationParameters: { version }, readVersion, alluvium };
  const features = ["erasedByAlluvium"];
  return [
    { commitInfo: { ...kept, erased: ERASED_REASON } },
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: features, writerFeatures: features } },
    ...actions.filter(({ txn }) => txn),
  ];
}
