import { AlluviumError } from "../../errors.ts";
import { gather } from "../data/read-files.ts";
import { openRelation, type RowPlan } from "../data/row-plan.ts";
import { Engine, type EngineRequest } from "../engine/engine.ts";
import { looksLikePath } from "../engine/query/named-tables.ts";
import { withVariables } from "../engine/query/params.ts";
import { runQuery, tablesIn } from "../engine/query/run.ts";
import { Relation } from "../engine/relation.ts";
import type { Params } from "../expression/params.ts";
import { type StructType, sameName } from "../protocol/types.ts";

/** A SELECT in DuckDB's dialect over named rows. Only those that it names are opened. */
export function query(written: string, tables: ReadonlyMap<string, RowPlan>, params?: Params): RowPlan {
  return {
    paths: [...tables.values()].flatMap(({ paths }) => paths),
    async open(engine) {
      const select = await withVariables(engine, written, params);
      const named = await tablesIn(engine, select);
      // DuckDB would read such a name as a file, and a table's folder holds deleted rows too.
      const path = named.find(
        (name) => looksLikePath(name) && ![...tables.keys()].some((each) => sameName(each, name)),
      );
      if (path)
        throw new AlluviumError("INVALID_SQL", `A query reads only tables, and ${path} is a path. Name a table.`);
      const used = [...tables].filter(([name]) => named.includes(name.toLowerCase()));
      const relations = new Map<string, Relation>();
      for (const [name, plan] of used.length > 0 ? used : tables) {
        const rows = await plan.open(engine);
        relations.set(name, (await rows.whole?.()) ?? (await gather(rows.parts())));
      }
      return openRelation(await runQuery(engine, select, relations));
    },
  };
}

/** The tables that a query names, in lower case. */
export async function namesInQuery(
  written: string,
  params: Params | undefined,
  request: EngineRequest,
): Promise<string[]> {
  await using engine = await Engine.open(request);
  return await tablesIn(engine, await withVariables(engine, written, params));
}

/** The columns of a query's result, found without reading a row. It fails as the query would for a wrong name or type. */
export async function schemaOfQuery(
  written: string,
  schemas: ReadonlyMap<string, StructType>,
  params: Params | undefined,
  request: EngineRequest,
): Promise<StructType> {
  await using engine = await Engine.open(request);
  const empty = [...schemas].map(([name, schema]): [string, RowPlan] => [
    name,
    { paths: [], open: async () => openRelation(Relation.empty(engine, schema)) },
  ]);
  return (await query(written, new Map(empty), params).open(engine)).schema;
}
