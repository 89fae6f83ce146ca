import { isLosslessNumber, parse } from "lossless-json";
import { selectFiles } from "../data/select-files.ts";
import type { ParamsOption } from "../expression/params.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { physicalPath } from "../protocol/column-mapping.ts";
import { partitionValue } from "../protocol/partition-values.ts";
import { decodePath } from "../protocol/paths.ts";
import { allFields } from "../protocol/schema.ts";
import { parseStatistics, physicalRows } from "../protocol/statistics.ts";
import { type DataType, decimalOf, isStruct } from "../protocol/types.ts";
import { conditionOf } from "./condition.ts";

export interface FilesOptions extends ParamsOption {
  /** Only the files that a scan with this condition would read. */
  readonly where?: string;
}

/** Bounds, which for long text and for times may lie beyond any value. A bigint is a bigint, and a decimal or a time is text. */
export interface ColumnStatistics {
  readonly min?: unknown;
  readonly max?: unknown;
  readonly nullCount?: number;
}

export interface TableFile {
  /** Relative to the table, unless the file lies outside it. */
  readonly path: string;
  readonly size: number;
  /** ISO 8601. */
  readonly modifiedAt: string;
  readonly partitionValues: Readonly<Record<string, string | null>>;
  /** In the file, with the deleted ones. Absent if its writer did not count them. */
  readonly numRecords?: number;
  /** Those that its deletion vector hides. */
  readonly numDeletedRecords: number;
  /** By column, with dots in the names of nested fields. */
  readonly statistics: Readonly<Record<string, ColumnStatistics>>;
}

export async function listFiles(snapshot: Snapshot, options: FilesOptions): Promise<TableFile[]> {
  const { definition } = snapshot;
  const leaves = [...allFields(definition.schema)]
    .filter(({ field, inCollection }) => !inCollection && !isStruct(field.type))
    .map(({ field, path }) => ({
      name: path.join("."),
      type: field.type,
      stored: physicalPath(definition.schema, path, definition.mapping) ?? [],
    }));
  const { files } = await selectFiles(snapshot, conditionOf(options)?.expression);
  return files.map((file) => {
    const stats = parseStatistics<Record<string, unknown>>(file.stats, parse);
    const statistics = leaves.flatMap(({ name, type, stored }) => {
      const find = (member: string): unknown => stored.reduce((tree, key) => Object(tree)[key], stats[member]);
      const [min, max, nullCount] = [
        exactly(find("minValues"), type),
        exactly(find("maxValues"), type),
        exactly(find("nullCount"), "integer"),
      ];
      return (min ?? max ?? nullCount) === undefined ? [] : [[name, { min, max, nullCount }]];
    });
    return {
      path: decodePath(file.path),
      size: file.size,
      modifiedAt: new Date(file.modificationTime).toISOString(),
      partitionValues: Object.fromEntries(
        definition.partitionFields.map((field) => [field.name, partitionValue(definition, file, field)]),
      ),
      numRecords: physicalRows(file),
      numDeletedRecords: file.deletionVector?.cardinality ?? 0,
      statistics: Object.fromEntries(statistics),
    };
  });
}

function exactly(value: unknown, type: DataType): unknown {
  if (!isLosslessNumber(value)) return value ?? undefined;
  if (decimalOf(type)) return value.value;
  return type === "long" ? BigInt(value.value) : Number(value.value);
}
