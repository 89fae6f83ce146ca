import { AlluviumError } from "../../errors.ts";
import type { Protocol } from "./actions.ts";
import { CONSTRAINT_PREFIX, type Configuration, FEATURE_PREFIX, property } from "./properties.ts";
import { allFields, containsType } from "./schema.ts";
import { TYPE_CHANGES } from "./schema-evolution.ts";
import type { StructType } from "./types.ts";

type Use = (configuration: Configuration, schema: StructType) => boolean;

interface Feature {
  /** Readers must know it too. */
  readonly reader?: true;
  /** The writer version that implies it, from before features had names. */
  readonly legacy?: number;
  readonly readOnly?: true;
  readonly needs?: string;
  /** Whether a table's metadata calls for it. */
  readonly used?: Use;
}

function enabled(name: Parameters<typeof property>[1]): Use {
  return (configuration) => property(configuration, name) === true;
}

function onAColumn(key: string): Use {
  return (_, schema) => [...allFields(schema)].some(({ field }) => key in field.metadata);
}

const FEATURES: Readonly<Record<string, Feature>> = {
  appendOnly: { legacy: 2, used: enabled("appendOnly") },
  invariants: { legacy: 2, used: (_, schema) => [...allFields(schema)].some(({ field }) => !field.nullable) },
  checkConstraints: { legacy: 3, used: (all) => Object.keys(all).some((key) => key.startsWith(CONSTRAINT_PREFIX)) },
  changeDataFeed: { legacy: 4, used: enabled("enableChangeDataFeed") },
  generatedColumns: { legacy: 4, used: onAColumn("delta.generationExpression") },
  columnMapping: { reader: true, legacy: 5, used: (all) => property(all, "columnMapping.mode") !== "none" },
  identityColumns: { legacy: 6, used: onAColumn("delta.identity.start") },
  allowColumnDefaults: { used: onAColumn("CURRENT_DEFAULT") },
  checkpointProtection: {},
  clustering: { needs: "domainMetadata" },
  deletionVectors: { reader: true, used: enabled("enableDeletionVectors") },
  domainMetadata: {},
  icebergCompatV1: { readOnly: true },
  icebergCompatV2: { used: enabled("enableIcebergCompatV2") },
  inCommitTimestamp: { used: enabled("enableInCommitTimestamps") },
  materializePartitionColumns: {},
  rowTracking: { needs: "domainMetadata", used: enabled("enableRowTracking") },
  timestampNtz: { reader: true, used: (_, schema) => containsType(schema, "timestamp_ntz") },
  typeWidening: {
    reader: true,
    used: (all, schema) => property(all, "enableTypeWidening") || onAColumn(TYPE_CHANGES)(all, schema),
  },
  v2Checkpoint: { reader: true, used: (all) => property(all, "checkpointPolicy") === "v2" },
  vacuumProtocolCheck: { reader: true },
  variantShredding: { reader: true, needs: "variantType" },
  variantType: { reader: true, used: (_, schema) => containsType(schema, "variant") },
};

export const DEFAULT_PROTOCOL: Protocol = { minReaderVersion: 1, minWriterVersion: 2 };
const NAMED_READER = 3;
const NAMED_WRITER = 7;

function featureNamed(name: string): Feature | undefined {
  const stable = name.replace(/^(typeWidening|variantType|variantShredding)-preview$/, "$1");
  return Object.hasOwn(FEATURES, stable) ? FEATURES[stable] : undefined;
}

/** Listed, or implied by a legacy writer version. */
export function featuresOf(protocol: Protocol): readonly string[] {
  if (protocol.minWriterVersion >= NAMED_WRITER) return protocol.writerFeatures ?? [];
  const isImplied = ({ legacy = NAMED_WRITER, reader }: Feature): boolean =>
    legacy <= protocol.minWriterVersion && (!reader || protocol.minReaderVersion > 1);
  return Object.keys(FEATURES).filter((name) => isImplied(FEATURES[name] as Feature));
}

export function supports(protocol: Protocol, name: string): boolean {
  return featuresOf(protocol).some((each) => each === name || each === `${name}-preview`);
}

export function checkReadable(protocol: Protocol): void {
  if (protocol.minReaderVersion > NAMED_READER)
    throw unsupported("read", `reader version ${protocol.minReaderVersion}`);
  const unknown = (protocol.readerFeatures ?? []).filter((name) => !featureNamed(name));
  if (unknown.length > 0) throw unsupported("read", `the feature ${unknown.join(", ")}`);
}

/** Vacuum, checkpoints and log cleanup are writes too. */
export function checkWritable(protocol: Protocol): void {
  checkReadable(protocol);
  if (protocol.minWriterVersion > NAMED_WRITER)
    throw unsupported("write", `writer version ${protocol.minWriterVersion}`);
  const refused = featuresOf(protocol).filter((name) => !featureNamed(name) || featureNamed(name)?.readOnly);
  if (refused.length > 0) throw unsupported("write", `the feature ${refused.join(", ")}`);
}

function unsupported(verb: string, what: string): AlluviumError {
  return new AlluviumError("UNSUPPORTED", `Alluvium cannot ${verb} a table with ${what}. Use an engine that has it.`);
}

/** The lowest protocol, never below `current`, that a table's metadata and the `asked` features allow. */
export function protocolFor(
  current: Protocol,
  configuration: Configuration,
  schema: StructType,
  asked: readonly string[],
): Protocol {
  const named = Object.keys(configuration).flatMap((key) => key.split(FEATURE_PREFIX).slice(1));
  const used = Object.keys(FEATURES).filter((name) => FEATURES[name]?.used?.(configuration, schema));
  const wanted = [...used, ...asked, ...named].flatMap((name) => [name, featureNamed(name)?.needs ?? name]);
  const missing = wanted.filter((name) => !supports(current, name));
  const writer = Math.max(
    current.minWriterVersion,
    "delta.minWriterVersion" in configuration ? property(configuration, "minWriterVersion") : 1,
    property(configuration, "minReaderVersion") >= NAMED_READER ? NAMED_WRITER : 1,
    ...missing.map((name) => featureNamed(name)?.legacy ?? NAMED_WRITER),
    // Writer version 6 implies column mapping, which would shut out readers for a feature that concerns only writers.
    missing.includes("identityColumns") && !used.includes("columnMapping") ? NAMED_WRITER : 1,
  );
  const impliesMapping = writer < NAMED_WRITER && writer >= 5 && writer > current.minWriterVersion;
  const maps = used.includes("columnMapping") || (impliesMapping && !("delta.minReaderVersion" in configuration));
  const least = Math.max(current.minReaderVersion, property(configuration, "minReaderVersion"), maps ? 2 : 1);
  if (missing.length === 0 && writer === current.minWriterVersion && least === current.minReaderVersion) return current;
  if (writer !== NAMED_WRITER) return { minReaderVersion: least, minWriterVersion: writer };

  // Moving to named features must list what the old version implied.
  return protocolWith([...new Set([...featuresOf(current), ...missing])], least);
}

/** The lowest protocol that names these features. */
export function protocolWith(writerFeatures: readonly string[], leastReader = 1): Protocol {
  const readerFeatures = writerFeatures.filter((name) => featureNamed(name)?.reader);
  const minReaderVersion = Math.max(
    leastReader,
    ...readerFeatures.map((name) => (name === "columnMapping" ? 2 : NAMED_READER)),
  );
  const protocol = { minReaderVersion, minWriterVersion: NAMED_WRITER, writerFeatures };
  return minReaderVersion >= NAMED_READER ? { ...protocol, readerFeatures } : protocol;
}
