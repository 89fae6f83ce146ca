import { AlluviumError } from "../../errors.ts";
import { type OpenRows, openRelation, type RowPlan } from "../data/row-plan.ts";
import type { Engine } from "../engine/engine.ts";
import { Relation } from "../engine/relation.ts";
import { commonType, translate } from "../engine/spark/translate.ts";
import { cast, column } from "../expression/ast.ts";
import type { Source, TableName, Value } from "../expression/statement.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { snapshotAsOf } from "../log/time-travel.ts";
import { scan } from "../operations/scan.ts";
import { unqualified } from "../operations/update.ts";
import { type DataType, field, typeName } from "../protocol/types.ts";

export type TableResolver = (name: TableName) => Promise<DeltaLog>;

/** Without an alias, a table goes by the last part of its name. */
export function aliasOf(source: Source | { readonly alias?: string; readonly table: TableName }): string | undefined {
  return source.alias ?? ("table" in source ? source.table.name.split(".").at(-1) : undefined);
}

export function mapRows(rows: OpenRows, engine: Engine, change: (part: Relation) => Relation): OpenRows {
  return {
    schema: change(Relation.empty(engine, rows.schema)).schema,
    async *parts() {
      for await (const part of rows.parts()) yield change(part);
    },
  };
}

/** The rows of a statement's VALUES, SELECT or table. */
export async function planSource(source: Source, resolve: TableResolver): Promise<RowPlan> {
  const plan = await unnamed(source, resolve);
  const { columns } = source;
  if (!columns) return plan;
  return {
    paths: plan.paths,
    async open(engine) {
      const rows = await plan.open(engine);
      checkWidth(columns.length, rows.schema.fields.length);
      return mapRows(rows, engine, (part) => part.rename((_, at) => columns[at] as string));
    },
  };
}

export function checkWidth(names: number, values: number): void {
  if (names !== values)
    throw new AlluviumError("INVALID_SQL", `There are ${values} values for ${names} columns. Give one for each.`);
}

async function unnamed(source: Source, resolve: TableResolver): Promise<RowPlan> {
  if (source.kind === "values")
    return { paths: [], open: async (engine) => openRelation(valueRows(engine, source.rows)) };
  if (source.kind === "table") {
    const log = await resolve(source.table);
    return scan(log, await snapshotAsOf(log, source.asOf ?? {}), {});
  }
  const from = source.from && (await planSource(source.from, resolve));
  return {
    paths: from?.paths ?? [],
    async open(engine) {
      const rows = (await from?.open(engine)) ?? openRelation(Relation.unit(engine));
      const scope = { schema: rows.schema, alias: source.from && aliasOf(source.from) };
      const taken = new Set<string>();
      const items = source.items
        .flatMap((item) => {
          if (item.star) return rows.schema.fields.map(({ name }) => ({ name, expression: column(name) }));
          const own = item.expression.kind === "column" ? item.expression.path.at(-1) : undefined;
          return [{ name: item.alias ?? own ?? item.text, expression: unqualified(item.expression, scope) }];
        })
        .map((item, at) =>
          taken.size < taken.add(item.name.toLowerCase()).size ? item : { ...item, name: `${item.name}_${at + 1}` },
        );
      const where = source.where && unqualified(source.where.expression, scope);
      return mapRows(rows, engine, (part) => part.where(where).select(items));
    },
  };
}

function valueRows(engine: Engine, rows: readonly (readonly Value[])[]): Relation {
  const types = (rows[0] ?? []).map((_, at) =>
    rows.reduce((type: DataType, row) => {
      const own = translate((row[at] as Value).expression, []).type;
      const common = commonType(type, own);
      if (common) return common;
      throw new AlluviumError(
        "INVALID_SQL",
        `Column ${at + 1} of VALUES mixes ${typeName(type)} and ${typeName(own)}. Cast them to one type.`,
      );
    }, "void"),
  );
  const fields = types.map((type, at) => field(`col${at + 1}`, type));
  return Relation.values(
    engine,
    fields,
    rows.map((row) => row.map(({ expression }, at) => cast(expression, types[at] as DataType))),
  );
}
