import { parse, stringify } from "lossless-json";
import type { ObjectStore } from "../../storage/object-store.ts";
import { type Action, membersOf, parseActions } from "../protocol/actions.ts";
import { LOG_FOLDER, versionName } from "./listing.ts";

/** § Version Checksum File. Beside a checkpoint, it gives all but the files without decoding any Parquet. */

export function checksumKey(version: number): string {
  return `${LOG_FOLDER}${versionName(version)}.crc`;
}

/** `head` is every action of a checkpoint but its files. */
export function encodeChecksum(head: readonly Action[], totals: object): Uint8Array {
  const checksum = {
    ...totals,
    numMetadata: 1,
    numProtocol: 1,
    setTransactions: membersOf(head, "txn"),
    domainMetadata: membersOf(head, "domainMetadata"),
    metadata: membersOf(head, "metaData")[0],
    protocol: membersOf(head, "protocol")[0],
  };
  return Buffer.from(`${stringify(checksum)}\n`);
}

/** Undefined unless the file says all that a checkpoint's head does. It is only a shortcut, so it may be damaged. */
export async function headInChecksum(store: ObjectStore, version: number): Promise<Action[] | undefined> {
  const bytes = await store.get(checksumKey(version));
  try {
    const { protocol, metadata, setTransactions, domainMetadata } = parse(new TextDecoder().decode(bytes)) as Record<
      string,
      object[]
    >;
    if (!protocol || !metadata || !setTransactions || !domainMetadata) return undefined;
    const actions = [
      { protocol },
      { metaData: metadata },
      ...setTransactions.map((txn) => ({ txn })),
      ...domainMetadata.map((each) => ({ domainMetadata: each })),
    ];
    const head = parseActions(actions.map((action) => stringify(action)).join("\n"), checksumKey(version));
    return head.every(isComplete) ? head : undefined;
  } catch {
    return undefined;
  }
}

/** Throws if a schema is not JSON. */
function isComplete({ protocol, metaData, txn, domainMetadata }: Action): boolean {
  if (protocol) return protocol.minReaderVersion > 0 && protocol.minWriterVersion > 0;
  if (metaData) return Array.isArray(JSON.parse(metaData.schemaString).fields);
  if (txn) return txn.appId !== undefined && txn.version !== undefined;
  return domainMetadata?.domain !== undefined;
}
