import { AlluviumError } from "../../errors.ts";
import { parseDuration, parseSize } from "../../units.ts";
import type { MappingMode } from "./column-mapping.ts";
import { normalizeReaders, READERS } from "./lockouts.ts";

export type Configuration = Readonly<Record<string, string>>;

export const CONSTRAINT_PREFIX = "delta.constraints.";
export const FEATURE_PREFIX = "delta.feature.";

const INTERNAL =
  /^delta\.(columnMapping\.maxColumnId|inCommitTimestampEnablement|rowTracking\.materialized|requireCheckpointProtection|universalFormat\.iceberg\.atomicConversion|.*\.internal$)|^alluvium\.erasedAt$/i;

interface Property<Value> {
  readonly fallback: Value;
  readonly read: (text: string) => Value;
}

function choice<const Value extends string>(...values: Value[]): Property<Value> {
  return {
    fallback: values[0] as Value,
    read: (text) =>
      values.find((value) => value.toLowerCase() === text.toLowerCase()) ??
      refuse(`one of ${values.filter(Boolean).join(", ")}`),
  };
}

function flag(fallback = false): Property<boolean> {
  return { fallback, read: (text) => choice("true", "false").read(text) === "true" };
}

function whole<Fallback extends number | undefined>(fallback: Fallback, least: number): Property<number | Fallback> {
  return {
    fallback,
    read: (text) =>
      /^-?\d+$/.test(text) && Number(text) >= least ? Number(text) : refuse(`a whole number from ${least}`),
  };
}

const words: Property<string | undefined> = { fallback: undefined, read: String };

function refuse(expected: string): never {
  throw new Error(`Use ${expected}.`);
}

const DAY = 86_400_000;

/** § Table Properties, without their `delta.` prefix. Durations are milliseconds and sizes bytes. */
const PROPERTIES = {
  appendOnly: flag(),
  checkpointInterval: whole(100, 1),
  checkpointPolicy: choice("classic", "v2"),
  "checkpoint.writeStatsAsJson": flag(true),
  "checkpoint.writeStatsAsStruct": flag(),
  "columnMapping.maxColumnId": whole(0, 0),
  "columnMapping.mode": choice<MappingMode>("none", "name", "id"),
  dataSkippingNumIndexedCols: whole(32, -1),
  dataSkippingStatsColumns: words,
  deletedFileRetentionDuration: { fallback: 7 * DAY, read: parseDuration },
  enableChangeDataFeed: flag(),
  enableDeletionVectors: flag(),
  enableExpiredLogCleanup: flag(true),
  enableIcebergCompatV2: flag(),
  enableInCommitTimestamps: flag(),
  enableRowTracking: flag(),
  enableTypeWidening: flag(),
  inCommitTimestampEnablementTimestamp: whole(undefined, 0),
  inCommitTimestampEnablementVersion: whole(undefined, 0),
  isolationLevel: choice("Serializable", "WriteSerializable"),
  logRetentionDuration: { fallback: 30 * DAY, read: parseDuration },
  minReaderVersion: whole(1, 1),
  minWriterVersion: whole(2, 1),
  "parquet.compression.codec": choice("snappy", "zstd", "gzip", "lz4", "lz4_raw", "uncompressed", "none"),
  requireCheckpointProtectionBeforeVersion: whole(0, 0),
  "rowTracking.materializedRowCommitVersionColumnName": words,
  "rowTracking.materializedRowIdColumnName": words,
  rowTrackingSuspended: flag(),
  setTransactionRetentionDuration: { fallback: undefined as number | undefined, read: parseDuration },
  targetFileSize: { fallback: 256 * 2 ** 20, read: parseSize },
  "universalFormat.enabledFormats": choice("", "iceberg"),
  // Hints to other engines, which ask nothing of a writer.
  "parquet.format.version": choice("1.0.0", "2.12.0"),
  "autoOptimize.autoCompact": words,
  "autoOptimize.optimizeWrite": words,
  randomizeFilePrefixes: flag(),
  randomPrefixLength: whole(2, 1),
  tuneFileSizesForRewrites: flag(),
} satisfies Record<string, Property<unknown>>;

type Name = keyof typeof PROPERTIES;
type ValueOf<Key extends Name> = (typeof PROPERTIES)[Key]["fallback"];

export function property<Key extends Name>(configuration: Configuration, name: Key): ValueOf<Key> {
  const text = configuration[`delta.${name}`];
  if (text === undefined || text === null) return PROPERTIES[name].fallback;
  try {
    return PROPERTIES[name].read(text.trim()) as ValueOf<Key>;
  } catch (cause) {
    const message = `The property delta.${name} cannot be "${text}". ${(cause as Error).message}`;
    throw new AlluviumError("INVALID_ARGUMENT", message, { cause });
  }
}

/** The key as Delta spells it. */
export function canonicalKey(key: string): string {
  if (key.toLowerCase() === READERS) return READERS;
  const name = Object.keys(PROPERTIES).find((each) => `delta.${each}`.toLowerCase() === key.toLowerCase());
  return name ? `delta.${name}` : key;
}

/** Whether a property is a writer's own bookkeeping. Another value would reuse ids, or misdate commits. */
export function isInternal(key: string): boolean {
  return INTERNAL.test(key);
}

/**
 * Checks properties that a user sets, and spells them as every engine reads them. Internal ones are left out, so that
 * one table's properties can be given to another.
 */
export function normalizeProperties(properties: Configuration): Record<string, string> {
  const settable = Object.entries(properties).filter(([key]) => !isInternal(key));
  const entries = settable.map(([typed, text]) => {
    const key = canonicalKey(typed);
    const name = key.slice("delta.".length) as Name;
    if (key === READERS) return [key, normalizeReaders(String(text))];
    if (key.startsWith(FEATURE_PREFIX)) checkFeatureRequest(key, String(text));
    if (!/^delta\./i.test(key) || key.startsWith(FEATURE_PREFIX) || key.startsWith(CONSTRAINT_PREFIX))
      return [key, text];
    if (!Object.hasOwn(PROPERTIES, name)) {
      const known = Object.keys(PROPERTIES)
        .filter((each) => !isInternal(`delta.${each}`))
        .join(", ");
      throw new AlluviumError(
        "INVALID_ARGUMENT",
        `The property ${key} is not supported. After "delta.", use: ${known}.`,
      );
    }
    const value = property({ [key]: String(text) }, name);
    return [key, name.endsWith("Duration") ? intervalOf(value as number) : String(value)];
  });
  return Object.fromEntries(entries);
}

function checkFeatureRequest(key: string, text: string): void {
  const refusal = (remedy: string): AlluviumError =>
    new AlluviumError("INVALID_ARGUMENT", `The property ${key} cannot be "${text}". ${remedy}`);
  if (!/^(supported|enabled)$/i.test(text.trim()))
    throw refusal(
      'It only adds a feature, with the value "supported". To take one away, use ALTER TABLE ... DROP FEATURE.',
    );
  if (key === `${FEATURE_PREFIX}clustering`) throw refusal("Use CLUSTER BY.");
}

/** Other engines read only `interval <count> <unit>`. */
function intervalOf(milliseconds: number): string {
  const units = { days: DAY, hours: 3_600_000, minutes: 60_000, seconds: 1000, milliseconds: 1 };
  const [unit, length] = Object.entries(units).find(([, each]) => milliseconds % each === 0) as [string, number];
  return `interval ${milliseconds / length} ${unit}`;
}
