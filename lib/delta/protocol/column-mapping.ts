import { randomUUID } from "node:crypto";
import { allFields, mapFields, withMetadata } from "./schema.ts";
import { type DataType, findField, isStruct, type StructField, type StructType } from "./types.ts";

/** § Column Mapping. */

export type MappingMode = "none" | "name" | "id";

const ID = "delta.columnMapping.id";
const PHYSICAL_NAME = "delta.columnMapping.physicalName";
const NESTED_IDS = "delta.columnMapping.nested.ids";
/** The protocol's name for the same ids. Spark does not write it, and deltalake and Polars refuse a table that has it. */
export const PARQUET_NESTED_IDS = "parquet.field.nested.ids";

/** A field's name in data files, statistics and partition values. */
export function physicalName(field: StructField, mode: MappingMode): string {
  return mode === "none" ? field.name : ((field.metadata[PHYSICAL_NAME] as string | undefined) ?? field.name);
}

export function fieldId(field: StructField, mode: MappingMode): number | undefined {
  return mode === "none" ? undefined : (field.metadata[ID] as number | undefined);
}

/** Undefined when the path does not lead through structs to a field. */
export function physicalPath(schema: StructType, path: readonly string[], mode: MappingMode): string[] | undefined {
  const names: string[] = [];
  let type: DataType = schema;
  for (const name of path) {
    const field: StructField | undefined = isStruct(type) ? findField(type, name) : undefined;
    if (!field) return undefined;
    names.push(physicalName(field, mode));
    type = field.type;
  }
  return names;
}

export interface MappedSchema {
  readonly schema: StructType;
  readonly maxColumnId: number;
}

/** Gives an id and a physical name to each field that lacks them. Fields of `written` keep the name their files use. */
export function assignMapping(schema: StructType, maxColumnId: number, written: StructType | undefined): MappedSchema {
  const stored = new Set([...allFields(written ?? "void")].map(({ path }) => path.join("\0")));
  const fields = [...allFields(schema)];
  let last = fields.reduce((most, { field }) => Math.max(most, fieldId(field, "id") ?? 0), maxColumnId);
  const keepsName = new Set(fields.filter(({ path }) => stored.has(path.join("\0"))).map(({ field }) => field));
  const mapped = mapFields(schema, (field) =>
    withMetadata(field, {
      [ID]: field.metadata[ID] ?? ++last,
      [PHYSICAL_NAME]: field.metadata[PHYSICAL_NAME] ?? (keepsName.has(field) ? field.name : `col-${randomUUID()}`),
    }),
  );
  return { schema: mapped, maxColumnId: last };
}

/** The id of an array's `element` or a map's `key` or `value`, at a path of those words inside a field. */
export function nestedId(field: StructField, path: readonly string[]): number | undefined {
  const ids = (field.metadata[NESTED_IDS] ?? field.metadata[PARQUET_NESTED_IDS] ?? {}) as Record<string, number>;
  return [physicalName(field, "name"), field.name].map((name) => ids[[name, ...path].join(".")]).find(Boolean);
}

/** The parts of an array or a map, by the words that lead to them. */
export function partsOf(type: DataType): [word: string, type: DataType][] {
  if (typeof type === "string" || isStruct(type)) return [];
  return type.type === "array"
    ? [["element", type.elementType]]
    : [
        ["key", type.keyType],
        ["value", type.valueType],
      ];
}

/** Gives an id to each part of an array or a map that lacks one, as Iceberg needs. */
export function assignNestedIds({ schema, maxColumnId }: MappedSchema): MappedSchema {
  const pathsIn = (type: DataType): string[][] =>
    partsOf(type).flatMap(([word, part]) => [[word], ...pathsIn(part).map((path) => [word, ...path])]);
  const taken = [...allFields(schema)].flatMap(({ field }) =>
    pathsIn(field.type).map((path) => nestedId(field, path) ?? 0),
  );
  let last = taken.reduce((most, id) => Math.max(most, id), maxColumnId);
  const numbered = mapFields(schema, (field) => {
    const paths = pathsIn(field.type);
    if (paths.every((path) => nestedId(field, path))) return field;
    const ids = paths.map((path) => [
      [physicalName(field, "name"), ...path].join("."),
      nestedId(field, path) ?? ++last,
    ]);
    return withMetadata(field, { [NESTED_IDS]: Object.fromEntries(ids), [PARQUET_NESTED_IDS]: undefined });
  });
  return { schema: numbered, maxColumnId: last };
}

/** A field that has its nested ids under both keys keeps only Spark's. */
export function withNestedIdsOnce(schema: StructType): StructType {
  return mapFields(schema, (field) =>
    NESTED_IDS in field.metadata ? withMetadata(field, { [PARQUET_NESTED_IDS]: undefined }) : field,
  );
}
