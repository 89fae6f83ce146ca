import type { DataFile } from "./actions.ts";
import { NULL_PARTITION } from "./paths.ts";
import type { TableDefinition } from "./table-definition.ts";
import type { StructField } from "./types.ts";

/** An empty value is null. Some writers key the values in another letter case than the schema's. */
export function partitionValue(
  definition: TableDefinition,
  file: Pick<DataFile, "partitionValues">,
  field: StructField,
): string | null {
  const name = definition.physicalName(field);
  const values = file.partitionValues;
  const key = Object.hasOwn(values, name)
    ? name
    : Object.keys(values).find((each) => each.toLowerCase() === name.toLowerCase());
  const value = (key !== undefined && values[key]) || null;
  // Some writers copy Hive's word for null from the folder's name. Only text could mean it literally.
  return value === NULL_PARTITION && field.type !== "string" ? null : value;
}

export function partitionValues(
  definition: TableDefinition,
  file: Pick<DataFile, "partitionValues">,
): (string | null)[] {
  return definition.partitionFields.map((field) => partitionValue(definition, file, field));
}
