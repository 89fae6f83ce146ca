import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { boundsOf } from "../../delta/engine/bounds.ts";
import { withExactly } from "../../delta/engine/convert.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { and, column, type Expression, isNull, junction, not } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { findField, sameType } from "../../delta/protocol/types.ts";
import { fieldFor } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";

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
  const { files } = await selectFiles(snapshot, await keyBounds(definition, rows, keys));
  const columns = wanted.fields.map(({ name }) => name);
  return gather(readFiles(work, definition, files, { columns }), (part) => rowsWithKeys(part, rows, keys, others));
}

/** The same, from some of the table's rows. One that lacks a value in `others` says nothing of its key. */
export function rowsWithKeys(
  stored: Relation,
  rows: Relation,
  keys: readonly string[],
  others: readonly string[],
): Relation {
  const { fields } = rows.pick([...keys, ...others]).schema;
  const filled = stored
    .pick(fields.map(({ name }) => name))
    .where(and(...others.map((name) => not(isNull(column(name))))));
  return withExactly(
    filled,
    fields.map((each) => [each, each.name]),
  ).joinUsing(rows, keys, "semi");
}

/** A condition for skipping the table's files that hold none of the keys in `rows`. */
export async function keyBounds(table: TableDefinition, rows: Relation, keys: readonly string[]): Promise<Expression> {
  const terms: Expression[] = [];
  for (const { name, type } of rows.pick(keys).schema.fields) {
    const stored = findField(table.schema, name);
    if (stored && sameType(type, stored.type)) terms.push(await boundsOf(rows, column(name), column(name)));
  }
  return junction("and", terms);
}

/** A merge's condition, in Spark SQL. */
export function equalOn(names: readonly string[]): string {
  return names.map((name) => `target.${quoted(name)} = source.${quoted(name)}`).join(" AND ");
}

export function quoted(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

export const ALIASES = { targetAlias: "target", sourceAlias: "source" } as const;

/** A merge's key and sequence, as the rows spell them. */
export interface EventColumns {
  readonly keys: readonly string[];
  readonly sequence?: string;
  /** The keys, and the sequence if there is one. */
  readonly identity: readonly string[];
}

export function eventColumns(rows: Relation, { keys = [], sequenceBy }: Settings): EventColumns {
  const spelt = (name: string): string => fieldFor(rows.schema, name)?.name ?? name;
  const sequence = sequenceBy && spelt(sequenceBy);
  return {
    keys: keys.map(spelt),
    sequence,
    identity: [...new Set([...keys.map(spelt), ...(sequence ? [sequence] : [])])],
  };
}
