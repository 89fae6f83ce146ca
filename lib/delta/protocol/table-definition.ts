import { AlluviumError } from "../../errors.ts";
import type { DomainMetadata, Metadata, Protocol } from "./actions.ts";
import { type MappingMode, physicalName, physicalPath } from "./column-mapping.ts";
import { supports } from "./features.ts";
import { wantsIceberg } from "./iceberg-compat.ts";
import { type Configuration, property } from "./properties.ts";
import { allFields, parseSchema } from "./schema.ts";
import { checkTypeChanges, TYPE_CHANGES } from "./schema-evolution.ts";
import { field, findField, type StructField, type StructType } from "./types.ts";

export const CLUSTERING_DOMAIN = "delta.clustering";
export const ROW_TRACKING_DOMAIN = "delta.rowTracking";

/** The hidden columns in which a rewritten row keeps its id and its commit version. */
export interface RowTrackingColumns {
  readonly id: StructField;
  readonly version: StructField;
}

/** What a table is, apart from its files. Immutable. */
export class TableDefinition {
  readonly schema: StructType;
  readonly mapping: MappingMode;
  readonly partitionFields: readonly StructField[];

  constructor(
    readonly protocol: Protocol,
    readonly metadata: Metadata,
    readonly domains: ReadonlyMap<string, DomainMetadata> = new Map(),
  ) {
    this.schema = parseSchema(metadata.schemaString);
    if (metadata.schemaString.includes(TYPE_CHANGES)) checkTypeChanges(this.schema);
    // § Column Mapping: the property counts only where the protocol has the feature.
    const maps = protocol.minReaderVersion === 2 || protocol.readerFeatures?.includes("columnMapping");
    this.mapping = maps ? this.property("columnMapping.mode") : "none";
    this.partitionFields = metadata.partitionColumns.map((name) => {
      const found = findField(this.schema, name);
      if (found) return found;
      throw new AlluviumError("CORRUPT_TABLE", `The partition column ${name} is not in the schema. Repair the log.`);
    });
  }

  get configuration(): Configuration {
    return this.metadata.configuration;
  }

  property<Key extends Parameters<typeof property>[1]>(name: Key): ReturnType<typeof property<Key>> {
    return property(this.configuration, name);
  }

  supports(feature: string): boolean {
    return supports(this.protocol, feature);
  }

  physicalName(column: StructField): string {
    return physicalName(column, this.mapping);
  }

  get writesChanges(): boolean {
    return this.property("enableChangeDataFeed");
  }

  get writesDeletionVectors(): boolean {
    return this.supports("deletionVectors") && this.property("enableDeletionVectors");
  }

  get hasInCommitTimestamps(): boolean {
    return this.supports("inCommitTimestamp") && this.property("enableInCommitTimestamps");
  }

  /** Whether the data files must suit Iceberg's readers too. */
  get isIcebergCompatible(): boolean {
    return this.supports("icebergCompatV2") && this.property("enableIcebergCompatV2");
  }

  get writesIceberg(): boolean {
    return this.isIcebergCompatible && wantsIceberg(this.configuration);
  }

  get storesPartitionColumns(): boolean {
    return this.supports("materializePartitionColumns") || this.isIcebergCompatible;
  }

  get assignsRowIds(): boolean {
    return this.supports("rowTracking") && !this.property("rowTrackingSuspended");
  }

  get rowTracking(): RowTrackingColumns | undefined {
    const id = this.property("rowTracking.materializedRowIdColumnName");
    const version = this.property("rowTracking.materializedRowCommitVersionColumnName");
    if (!this.supports("rowTracking") || !this.property("enableRowTracking") || !id || !version) return undefined;
    return { id: field(id, "long"), version: field(version, "long") };
  }

  /** Logical paths. The domain holds physical ones. */
  get clusteringColumns(): (readonly string[])[] {
    const domain = this.domains.get(CLUSTERING_DOMAIN);
    if (!domain) return [];
    const { clusteringColumns = [] } = JSON.parse(domain.configuration) as { clusteringColumns?: string[][] };
    const paths = [...allFields(this.schema)].map(({ path }) => path);
    return clusteringColumns.flatMap((stored) =>
      paths.filter((path) => physicalPath(this.schema, path, this.mapping)?.join("\0") === stored.join("\0")),
    );
  }
}
