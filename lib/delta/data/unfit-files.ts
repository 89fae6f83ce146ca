/** Data files that hold the right rows, but that some other reader would refuse or misread until they are written again. */

import { GREGORIAN_MARK, legacyCalendarOf } from "../../parquet/calendar.ts";
import { ParquetError } from "../../parquet/errors.ts";
import type { Outline } from "../../parquet/file.ts";
import { type SchemaNode, schemaFrom } from "../../parquet/schema.ts";
import { filterByFooter } from "../log/footers.ts";
import type { AddFile } from "../protocol/actions.ts";
import { fieldId, nestedId, partsOf, physicalName } from "../protocol/column-mapping.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { type DataType, isStruct, type StructField } from "../protocol/types.ts";
import { writerFor } from "./new-files.ts";
import type { Workspace } from "./workspace.ts";

/** In a file's statistics, a date or a time before 1900. */
const OLD_DAY = /":"(-\d+|0\d{3}|1[0-8]\d\d)-\d\d-\d\d/;

/** It reads every file's footer. */
export function unfitFiles(work: Workspace, table: TableDefinition, files: readonly AddFile[]): Promise<AddFile[]> {
  const wantsRawLz4 = writerFor(work, table).compression === "lz4_raw";
  return filterByFooter(
    work.store,
    files,
    (footer, file) =>
      file.deletionVector !== undefined ||
      (footer.hasRawLz4 && !wantsRawLz4) ||
      (!footer.keyValues.has(GREGORIAN_MARK.key) && OLD_DAY.test(file.stats ?? "")) ||
      (table.isIcebergCompatible && !suitsIceberg(table, footer)),
  );
}

/** Iceberg goes by a file's field ids if it has any, and otherwise by exact names. It knows only one calendar. */
function suitsIceberg({ schema }: TableDefinition, footer: Outline): boolean {
  const { dateTime, int96 } = legacyCalendarOf(footer.keyValues);
  const columns = columnsIn(footer);
  if (dateTime || int96 || !columns) return false;
  const hasIds = footer.schema.slice(1).some((element) => element.fieldId !== undefined);

  const isAs = (node: SchemaNode | undefined, name: string, id: number | undefined): node is SchemaNode =>
    node?.name === name && node.repetition !== "repeated" && (!hasIds || node.fieldId === id);

  const hasFields = (nodes: readonly SchemaNode[], fields: readonly StructField[]): boolean => {
    const byName = new Map(fields.map((field) => [physicalName(field, "name").toLowerCase(), field]));
    return nodes.every((node) => {
      const field = byName.get(node.name.toLowerCase());
      // A column that the table lacks must not pass for one that it has, or will have.
      if (!field) return node.fieldId === undefined;
      return isAs(node, physicalName(field, "name"), fieldId(field, "id")) && holds(node, field, field.type, []);
    });
  };

  const holds = (
    { type: stored, children = [] }: SchemaNode,
    field: StructField,
    type: DataType,
    path: readonly string[],
  ): boolean => {
    if (typeof type === "string") return stored !== "int96";
    if (isStruct(type)) return hasFields(children, type.fields);
    return partsOf(type).every(([word, part], at) => {
      const node = children[0]?.children?.[at];
      return isAs(node, word, nestedId(field, [...path, word])) && holds(node, field, part, [...path, word]);
    });
  };

  return hasFields(columns, schema.fields);
}

/** Undefined for a schema that only the engine can make sense of. */
function columnsIn({ schema }: Outline): SchemaNode[] | undefined {
  try {
    return schemaFrom(schema);
  } catch (error) {
    if (error instanceof ParquetError) return undefined;
    throw error;
  }
}
