import { randomUUID } from "node:crypto";
import { allFields, mapFields, withMetadata } from "./schema.ts";
import { type DataType, findField, isStruct, type StructField, type StructType } from "./types.ts";

/** § Column Mapping. */

export type MappingMode = "none" | "name" | "id";

const ID = "delta.columnMapping.id";
const PHYSICAL_NAME = "delta.columnMapping.physicalName";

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
