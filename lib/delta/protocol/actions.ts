import { parse as parseLossless, stringify } from "lossless-json";
import { AlluviumError, messageOf } from "../../errors.ts";

/** The actions of § Actions, as they stand in the log. */

export type PartitionValues = Readonly<Record<string, string | null>>;

export interface DeletionVector {
  readonly storageType: "u" | "i" | "p";
  readonly pathOrInlineDv: string;
  readonly offset?: number;
  readonly sizeInBytes: number;
  readonly cardinality: number;
}

export interface DataFile {
  /** A URI, usually relative. Kept exactly as its writer spelt it, since a remove must match it. */
  readonly path: string;
  readonly partitionValues: PartitionValues;
  readonly size: number;
  readonly dataChange: boolean;
  readonly tags?: Readonly<Record<string, string | null>>;
}

export interface AddFile extends DataFile {
  readonly modificationTime: number;
  /** JSON, left as text so that no number is rounded. */
  readonly stats?: string;
  readonly deletionVector?: DeletionVector;
  readonly baseRowId?: number;
  readonly defaultRowCommitVersion?: number;
  readonly clusteringProvider?: string;
}

export interface RemoveFile extends Partial<Omit<AddFile, "modificationTime" | "clusteringProvider">> {
  readonly path: string;
  readonly dataChange: boolean;
  readonly deletionTimestamp?: number;
  readonly extendedFileMetadata?: boolean;
}

export interface Metadata {
  readonly id: string;
  readonly name?: string;
  readonly description?: string;
  readonly format: { readonly provider: string; readonly options?: Readonly<Record<string, string>> };
  readonly schemaString: string;
  readonly partitionColumns: readonly string[];
  readonly configuration: Readonly<Record<string, string>>;
  readonly createdTime?: number;
}

export interface Protocol {
  readonly minReaderVersion: number;
  readonly minWriterVersion: number;
  readonly readerFeatures?: readonly string[];
  readonly writerFeatures?: readonly string[];
}

export interface SetTransaction {
  readonly appId: string;
  readonly version: bigint;
  readonly lastUpdated?: number;
}

export interface DomainMetadata {
  readonly domain: string;
  readonly configuration: string;
  readonly removed: boolean;
}

export interface CommitInfo {
  readonly timestamp?: number;
  readonly inCommitTimestamp?: number;
  readonly operation?: string;
  readonly operationParameters?: Readonly<Record<string, unknown>>;
  readonly operationMetrics?: Readonly<Record<string, unknown>>;
  readonly isBlindAppend?: boolean;
  readonly userMetadata?: string;
  readonly [other: string]: unknown;
}

/** Exactly one member is set. */
export interface Action {
  readonly add?: AddFile;
  readonly remove?: RemoveFile;
  readonly cdc?: DataFile;
  readonly metaData?: Metadata;
  readonly protocol?: Protocol;
  readonly txn?: SetTransaction;
  readonly domainMetadata?: DomainMetadata;
  readonly commitInfo?: CommitInfo;
  readonly sidecar?: { readonly path: string };
  readonly checkpointMetadata?: { readonly version: number };
}

const FILE_ACTION = /^\{"(?:add|remove|cdc)":/;

export interface ParseOptions {
  /** Leave file actions unparsed, where that can be seen from how their line starts. */
  readonly skipFiles?: boolean;
}

/** `name` is the log file's, for errors. */
export function parseActions(text: string, name: string, { skipFiles = false }: ParseOptions = {}): Action[] {
  try {
    return text
      .split("\n")
      .filter((line) => line.trim() !== "" && !(skipFiles && FILE_ACTION.test(line)))
      .map(parseAction);
  } catch (cause) {
    const message = `The log file ${name} is damaged (${messageOf(cause)}). Restore it from a backup.`;
    throw new AlluviumError("CORRUPT_TABLE", message, { cause });
  }
}

function parseAction(line: string): Action {
  const action = JSON.parse(line) as Record<string, Record<string, unknown> | null>;
  // Some writers spell an absent field as null.
  for (const body of [action, ...Object.values(action), action.add?.deletionVector, action.remove?.deletionVector]) {
    const fields = body as Record<string, unknown> | undefined;
    for (const key in fields) if (fields[key] === null) delete fields[key];
  }
  if (action.txn) {
    const exact = parseLossless(line) as { txn: { version: unknown } };
    action.txn.version = BigInt(String(exact.txn.version));
  }
  if (action.add) action.add.partitionValues ??= {};
  return action;
}

export function serializeActions(actions: readonly Action[]): string {
  return actions.map((action) => `${action.txn ? stringify(action) : JSON.stringify(action)}\n`).join("");
}

export function membersOf<Kind extends keyof Action>(
  actions: readonly Action[],
  kind: Kind,
): NonNullable<Action[Kind]>[] {
  return actions.flatMap((action) => action[kind] ?? []) as NonNullable<Action[Kind]>[];
}

/** The tombstone of a file. Spark reads a missing `deletionTimestamp` as long expired. */
export function removeOf(file: AddFile, dataChange: boolean): RemoveFile {
  const { modificationTime: _time, clusteringProvider: _provider, stats, ...kept } = file;
  // The row count lets a table's total follow from its commits alone. The bounds would only make them longer.
  const numRecords = /^\{"numRecords":\d+(?=[,}])/.exec(stats ?? "")?.[0];
  return {
    ...kept,
    ...(numRecords && { stats: `${numRecords}}` }),
    dataChange,
    deletionTimestamp: Date.now(),
    extendedFileMetadata: true,
  };
}

export function totalSize(files: readonly { readonly size: number }[]): number {
  return files.reduce((sum, file) => sum + file.size, 0);
}
