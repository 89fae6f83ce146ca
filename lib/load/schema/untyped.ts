/**
 * A column that has held only nulls or empty lists has no type yet. The loader calls that type `void`. A table stores
 * it as a string, which every reader knows, and marks the field so that its first real values can choose its type.
 */

import { containsType, mapFields, withMetadata } from "../../delta/protocol/schema.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { type DataType, type StructType, struct } from "../../delta/protocol/types.ts";
import { elementTypeOf, fieldFor } from "./names.ts";

const UNTYPED = "alluvium.untyped";

/** What is inside all of a type's lists. */
function innermost(type: DataType): DataType {
  return typeof type === "object" && type.type === "array" ? innermost(type.elementType) : type;
}

function withInnermost(type: DataType, inner: DataType): DataType {
  if (typeof type === "string" || type.type !== "array") return inner;
  return { ...type, elementType: withInnermost(type.elementType, inner) };
}

/** A stored schema, with `void` in each field that is marked. */
export function withVoids(stored: StructType): StructType {
  return mapFields(stored, (each) => {
    // Another writer's own `void` must stay one.
    if (innermost(each.type) === "void") return withMetadata(each, { [UNTYPED]: false });
    if (!each.metadata[UNTYPED]) return each;
    const type = innermost(each.type) === "string" ? withInnermost(each.type, "void") : each.type;
    return { ...withMetadata(each, { [UNTYPED]: undefined }), type };
  });
}

/** The reverse of `withVoids`. */
export function withMarks(schema: StructType): StructType {
  return mapFields(schema, (each) =>
    innermost(each.type) === "void" && each.metadata[UNTYPED] !== false
      ? { ...withMetadata(each, { [UNTYPED]: true }), type: withInnermost(each.type, "string") }
      : withMetadata(each, { [UNTYPED]: undefined }),
  );
}

/** A stored schema whose marked fields are ordinary strings from now on. */
export function withoutMarks(stored: StructType): StructType {
  return mapFields(stored, (each) => withMetadata(each, { [UNTYPED]: undefined }));
}

/** `known` with the fields that only `incoming` has, and with `incoming`'s types in place of its voids. */
export function mergeColumns(known: StructType, incoming: StructType): StructType;
export function mergeColumns(known: DataType, incoming: DataType | undefined): DataType;
export function mergeColumns(known: DataType, incoming: DataType | undefined): DataType {
  if (known === "void") return incoming ?? known;
  if (typeof known === "string" || typeof incoming !== "object" || known.type !== incoming.type) return known;
  if (known.type === "array")
    return { ...known, elementType: mergeColumns(known.elementType, elementTypeOf(incoming)) };
  if (known.type === "map") return { ...known, valueType: mergeColumns(known.valueType, elementTypeOf(incoming)) };
  return struct([
    ...known.fields.map((each) => ({ ...each, type: mergeColumns(each.type, fieldFor(incoming, each.name)?.type) })),
    ...(incoming as StructType).fields.filter(({ name }) => !fieldFor(known, name)),
  ]);
}

/** The field with `void` where it is marked as untyped, if it is anywhere. */
export function asUntyped(stored: StructField): StructField | undefined {
  const [untyped] = withVoids(struct([stored])).fields as [StructField];
  return containsType(untyped.type, "void") ? untyped : undefined;
}
