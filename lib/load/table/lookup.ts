import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { workspace } from "../../delta/data/workspace.ts";
import { boundsOf } from "../../delta/engine/bounds.ts";
import { withExactly } from "../../delta/engine/convert/exactly.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { and, column, type Expression, isNull, junction, literal, not } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { findField, sameType } from "../../delta/protocol/types.ts";
import { fieldFor } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";
import { LINEAGE } from "./definition.ts";

/** Which of a table's rows to read, and which columns. */
export interface Wanted {
  /** The columns in which a row must equal one of those given. With none, every row does. */
  readonly by: readonly string[];
  /** Further columns. A row that has no value in one of these says nothing, and is left out. */
  readonly filled?: readonly string[];
  /** Further columns, which are null where the table lacks them. */
  readonly others?: readonly string[];
}

const columnsIn = ({ by, filled = [], others = [] }: Wanted): string[] => [...new Set([...by, ...filled, ...others])];

/** What a table holds for the keys in `rows`, under the types that `rows` has. */
export async function rowsForKeys(
  work: Workspace,
  snapshot: Snapshot | undefined,
  rows: Relation,
  wanted: Wanted,
): Promise<Relation> {
  const columns = columnsIn(wanted);
  if (!snapshot || !columnsIn({ ...wanted, others: [] }).every((name) => findField(snapshot.definition.schema, name)))
    return Relation.empty(work.engine, rows.pick(columns).schema);
  const { definition } = snapshot;
  const { files } = await selectFiles(snapshot, await keyBounds(definition, rows, wanted.by));
  return gather(readFiles(work, definition, files, { columns }), (part) => rowsWithKeys(part, rows, wanted));
}

/** The same, from some of the table's rows. */
export function rowsWithKeys(stored: Relation, rows: Relation, wanted: Wanted): Relation {
  const { fields } = rows.pick(columnsIn(wanted)).schema;
  const absent = fields.filter(({ name }) => !stored.names.includes(name));
  const filled = stored
    .with(absent.map(({ name, type }) => ({ name, type, expression: literal(null) })))
    .pick(fields.map(({ name }) => name))
    .where(and(...(wanted.filled ?? []).map((name) => not(isNull(column(name))))));
  const typed = withExactly(
    filled,
    fields.map((each) => [each, each.name]),
  );
  return wanted.by.length > 0 ? typed.joinUsing(rows, wanted.by, "semi") : typed;
}

/** A condition for skipping the table's files that hold none of the keys in `rows`. */
export async function keyBounds(
  table: TableDefinition,
  rows: Relation,
  keys: readonly string[],
  mostListed?: number,
): Promise<Expression> {
  const terms: Expression[] = [];
  for (const { name, type } of rows.pick(keys).schema.fields) {
    const stored = findField(table.schema, name);
    if (stored && sameType(type, stored.type)) terms.push(await boundsOf(rows, column(name), column(name), mostListed));
  }
  return junction("and", terms);
}

/** A merge's condition, in Spark SQL. */
export function equalOn(names: readonly string[], operator: "=" | "<=>" = "="): string {
  return names.map((name) => `target.${quoted(name)} ${operator} source.${quoted(name)}`).join(" AND ");
}

export function quoted(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

/** A string in Spark SQL. */
export function quotedText(value: string): string {
  return `'${value.replace(/[\\']/g, "\\$&")}'`;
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

/** Spark SQL for the rows whose lineage names one of some keys. */
export function isOfKeys(keys: readonly string[]): string {
  return `${LINEAGE.key.name} IN (${keys.map(quotedText).join(", ")})`;
}

/** Whether lineage finds every row of some files: they loaded with it, or the statistics show that no row is without. */
export async function canTrace(snapshot: Snapshot, loadedWithLineage: boolean): Promise<boolean> {
  if (!findField(snapshot.definition.schema, LINEAGE.key.name)) return false;
  return loadedWithLineage || (await selectFiles(snapshot, isNull(column(LINEAGE.key.name)))).files.length === 0;
}

/** Stores what `shape` makes of a table's rows, or of some of their columns. */
export async function rowsOfTable(
  engine: Engine,
  { store }: Pick<DeltaLog, "store">,
  snapshot: Snapshot,
  columns: readonly string[] = snapshot.definition.schema.fields.map(({ name }) => name),
  shape: (rows: Relation) => Relation | Promise<Relation> = (rows) => rows,
): Promise<Relation> {
  const parts = readFiles(workspace(engine, store), snapshot.definition, [...(await snapshot.files())], { columns });
  return gather(parts, (part) => shape(part.pick(columns)));
}
