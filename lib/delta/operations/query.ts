import { gather } from "../data/read-files.ts";
import { openRelation, type RowPlan } from "../data/row-plan.ts";
import type { Relation } from "../engine/relation.ts";
import { runQuery, tablesIn } from "../engine/user-query.ts";

/** A SELECT in DuckDB's dialect over named rows. Only those that it names are opened. */
export function query(select: string, tables: ReadonlyMap<string, RowPlan>): RowPlan {
  return {
    paths: [...tables.values()].flatMap(({ paths }) => paths),
    async open(engine) {
      const named = await tablesIn(engine, select);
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
