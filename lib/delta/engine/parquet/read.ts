import { AlluviumError } from "../../../errors.ts";
import { fieldId, type MappingMode, physicalName } from "../../protocol/column-mapping.ts";
import { type DataType, field, type StructField, sameName, typeName } from "../../protocol/types.ts";
import { type Engine, fileList } from "../engine.ts";
import { deltaTypeOf, type FileField, type FileType } from "../engine-types.ts";
import { elementName, entryParts, mapEntries, mapList, member, packStruct } from "../nested.ts";
import { Relation, type SqlColumn } from "../relation.ts";
import { nullOf } from "../spark/literal.ts";
import { engineType } from "../sql-text.ts";
import type { ParquetGroup } from "./groups.ts";
import { type NanosecondRule, withMeanings } from "./leaves.ts";

export { groupForeignFiles, groupParquetFiles, type ParquetGroup } from "./groups.ts";
export type { NanosecondRule };

const storedFields = new WeakMap<ParquetGroup, readonly FileField[]>();

/** A table's column as the group's files hold it, or null if they lack it. */
export function storedColumn(group: ParquetGroup, wanted: StructField, mapping: MappingMode): string {
  const find = (fields: readonly FileField[], column: StructField): number => {
    const id = mapping === "id" ? fieldId(column, mapping) : undefined;
    if (id !== undefined && group.namesById.size === 0) {
      throw new AlluviumError(
        "CORRUPT_TABLE",
        "The table maps columns by id, but a data file has no ids. Rewrite that file.",
      );
    }
    const name = id === undefined ? physicalName(column, mapping) : group.namesById.get(id);
    const exact = fields.findIndex((each) => each.name === name);
    return exact >= 0 || name === undefined ? exact : fields.findIndex((each) => sameName(each.name, name));
  };
  const fields = storedFields.get(group) ?? withMeanings(group.fields, group.encoding);
  storedFields.set(group, fields);
  const at = find(fields, wanted);
  const stored = fields[at]?.type;
  return stored ? convert(`c${at}`, stored, wanted.type, { find, name: wanted.name }, 0) : nullOf(wanted.type);
}

/** The rows of a group from `groupForeignFiles`, under the Delta types nearest to their own. */
export function foreignRows(
  engine: Engine,
  group: ParquetGroup,
  extra: readonly SqlColumn[] = [],
  rule: NanosecondRule = () => "refuse",
): Relation {
  const find = (fields: readonly FileField[], column: StructField): number =>
    fields.findIndex(({ name }) => name === column.name);
  const columns = withMeanings(group.fields, group.encoding, rule).map(({ name, type }, at) => {
    const wanted = deltaTypeOf(type, name);
    return { field: field(name, wanted), sql: convert(`c${at}`, type, wanted, { find, name }, 0) };
  });
  return Relation.from(engine, [...columns, ...indexColumn(group), ...extra], group.source);
}

/** It comes last, as a stored index does. */
function indexColumn({ indexes = [] }: ParquetGroup): SqlColumn[] {
  const perFile = (part: "start" | "step"): string =>
    `CAST([${indexes.map((index) => index[part]).join(", ")}] AS BIGINT[])[file_index::BIGINT + 1]`;
  const sql = `${perFile("start")} + ${perFile("step")} * file_row_number`;
  return indexes.slice(0, 1).map(({ name }) => ({ field: field(name, "long"), sql }));
}

interface Context {
  readonly find: (fields: readonly FileField[], column: StructField) => number;
  readonly name: string;
}

