import { AlluviumError } from "../../../errors.ts";
import { fieldId, type MappingMode, physicalName } from "../../protocol/column-mapping.ts";
import { type DataType, field, type StructField, sameName, typeName } from "../../protocol/types.ts";
import { type Engine, fileList } from "../engine.ts";
import { deltaTypeOf, type FileField, type FileType, fileTypeOf } from "../engine-types.ts";
import { elementName, entryParts, mapEntries, mapList, member, packStruct } from "../nested.ts";
import { Relation, type SqlColumn } from "../relation.ts";
import { nullOf } from "../spark/literal.ts";
import { engineType, raise, text } from "../sql-text.ts";
import { holdsVariant, mayHoldJsonNull, withJsonNulls } from "../variant-nulls.ts";
import { checkedTime, legacyCalendars, type TimeEncoding } from "./stored-times.ts";

/** Parquet files of one layout. Their columns are renamed by position, so none can hide the engine's own. */
export interface ParquetGroup {
  /** Positions in the list that was grouped. */
  readonly members: readonly number[];
  readonly fields: readonly FileField[];
  readonly namesById: ReadonlyMap<number, string>;
  readonly times: TimeEncoding;
  /** A `FROM` item, with the columns `c0`, `c1` and so on, `file_index` and `file_row_number`. */
  readonly source: string;
}

/** An operation often reads the same files twice in a row, and files do not change under it. */
const lastGrouped = new WeakMap<Engine, { key: string; groups: readonly ParquetGroup[] }>();

export async function groupParquetFiles(engine: Engine, paths: readonly string[]): Promise<readonly ParquetGroup[]> {
  const [key, last] = [paths.join("\0"), lastGrouped.get(engine)];
  const groups = last?.key === key ? last.groups : await groupByLayout(engine, paths);
  lastGrouped.set(engine, { key, groups });
  return groups;
}

type Layout = [paths: string[], ids: [string, string][] | null, fromSpark: string[] | null, hasInt96: boolean];

async function groupByLayout(engine: Engine, paths: readonly string[]): Promise<ParquetGroup[]> {
  const layouts = await engine.rows<Layout>(`
    SELECT list(file_name), any_value(ids), list(file_name) FILTER (from_spark), bool_or(has_int96) FROM (
      SELECT file_name,
        list([name, duckdb_type, field_id::VARCHAR] ORDER BY column_id) FILTER (column_id > 0) AS layout,
        list([field_id::VARCHAR, name]) FILTER (field_id IS NOT NULL) AS ids,
        bool_or(column_id = 0 AND name = 'spark_schema') AS from_spark,
        count(*) FILTER (type = 'INT96') > 0 AS has_int96
      FROM parquet_schema(${fileList([...new Set(paths)])}) GROUP BY file_name
    ) GROUP BY layout`);
  const calendars = await legacyCalendars(
    engine,
    layouts.flatMap(([, , fromSpark]) => fromSpark ?? []),
  );
  const layoutOf = new Map(layouts.flatMap(([names], at) => names.map((name) => [name, at] as const)));
  const alike = new Map<string, number[]>();
  for (const [at, path] of paths.entries()) {
    const key = JSON.stringify([layoutOf.get(path), calendars.get(path)]);
    if (!alike.get(key)?.push(at)) alike.set(key, [at]);
  }
  const groups: ParquetGroup[] = [];
  for (const members of alike.values()) {
    const files = members.map((position) => paths[position] as string);
    const first = files[0] as string;
    const [, ids, , hasInt96] = layouts[layoutOf.get(first) as number] as Layout;
    const columns = await engine.describe(`SELECT * FROM ${readParquet([first])}`);
    const fields = columns.map(({ name, type }) => ({ name, type: fileTypeOf(type) }));
    const losesNulls = fields.some(({ type }) => holdsVariant(type)) && (await mayHoldJsonNull(engine, files));
    const rows = losesNulls ? await withJsonNulls(engine, files, fields, readParquet) : readParquet(files);
    groups.push({
      members,
      fields,
      namesById: new Map(ids?.map(([id, name]) => [Number(id), name])),
      times: { hasInt96, legacy: calendars.get(first) },
      source: `${rows} AS files(${columns.map((_, column) => `c${column}`).join(", ")})`,
    });
  }
  return groups;
}

