import { AlluviumError } from "../../errors.ts";
import { summarisedLeaves } from "../data/new-files.ts";
import { readFiles, splitBySize } from "../data/read-files.ts";
import type { Workspace } from "../data/workspace.ts";
import { withExactly } from "../engine/convert/exactly.ts";
import { type Summarised, schemasInPlace, summarise } from "../engine/parquet/inspect.ts";
import { partitionRows, positionColumns } from "../engine/parquet/scan-files.ts";
import { parseDatetime } from "../expression/datetime-text.ts";
import { parseType } from "../expression/parse.ts";
import type { AddFile } from "../protocol/actions.ts";
import { withIcebergPrerequisites } from "../protocol/iceberg-compat.ts";
import { encodePath, partitionsInKey } from "../protocol/paths.ts";
import { normalizeProperties } from "../protocol/properties.ts";
import { mergeSchemas } from "../protocol/schema-evolution.ts";
import { serializeStatistics } from "../protocol/statistics.ts";
import {
  type DataType,
  field,
  findField,
  type StructField,
  type StructType,
  sameName,
  struct,
  typeName,
} from "../protocol/types.ts";
import type { Change } from "../transaction/change.ts";
import { checkedDefinition } from "./alter/check-definition.ts";

export interface ConvertRequest {
  /** Spark SQL types of the columns in `name=value` folders. @default bigint or date where every value is one, else string */
  readonly partitionTypes?: Readonly<Record<string, string>>;
  readonly properties?: Readonly<Record<string, string>>;
}

export type ConvertMetrics = Readonly<Record<"numConvertedFiles", number>>;

/** Makes a table of a folder of Parquet files, where they lie. It reads them once, for their statistics. */
export async function planConvert(work: Workspace, request: ConvertRequest): Promise<Change<ConvertMetrics>> {
  const files = await listFiles(work);
  const partitions = await partitionFields(work, files, request.partitionTypes ?? {});
  const layouts: StructType[] = [];
  for (const run of splitBySize(files, ({ size }) => size, work.copies.budget)) {
    layouts.push(...(await schemasInPlace(work.engine, await work.copies.fetch(run))));
  }
  const stored = layouts.reduce(mergeSchemas, struct([]));
  for (const layout of layouts) checkSameTypes(stored, layout, "");
  const schema = struct([...stored.fields.filter(({ name }) => !findField(struct(partitions), name)), ...partitions]);

  const { "delta.columnMapping.mode": mode, ...properties } = normalizeProperties(request.properties ?? {});
  if (mode || withIcebergPrerequisites(properties) !== properties)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      "Column mapping, and so Iceberg, cannot be set while converting. Set it afterwards.",
    );
  const definition = checkedDefinition(undefined, {
    schema,
    partitionBy: partitions.map(({ name }) => name),
    configuration: properties,
  });
  const statistics = new Map<number, Summarised>();
  for await (const part of readFiles(work, definition, files)) {
    for (const [id, each] of await summarise(part, positionColumns(work.engine)[0], summarisedLeaves(definition)))
      statistics.set(id, each);
  }
  return {
    operation: "CONVERT",
    parameters: { numFiles: files.length, partitionedBy: definition.metadata.partitionColumns, collectStats: true },
    metrics: { numConvertedFiles: files.length },
    actions: files.map((file, id) => ({
      add: { ...file, stats: serializeStatistics(statistics.get(id)?.rows ?? 0, statistics.get(id)?.columns ?? []) },
    })),
    adoptsFiles: true,
    definition,
  };
}

async function listFiles({ store }: Workspace): Promise<AddFile[]> {
  const files: AddFile[] = [];
  for await (const { key, size, modifiedAt } of store.list("")) {
    if (size === 0 || key.split("/").some((name) => /^[._][^=]*$/.test(name))) continue;
    if (/\.(?!parquet$|parq$|pq$|snappy$|gz$|zstd$)[a-z]+$/i.test(key)) {
      throw new AlluviumError(
        "UNREADABLE_FILE",
        `${key} is not a Parquet file, and vacuum would later delete it. Move it out of the folder.`,
      );
    }
    const partitionValues = Object.fromEntries(partitionsInKey(key));
    files.push({
      path: encodePath(key),
      partitionValues,
      size,
      modificationTime: Math.floor(modifiedAt),
      dataChange: true,
    });
  }
  if (files.length === 0)
    throw new AlluviumError("NOT_FOUND", `There are no Parquet files under ${store.location}. Check the path.`);
  return files;
}

async function partitionFields(
  work: Workspace,
  files: readonly AddFile[],
  types: Readonly<Record<string, string>>,
): Promise<StructField[]> {
  const names = Object.keys(files[0]?.partitionValues ?? {});
  const odd = files.find((file) => Object.keys(file.partitionValues).join("/") !== names.join("/"));
  if (odd)
    throw new AlluviumError(
      "INVALID_SCHEMA",
      `${odd.path} is not in folders for ${names.join(", ") || "no partition"}, as ${files[0]?.path} is. Move it.`,
    );
  const unknown = Object.keys(types).find((name) => !names.some((each) => sameName(each, name)));
  if (unknown)
    throw new AlluviumError("COLUMN_NOT_FOUND", `No folder is named ${unknown}=value. Check the partition's name.`);

  const fields: StructField[] = [];
  for (const name of names) {
    const values = [...new Set(files.flatMap((file) => file.partitionValues[name] ?? []))];
    const declared = Object.entries(types).find(([each]) => sameName(each, name))?.[1];
    const typed = field(name, declared ? parseType(declared) : inferredType(values));
    const texts = partitionRows(
      work.engine,
      [field(name, "string")],
      values.map((value) => [value]),
      work.engine.hidden("partition"),
    );
    if (declared && values.length > 0) await withExactly(texts, [[typed, name]]).store();
    fields.push(typed);
  }
  return fields;
}

function inferredType(values: readonly string[]): DataType {
  if (values.length === 0) return "string";
  if (values.every((value) => /^(0|-?[1-9]\d{0,17})$/.test(value))) return "long";
  return values.every((value) => /^\d{4}-\d\d-\d\d$/.test(value) && parseDatetime(value)) ? "date" : "string";
}

function checkSameTypes(merged: DataType, own: DataType, path: string): void {
  if (typeof merged !== "string" && typeof own !== "string") {
    if (merged.type === "struct" && own.type === "struct") {
      for (const { name, type } of own.fields)
        checkSameTypes(findField(merged, name)?.type ?? type, type, path ? `${path}.${name}` : name);
      return;
    }
    if (merged.type === "array" && own.type === "array") {
      checkSameTypes(merged.elementType, own.elementType, path);
      return;
    }
  }
  if (own === "void" || typeName(merged) === typeName(own)) return;
  const message = `Column ${path} is ${typeName(merged)} in one file and ${typeName(own)} in another. Append the files to a table instead.`;
  throw new AlluviumError("SCHEMA_MISMATCH", message);
}
