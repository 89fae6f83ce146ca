import { AlluviumError } from "../../errors.ts";
import type { OpenRows } from "../data/row-plan.ts";
import { parseColumnPath } from "../expression/parse.ts";
import { type Configuration, FEATURE_PREFIX, normalizeProperties } from "../protocol/properties.ts";
import { redefine } from "../protocol/redefine.ts";
import { mapLeaves } from "../protocol/schema.ts";
import { asStored, mergeSchemas } from "../protocol/schema-evolution.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { StructType } from "../protocol/types.ts";
import { checkedDefinition } from "./alter/check-definition.ts";

const SCHEMA_MODES = ["strict", "merge", "overwrite"] as const;

/** What a write says about the table itself. */
export interface SchemaOptions {
  /** `strict` refuses new columns, `merge` adds them, and `overwrite` takes the data's schema. @default "strict" */
  readonly schemaMode?: (typeof SCHEMA_MODES)[number];
  /** For a table that exists, it must match. */
  readonly partitionBy?: readonly string[];
  /** For a new table: the columns that `compact` sorts by. */
  readonly clusterBy?: readonly string[];
  /** For a new table. For one that exists, they must match. */
  readonly properties?: Readonly<Record<string, string>>;
  /** For a new table. */
  readonly name?: string;
  /** For a new table. */
  readonly description?: string;
}

/** The table's definition once it can take `rows`. */
export function definitionForWrite(
  current: TableDefinition | undefined,
  rows: Omit<OpenRows, "parts">,
  options: SchemaOptions,
): TableDefinition {
  const { schemaMode = "strict", partitionBy } = options;
  if (!SCHEMA_MODES.includes(schemaMode)) {
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `There is no schema mode "${schemaMode}". Use one of ${SCHEMA_MODES.join(", ")}.`,
    );
  }
  const properties = normalizeProperties(options.properties ?? {});
  const incoming = storedSchema(rows, current, properties);
  if (!current || schemaMode === "overwrite") {
    const clusterBy = options.clusterBy?.map(parseColumnPath);
    const configuration = { ...current?.configuration, ...properties };
    return checkedDefinition(current, {
      ...options,
      schema: asStored(incoming),
      partitionBy,
      clusterBy,
      configuration,
    });
  }
  checkSameLayout(current, partitionBy);
  checkSameProperties(current, properties);
  return schemaMode === "merge"
    ? checkedDefinition(current, { schema: mergeSchemas(current.schema, incoming) })
    : current;
}

/** `timestamp_ntz` raises the protocol past what older readers take, so a time from outside is UTC unless the table has it. */
export function storedSchema(
  rows: Omit<OpenRows, "parts">,
  current: TableDefinition | undefined,
  properties: Configuration = {},
): StructType {
  const allowed = !rows.foreign || current?.supports("timestampNtz") || `${FEATURE_PREFIX}timestampNtz` in properties;
  return allowed
    ? rows.schema
    : (mapLeaves(rows.schema, (type) => (type === "timestamp_ntz" ? "timestamp" : type)) as StructType);
}

export function checkSameLayout(
  { metadata }: TableDefinition,
  partitionBy: readonly string[] | undefined,
  remedy = "Leave partitionBy out, or overwrite the table with schemaMode overwrite.",
): void {
  const spell = (names: readonly string[]): string => names.join(", ") || "nothing";
  if (!partitionBy || spell(partitionBy).toLowerCase() === spell(metadata.partitionColumns).toLowerCase()) return;
  throw new AlluviumError(
    "SCHEMA_MISMATCH",
    `The table is partitioned by ${spell(metadata.partitionColumns)}, not by ${spell(partitionBy)}. ${remedy}`,
  );
}

function checkSameProperties(current: TableDefinition, properties: Configuration): void {
  const wanted = redefine(current, { configuration: { ...current.configuration, ...properties } });
  if (wanted === current) return;
  const keys = Object.keys(properties).filter((key) => properties[key] !== current.configuration[key]);
  const message = `The table exists with another value for ${keys.join(", ")}. Change it with ALTER TABLE ... SET TBLPROPERTIES.`;
  throw new AlluviumError("INVALID_ARGUMENT", message);
}