function readParquet(paths: readonly string[]): string {
  return `read_parquet(${fileList(paths)}, hive_partitioning = false, can_have_nan = true)`;
}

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
  const at = find(group.fields, wanted);
  return at < 0
    ? nullOf(wanted.type)
    : convert(
        `c${at}`,
        (group.fields[at] as FileField).type,
        wanted.type,
        { find, name: wanted.name, times: group.times },
        0,
      );
}

/** For a top-level column, what becomes of a time that has digits past the microsecond. */
export type NanosecondRule = (column: string) => "refuse" | "round" | "text";

const IN_NANOSECONDS = /^TIMESTAMP(TZ)?_NS$/;

/** The rows of files from outside a table, under the Delta types nearest to their own. */
export function foreignRows(
  engine: Engine,
  group: ParquetGroup,
  extra: readonly SqlColumn[] = [],
  rule: NanosecondRule = () => "refuse",
): Relation {
  const find = (fields: readonly FileField[], column: StructField): number =>
    fields.findIndex(({ name }) => name === column.name);
  const columns = group.fields.map(({ name, type }, at) => {
    const nanoseconds = rule(name);
    const isText = nanoseconds === "text" && type.kind === "leaf" && IN_NANOSECONDS.test(type.name);
    const wanted = isText ? "string" : deltaTypeOf(type, name);
    return {
      field: field(name, wanted),
      sql: convert(`c${at}`, type, wanted, { find, name, nanoseconds, times: group.times }, 0),
    };
  });
  return Relation.from(engine, [...columns, ...extra], group.source);
}

interface Context {
  readonly find: (fields: readonly FileField[], column: StructField) => number;
  readonly name: string;
  readonly times: TimeEncoding;
  /** Without a rule they are cut off. */
  readonly nanoseconds?: ReturnType<NanosecondRule>;
}

function convert(sql: string, stored: FileType, type: DataType, context: Context, depth: number): string {
  const inner = (part: string, from: FileType, to: DataType): string => convert(part, from, to, context, depth + 1);
  if (type === "void" || (stored.kind === "leaf" && /^(SQLNULL|"NULL")$/.test(stored.name))) return nullOf(type);
  if (type === "variant" && stored.kind === "struct") {
    return `variant_bytes_to_variant(${member(sql, "metadata")} || ${member(sql, "value")})`;
  }
  if (typeof type === "string") {
    if (stored.kind === "leaf")
      return convertLeaf(checkedTime(sql, stored.name, context.name, context.times), stored.name, type, context);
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

function convertLeaf(sql: string, stored: string, type: DataType, { name, nanoseconds }: Context): string {
  if (stored === engineType(type)) return sql;
  if (stored === "BLOB" && type === "string") return `decode(${sql})`;
  if (stored === "VARCHAR" && type === "binary") return `encode(${sql})`;
  if (IN_NANOSECONDS.test(stored) && type !== "string") {
    const nanos = `epoch_ns(${sql})`;
    const cut = `(${nanos} - ((${nanos} % 1000) + 1000) % 1000) // 1000`;
    const refusal = `${text(`Column ${name} holds `)} || ${sql} || ', and Delta keeps only microseconds. Round it first. For a landed file, set nanoseconds to round, or declare the column a string.'`;
    const checked = `CASE WHEN ${nanos} % 1000 <> 0 THEN ${raise("BAD_VALUE", refusal)} ELSE ${cut} END`;
    const rounded = `${cut} + (((${nanos} % 1000) + 1000) % 1000) // 500`;
    const micros = nanoseconds === "round" ? rounded : nanoseconds ? checked : cut;
    return `${type === "timestamp" ? "make_timestamptz" : "make_timestamp"}(${micros})`;
  }
  // INT96 has no zone flag, and a cast would go through the calendar.
  if (stored === "TIMESTAMP" && type === "timestamp") return `make_timestamptz(epoch_us(${sql}))`;
  return `CAST(${sql} AS ${engineType(type)})`;
}

/** The byte ranges of a file's column chunks that belong to none of the top-level columns named. */
export async function unwantedChunks(
  engine: Engine,
  path: string,
  names: readonly string[],
): Promise<[number, number][]> {
  const wanted = names.map((name) => `starts_with(lower(path_in_schema) || ', ', lower(${text(`${name}, `)}))`);
  const chunks = await engine.rows(`
    SELECT least(data_page_offset, nullif(dictionary_page_offset, 0)) AS start, total_compressed_size
    FROM parquet_metadata(${fileList([path])}) WHERE NOT (${wanted.join(" OR ") || "false"}) ORDER BY start`);
  return chunks.map(([start, length]) => [Number(start), Number(start) + Number(length)]);
}
