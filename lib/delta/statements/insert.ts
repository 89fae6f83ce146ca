import { AlluviumError } from "../../errors.ts";
import { defaultOf, generationOf } from "../data/constraints.ts";
import { isIdentity } from "../data/new-rows.ts";
import type { OpenRows } from "../data/row-plan.ts";
import type { Engine } from "../engine/engine.ts";
import { Relation } from "../engine/relation.ts";
import { resolveColumn } from "../engine/spark/translate.ts";
import { column } from "../expression/ast.ts";
import type { StatementOf, Value } from "../expression/statement.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { type OperationOptions, operate } from "../operations/operate.ts";
import { planWrite, type WriteMetrics } from "../operations/write.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { findField, type StructField } from "../protocol/types.ts";
import type { Transacted } from "../transaction/transact.ts";
import { checkWidth, mapRows, planSource, type TableResolver } from "./source.ts";

type Insert = StatementOf<"insert">;

export async function insert(
  log: DeltaLog,
  statement: Insert,
  resolve: TableResolver,
  options: OperationOptions,
): Promise<Transacted<WriteMetrics>> {
  const { source, overwrite, replaceWhere } = statement;
  const plan = source.kind === "values" && !statement.byName ? undefined : await planSource(source, resolve);
  return operate(
    log,
    options,
    async (work, snapshot, open) => {
      const { definition } = snapshot ?? log.notFound();
      const rows =
        source.kind === "values" && !plan
          ? literalRows(work.engine, definition, statement, source.rows)
          : storedRows(work.engine, definition, statement, await open());
      return planWrite(work, snapshot, definition, rows, {
        mode: overwrite ? "overwrite" : "append",
        replace: replaceWhere,
      });
    },
    plan,
  );
}

function targetsOf(
  { schema }: TableDefinition,
  names: readonly string[] | undefined,
  width: number,
): readonly StructField[] {
  const targets =
    names?.map((name) => findField(schema, resolveColumn([name], [{ schema }]).path[0] as string) as StructField) ??
    schema.fields;
  if (new Set(targets).size < targets.length)
    throw new AlluviumError("INVALID_SQL", "A column is named twice. Name each once.");
  checkWidth(targets.length, width);
  return targets;
}

function storedRows(engine: Engine, definition: TableDefinition, statement: Insert, rows: OpenRows): OpenRows {
  const names = rows.schema.fields.map(({ name }) => name);
  const targets = targetsOf(definition, statement.byName ? names : statement.columns, names.length);
  return mapRows(rows, engine, (part) =>
    part.select(targets.map(({ name, type }, at) => ({ name, type, expression: column(names[at] as string) }))),
  );
}

/** Each value is stored straight into its column. Rows that leave the same columns to the table go together. */
function literalRows(
  engine: Engine,
  definition: TableDefinition,
  statement: Insert,
  rows: readonly (readonly Value[])[],
): Pick<OpenRows, "parts"> {
  const targets = targetsOf(definition, statement.columns, rows[0]?.length ?? 0);
  const given = (row: readonly Value[]): StructField[] =>
    targets.filter((field, at) => !row[at]?.isDefault || !(generationOf(field) || isIdentity(field)));
  const groups = new Map<string, (readonly Value[])[]>();
  for (const row of rows) {
    const key = JSON.stringify(given(row).map(({ name }) => name));
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  const parts = [...groups.values()].map((group) => {
    const fields = given(group[0] as Value[]);
    const values = group.map((row) => fields.map((field) => row[targets.indexOf(field)] as Value));
    return Relation.values(
      engine,
      fields,
      values.map((row) =>
        row.map((value, at) => (value.isDefault ? defaultOf(fields[at] as StructField) : value.expression)),
      ),
    );
  });
  return { parts: () => parts };
}
