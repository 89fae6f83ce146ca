import { gather, readFiles } from "../../../delta/data/read-files.ts";
import { selectFiles } from "../../../delta/data/select-files.ts";
import type { Workspace } from "../../../delta/data/workspace.ts";
import { boundsOf } from "../../../delta/engine/bounds.ts";
import { withExactly } from "../../../delta/engine/convert.ts";
import { Relation } from "../../../delta/engine/relation.ts";
import { column, type Expression, junction } from "../../../delta/expression/ast.ts";
import type { Snapshot } from "../../../delta/log/snapshot.ts";
import { findField, type StructField, sameType } from "../../../delta/protocol/types.ts";

/** What a table holds for the keys in `rows`: the key columns and `others`, under the types that `rows` has for them. */
export async function rowsForKeys(
  work: Workspace,
  snapshot: Snapshot | undefined,
  rows: Relation,
  keys: readonly string[],
  others: readonly string[],
): Promise<Relation> {
  const wanted = rows.pick([...keys, ...others]).schema;
  if (!snapshot || !wanted.fields.every(({ name }) => findField(snapshot.definition.schema, name)))
    return Relation.empty(work.engine, wanted);
  const { definition } = snapshot;
  const terms: Expression[] = [];
  for (const { name, type } of wanted.fields.slice(0, keys.length)) {
    if (sameType(type, (findField(definition.schema, name) as StructField).type))
      terms.push(await boundsOf(rows, column(name), column(name)));
  }
  const { files } = await selectFiles(snapshot, junction("and", terms));
  const columns = wanted.fields.map(({ name }) => name);
  return gather(readFiles(work, definition, files, { columns }), (part) =>
    withExactly(
      part.pick(columns),
      wanted.fields.map((each) => [each, each.name]),
    ).joinUsing(rows, keys, "semi"),
  );
}

/** A merge's condition, in Spark SQL. */
export function equalOn(names: readonly string[]): string {
  return names.map((name) => `target.${quoted(name)} = source.${quoted(name)}`).join(" AND ");
}

export function quoted(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

export const ALIASES = { targetAlias: "target", sourceAlias: "source" } as const;
