import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { AlluviumError } from "../../errors.ts";
import type { Metadata } from "./actions.ts";
import { assignMapping, assignNestedIds, type MappingMode, physicalPath } from "./column-mapping.ts";
import { checkWritable, DEFAULT_PROTOCOL, protocolFor } from "./features.ts";
import { checkIcebergCompatible, withIcebergPrerequisites } from "./iceberg-compat.ts";
import { checkReaders } from "./lockouts.ts";
import { type Configuration, FEATURE_PREFIX, property } from "./properties.ts";
import { serializeSchema, validateSchema } from "./schema.ts";
import { CLUSTERING_DOMAIN, TableDefinition } from "./table-definition.ts";
import { findField, type StructType } from "./types.ts";

export const CHANGE_COLUMNS = { type: "_change_type", version: "_commit_version", time: "_commit_timestamp" } as const;
const MAX_CLUSTERING_COLUMNS = 4;

/** What is left out stays as it was. */
export interface DefinitionChange {
  readonly schema?: StructType;
  readonly partitionBy?: readonly string[];
  readonly clusterBy?: readonly (readonly string[])[];
  /** The whole new set of properties. */
  readonly configuration?: Configuration;
  readonly name?: string;
  readonly description?: string;
  readonly features?: readonly string[];
}

/**
 * The checked definition after a change, or of a new table. It carries the id and unknown metadata forward, maps new
 * columns, and raises the protocol no further than it must. Returns `current` itself when nothing changes.
 */
export function redefine(current: TableDefinition | undefined, change: DefinitionChange): TableDefinition {
  const asked = withIcebergPrerequisites(change.configuration ?? current?.configuration ?? {});
  const isForIceberg = property(asked, "enableIcebergCompatV2");
  const configuration = Object.fromEntries(Object.entries(asked).filter(([key]) => !asksForProtocol(key)));
  const mapping = property(asked, "columnMapping.mode");
  let schema = change.schema ?? (current?.schema as StructType);
  checkMappingChange(current, mapping);
  validateSchema(schema, mapping !== "none");
  if (property(asked, "enableChangeDataFeed")) checkChangeColumnsAreFree(schema);
  if (mapping !== "none") {
    const written = current?.mapping === "none" ? current.schema : undefined;
    const named = assignMapping(schema, property(current?.configuration ?? {}, "columnMapping.maxColumnId"), written);
    const mapped = isForIceberg ? assignNestedIds(named) : named;
    schema = mapped.schema;
    configuration["delta.columnMapping.maxColumnId"] = String(mapped.maxColumnId);
  }
  if (property(asked, "enableRowTracking")) {
    if (property(asked, "rowTrackingSuspended"))
      throw new AlluviumError(
        "INVALID_ARGUMENT",
        "Row tracking cannot be both enabled and suspended. Set one of the two to false.",
      );
    configuration["delta.rowTracking.materializedRowIdColumnName"] ??= `_row-id-col-${randomUUID()}`;
    configuration["delta.rowTracking.materializedRowCommitVersionColumnName"] ??=
      `_row-commit-version-col-${randomUUID()}`;
  }

  const domains = new Map(current?.domains);
  const features = [...(change.features ?? [])];
  const partitionColumns = checkPartitions(schema, change.partitionBy ?? current?.metadata.partitionColumns ?? []);
  const clusterBy = change.clusterBy ?? current?.clusteringColumns ?? [];
  if (isForIceberg) checkIcebergCompatible(current, schema, partitionColumns, asked);
  if (clusterBy.length > 0 || domains.has(CLUSTERING_DOMAIN)) {
    const clusteringColumns = checkClustering(schema, mapping, clusterBy, partitionColumns);
    const stored = JSON.parse(domains.get(CLUSTERING_DOMAIN)?.configuration ?? "{}");
    if (!isDeepStrictEqual(stored.clusteringColumns, clusteringColumns)) {
      const text = JSON.stringify({ clusteringColumns, domainName: CLUSTERING_DOMAIN });
      domains.set(CLUSTERING_DOMAIN, { domain: CLUSTERING_DOMAIN, configuration: text, removed: false });
    }
    features.push("clustering");
  }

  const metadata: Metadata = {
    ...(current?.metadata ?? {
      id: randomUUID(),
      format: { provider: "parquet", options: {} },
      createdTime: Date.now(),
    }),
    ...(change.name === undefined ? {} : { name: change.name }),
    ...(change.description === undefined ? {} : { description: change.description || undefined }),
    schemaString:
      current && isDeepStrictEqual(schema, current.schema) ? current.metadata.schemaString : serializeSchema(schema),
    partitionColumns,
    configuration,
  };
  const protocol = protocolFor(current?.protocol ?? DEFAULT_PROTOCOL, asked, schema, features);
  checkWritable(protocol);
  const sameMetadata = current !== undefined && isDeepStrictEqual(metadata, current.metadata);
  if (sameMetadata && protocol === current.protocol && isDeepStrictEqual(domains, current.domains)) return current;
  const definition = new TableDefinition(protocol, sameMetadata ? current.metadata : metadata, domains);
  // The commit would be refused too, but only once the work had been done.
  checkReaders(current, definition);
  return definition;
}

/** These properties are requests, which the protocol action answers. They are not stored. */
export function asksForProtocol(key: string): boolean {
  return key.startsWith(FEATURE_PREFIX) || key === "delta.minReaderVersion" || key === "delta.minWriterVersion";
}

function checkMappingChange(current: TableDefinition | undefined, mode: MappingMode): void {
  if (!current || current.mapping === mode || (current.mapping === "none" && mode === "name")) return;
  throw new AlluviumError(
    "UNSUPPORTED",
    `Column mapping cannot change from ${current.mapping} to ${mode}, only from none to name. Copy the rows to a new table.`,
  );
}

function checkChangeColumnsAreFree(schema: StructType): void {
  const taken = Object.values(CHANGE_COLUMNS).find((name) => findField(schema, name));
  if (taken) throw invalid(`The change data feed needs the name ${taken}. Rename that column.`);
}

function checkPartitions(schema: StructType, names: readonly string[]): string[] {
  const columns = names.map((name) => {
    const found = findField(schema, name);
    if (!found) throw notFound("partition by", name, schema);
    if (typeof found.type !== "string" || found.type === "variant") {
      throw invalid(`Column ${name} is nested, so it cannot be a partition column. Choose a plain one.`);
    }
    return found.name;
  });
  if (new Set(columns).size < columns.length) throw invalid("A partition column is named twice. Name each once.");
  if (columns.length === schema.fields.length)
    throw invalid("Every column is a partition column. Leave at least one out.");
  return columns;
}

function checkClustering(
  schema: StructType,
  mapping: MappingMode,
  paths: readonly (readonly string[])[],
  partitions: readonly string[],
): string[][] {
  if (partitions.length > 0) throw invalid("A table cannot be both partitioned and clustered. Choose one.");
  if (paths.length > MAX_CLUSTERING_COLUMNS) throw invalid(`Cluster by at most ${MAX_CLUSTERING_COLUMNS} columns.`);
  return paths.map((path) => {
    const physical = physicalPath(schema, path, mapping);
    if (!physical) throw notFound("cluster by", path.join("."), schema);
    return physical;
  });
}

function notFound(verb: string, name: string, schema: StructType): AlluviumError {
  const names = schema.fields.map((field) => field.name).join(", ");
  return new AlluviumError("COLUMN_NOT_FOUND", `There is no column ${name} to ${verb}. The columns are ${names}.`);
}

function invalid(message: string): AlluviumError {
  return new AlluviumError("INVALID_SCHEMA", message);
}