function convert(sql: string, stored: FileType, type: DataType, context: Context, depth: number): string {
  const inner = (part: string, from: FileType, to: DataType): string => convert(part, from, to, context, depth + 1);
  if (type === "void" || (stored.kind === "leaf" && /^(SQLNULL|"NULL")$/.test(stored.name))) return nullOf(type);
  if (type === "variant" && stored.kind === "struct") {
    return `variant_bytes_to_variant(${member(sql, "metadata")} || ${member(sql, "value")})`;
  }
  if (typeof type === "string") {
    if (stored.kind === "leaf") return convertLeaf(stored.decode?.(sql) ?? sql, stored.name, type);
  } else if (type.type === "array" && stored.kind === "array") {
    return mapList(sql, depth, inner(elementName(depth), stored.element, type.elementType));
  } else if (type.type === "map" && stored.kind === "map") {
    const [key, value] = entryParts(depth);
    return mapEntries(sql, depth, inner(key, stored.key, type.keyType), inner(value, stored.value, type.valueType));
  } else if (type.type === "struct" && stored.kind === "struct") {
    const members = type.fields.map((each): [string, string] => {
      const found = stored.fields[context.find(stored.fields, each)];
      return [each.name, found ? inner(member(sql, found.name), found.type, each.type) : nullOf(each.type)];
    });
    const same = stored.fields.every(
      ({ name }, at) => members[at]?.[0] === name && members[at][1] === member(sql, name),
    );
    return same && members.length === stored.fields.length ? sql : packStruct(sql, members);
  }
  throw new AlluviumError(
    "CORRUPT_TABLE",
    `A data file holds column ${context.name} in a shape that is not ${typeName(type)}. Restore an earlier version.`,
  );
}

function convertLeaf(sql: string, stored: string, type: DataType): string {
  if (stored === engineType(type)) return sql;
  if (stored === "BLOB" && type === "string") return `decode(${sql})`;
  if (stored === "VARCHAR" && type === "binary") return `encode(${sql})`;
  // A cast would go through the calendar.
  if (stored === "TIMESTAMP" && type === "timestamp") return `make_timestamptz(epoch_us(${sql}))`;
  if (stored === "TIMESTAMPTZ" && type === "timestamp_ntz") return `make_timestamp(epoch_us(${sql}))`;
  return `CAST(${sql} AS ${engineType(type)})`;
}

export interface RowGroup {
  readonly firstRow: number;
  readonly rows: number;
  readonly chunks: readonly ColumnChunk[];
}

export interface ColumnChunk {
  /** In lower case, with `, ` between the names of a nested column. */
  readonly path: string;
  readonly start: number;
  readonly end: number;
  /** Present where they are sure to mean what they say. */
  readonly bounds?: {
    readonly kind: "integer" | "string" | "date" | "time";
    readonly min: string;
    readonly max: string;
  };
  readonly nullCount?: number;
}

/** It reads only the file's footer. */
export async function rowGroupsOf(engine: Engine, path: string): Promise<RowGroup[]> {
  const kind = `CASE WHEN leaf.converted_type = 'UTF8' THEN 'string' WHEN leaf.converted_type = 'DATE' THEN 'date'
    WHEN leaf.converted_type = 'TIMESTAMP_MICROS' THEN 'time'
    WHEN leaf.type IN ('INT32', 'INT64') AND coalesce(leaf.converted_type, leaf.logical_type, 'INT_') LIKE 'INT\\_%' ESCAPE '\\' THEN 'integer' END`;
  const found = await engine.rows<
    [string, string, string, string, string, "integer" | null, string | null, string | null, string | null]
  >(`
    SELECT row_group_id, row_group_num_rows, path_in_schema, least(data_page_offset, nullif(dictionary_page_offset, 0)) AS start,
      total_compressed_size, ${kind}, stats_min_value, stats_max_value, stats_null_count
    FROM parquet_metadata(${fileList([path])}) AS chunk
    LEFT JOIN (FROM parquet_schema(${fileList([path])}) QUALIFY count(*) OVER (PARTITION BY name) = 1) AS leaf ON leaf.name = chunk.path_in_schema
    ORDER BY row_group_id, start`);
  const groups: { firstRow: number; rows: number; chunks: ColumnChunk[] }[] = [];
  // The engine escapes other bytes.
  const isPlain = (bound: string | null): bound is string => bound !== null && /^[ -[\]-~]*$/.test(bound);
  for (const [id, rows, column, start, length, kind, min, max, nulls] of found) {
    const before = groups[Number(id) - 1];
    const group = groups[Number(id)] ?? {
      firstRow: before ? before.firstRow + before.rows : 0,
      rows: Number(rows),
      chunks: [],
    };
    const bounds = kind && isPlain(min) && isPlain(max) ? { kind, min, max } : undefined;
    group.chunks.push({
      path: column.toLowerCase(),
      start: Number(start),
      end: Number(start) + Number(length),
      bounds,
      nullCount: nulls === null ? undefined : Number(nulls),
    });
    groups[Number(id)] = group;
  }
  return groups;
}
