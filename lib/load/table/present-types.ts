import { withExactly } from "../../delta/engine/convert/exactly.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { StructField, StructType } from "../../delta/protocol/types.ts";
import { findField, sameType } from "../../delta/protocol/types.ts";
import type { ReadOptions } from "../reading/format.ts";
import { asUntyped } from "../schema/untyped.ts";

/**
 * Gives rows that were stored, or read, under earlier types those that their columns have in `table`. Each value is
 * converted exactly. With `reading`, text is read as a landed value is.
 */
export async function withTypesIn(earlier: Relation, table: StructType, reading?: ReadOptions): Promise<Relation> {
  let rows = earlier;
  for (const from of earlier.schema.fields) {
    const to = findField(table, from.name);
    if (!to || sameType(from.type, to.type)) continue;
    const untyped = asUntyped(from);
    if (untyped) rows = withExactly(rows, [[untyped, from.name]]);
    else if (reading && isReadAgain(from, to, reading))
      rows = await (await import("./convert-stored-values.ts")).convertStoredValues(rows, to, reading);
    rows = withExactly(rows, [[to, from.name]]);
  }
  return rows;
}

function isReadAgain(from: StructField, to: StructField, { decodeStored }: ReadOptions): boolean {
  if (decodeStored?.(from, to)) return true;
  return from.type === "string" && to.type !== "binary" && to.type !== "variant";
}
