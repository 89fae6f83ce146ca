/** Which column became which, in a commit that changes a table's definition. */

import { isDeepStrictEqual } from "node:util";
import { fieldId, partsOf } from "./column-mapping.ts";
import { canWiden } from "./schema-evolution.ts";
import type { TableDefinition } from "./table-definition.ts";
import { type DataType, isStruct, type StructField, sameName } from "./types.ts";

export interface ColumnOrigins {
  /** The earlier field of each later one that has one, at every depth. */
  readonly origins: ReadonlyMap<StructField, StructField>;
  /** New fields that came as others beside them went, and so may be those under new names. */
  readonly maybeRenamed: ReadonlySet<StructField>;
  /** Whether the earlier files can be read under the later definition as they are. */
  readonly filesFit: boolean;
  /** Whether some later field is stored under a physical name that its origin, if it has one, did not use. */
  readonly readsOtherData: boolean;
}

/** Fields match by physical name. Those left over match by name, since a rewrite may give a column a new physical one. */
export function columnOrigins(before: TableDefinition, after: TableDefinition): ColumnOrigins {
  const origins = new Map<StructField, StructField>();
  const maybeRenamed = new Set<StructField>();
  const partitions = (each: TableDefinition): string[] => each.partitionFields.map((field) => each.physicalName(field));
  let filesFit = before.mapping === after.mapping && isDeepStrictEqual(partitions(before), partitions(after));
  let readsOtherData = false;

  const byStorage = (old: StructField, now: StructField): boolean =>
    before.physicalName(old) === after.physicalName(now);
  const byName = (old: StructField, now: StructField): boolean => sameName(old.name, now.name);
  // Turning mapping off stores each column under its name.
  const rules = after.mapping === "none" ? [byName, byStorage] : [byStorage, byName];

  // A restore brings back a mapped column under the id that it had.
  const hasReturned = (now: StructField): boolean =>
    (fieldId(now, after.mapping) ?? Infinity) <= Number(before.configuration["delta.columnMapping.maxColumnId"]);

  function matchFields(earlier: readonly StructField[], later: readonly StructField[]): void {
    const lost = new Set(earlier);
    for (const matches of rules) {
      for (const now of later.filter((each) => !origins.has(each))) {
        for (const old of lost) {
          if (!matches(old, now)) continue;
          lost.delete(old);
          origins.set(now, old);
          break;
        }
      }
    }
    if (lost.size > 0 && after.mapping === "none") filesFit = false;
    for (const now of later) {
      const old = origins.get(now);
      if (!old || !byStorage(old, now)) readsOtherData = true;
      if (old) {
        filesFit &&= byStorage(old, now) && fieldId(old, before.mapping) === fieldId(now, after.mapping);
        matchTypes(old.type, now.type);
      } else if (lost.size > 0) {
        if (!hasReturned(now)) maybeRenamed.add(now);
        filesFit = false;
      }
    }
  }

  function matchTypes(old: DataType, now: DataType): void {
    if (typeof old === "string" || typeof now === "string")
      filesFit &&= old === now || old === "void" || canWiden(old, now);
    else if (isStruct(old) && isStruct(now)) matchFields(old.fields, now.fields);
    else if (old.type !== now.type) filesFit = false;
    else for (const [at, [, part]] of partsOf(old).entries()) matchTypes(part, partsOf(now)[at]?.[1] as DataType);
  }

  matchFields(before.schema.fields, after.schema.fields);
  return { origins, maybeRenamed, filesFit, readsOtherData };
}
