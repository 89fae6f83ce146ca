import { readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { withExactly } from "../../delta/engine/convert.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planWrite } from "../../delta/operations/write.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { canWiden } from "../../delta/protocol/schema-evolution.ts";
import { type DataType, type StructType, sameType, struct } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { fieldFor } from "../reading/format.ts";

/** `stored` with the leaf types that `declared` names. A leaf that is already wider stays. */
function withDeclared(stored: DataType, declared: DataType | undefined): DataType {
  if (declared === undefined || canWiden(declared, stored)) return stored;
  if (typeof stored === "string" || typeof declared === "string")
    return typeof stored === typeof declared ? declared : stored;
  if (stored.type === "array" && declared.type === "array")
    return { ...stored, elementType: withDeclared(stored.elementType, declared.elementType) };
  if (stored.type === "map" && declared.type === "map")
    return { ...stored, valueType: withDeclared(stored.valueType, declared.valueType) };
  if (stored.type !== "struct") return stored;
  return struct(
    stored.fields.map((each) => ({ ...each, type: withDeclared(each.type, fieldFor(declared, each.name)?.type) })),
  );
}

export function needsRetype({ definition }: Snapshot, declared: StructType): boolean {
  return !sameType(withDeclared(definition.schema, declared), definition.schema);
}

/**
 * Rewrites a table whose declared types have changed, converting each value exactly. Delta's own widening would spare
 * the rewrite, but it has no way from a number to text, and it shuts out older readers.
 */
export async function planRetype(
  work: Workspace,
  snapshot: Snapshot,
  declared: StructType,
): Promise<Change | undefined> {
  if (!needsRetype(snapshot, declared)) return undefined;
  const old = snapshot.definition;
  const definition = redefine(old, { schema: withDeclared(old.schema, declared) as StructType });
  const { fields } = definition.schema;
  const { files } = await selectFiles(snapshot);
  async function* parts(): AsyncGenerator<Relation> {
    for await (const part of readFiles(work, old, files)) {
      yield withExactly(
        part.pick(fields.map(({ name }) => name)),
        fields.map((each) => [each, each.name]),
      );
    }
  }
  return planWrite(work, snapshot, definition, { parts }, { mode: "overwrite" });
}
