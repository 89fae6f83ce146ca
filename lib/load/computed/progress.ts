import type { Action } from "../../delta/protocol/actions.ts";

/** Its `txn` version is the source's version that the table reflects. */
export const followerAppId = (source: string): string => `alluvium-follow/1/${source}`;

export function progressTo(source: string, version: number): Action {
  return { txn: { appId: followerAppId(source), version: BigInt(version), lastUpdated: Date.now() } };
}
