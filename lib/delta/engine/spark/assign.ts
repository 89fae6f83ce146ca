import { AlluviumError } from "../../../errors.ts";
import { type DataType, findField, type StructField, type StructType, typeName } from "../../protocol/types.ts";
import { convert } from "./cast.ts";
import { isImplicit } from "./coercion.ts";
import type { Typed } from "./typed.ts";

function pairByName(from: StructType, to: StructType): readonly (StructField | undefined)[] | undefined {
  if (from.fields.every(({ name }) => findField(to, name))) return to.fields.map(({ name }) => findField(from, name));
  // `struct(1, 'a')` has only the names that Spark makes up.
  const unnamed = from.fields.every(({ name }, at) => name === `col${at + 1}`);
  return unnamed && from.fields.length === to.fields.length ? from.fields : undefined;
}

/**
 * SQL for `value` as stored in a column of `type`, by Spark's ANSI store assignment. As in Delta's own INSERT, UPDATE
 * and MERGE, text is also accepted for any primitive column, and checked value by value.
 */
export function assign(value: Typed, type: DataType, columnName: string): string {
  const column = `column ${columnName} (${typeName(type)})`;
  return convert(value, type, {
    allows: isImplicit,
    pairFields: pairByName,
    refuse: () =>
      new AlluviumError(
        "SCHEMA_MISMATCH",
        `A ${typeName(value.type)} cannot be stored in ${column}. Cast the value, or change the table's schema.`,
      ),
    complaint: () => `does not fit ${column}. Correct the value, or widen the column.`,
  });
}
