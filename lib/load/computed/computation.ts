/** A computed table's definition, as something that can be run on any rows of its sources. */

import { gather } from "../../delta/data/read-files.ts";
import { columnsUsed } from "../../delta/data/select-files.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { describeQuery, type QueryDescription, type QueryTable, runQuery } from "../../delta/engine/query/run.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { isDeterministic } from "../../delta/expression/ast.ts";
import { parseExpression } from "../../delta/expression/parse.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { cleanName } from "../schema/names.ts";
import { expandItems, parseSelect } from "../schema/selection.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { LANDING_ORDER } from "../table/definition.ts";
import type { Source } from "./progress.ts";
import { orderColumns } from "./source-order.ts";
import { asFollowed } from "./source-rows.ts";

interface Description extends QueryDescription {
  /** The columns of the result, under the names that the table gives them. They go with the shape's outputs. */
  readonly fields: readonly StructField[];
}

export interface Computation extends Description {
  /** Takes the tables by the names that the shape has for them. */
  run(tables: ReadonlyMap<string, QueryTable>): Promise<Relation>;
}

/** As a query's plan names it. */
export const tableOf = ({ name }: Pick<Source, "name">): string => name.toLowerCase();

/** Describing a query takes another process, and a table is refreshed many times between changes of its columns. */
const described = new Map<string, Description>();
const MAX_DESCRIBED = 200;

export async function computationOf(
  engine: Engine,
  settings: LoadSettings,
  sources: readonly Source[],
): Promise<Computation> {
  const { query, timeZone } = settings;
  if (!query) return followingOf(engine, settings, sources[0] as Source);
  const run = async (tables: ReadonlyMap<string, QueryTable>, limit?: number): Promise<Relation> => {
    const opened = new Map([...tables].map(([name, table]) => [name, async () => table]));
    return (await runQuery(engine, query, opened, { timeZone, limit })).rename(cleanName);
  };
  const empty = new Map(
    sources.map((source) => [tableOf(source), { schema: source.snapshot.definition.schema, parts: () => [] }]),
  );
  const columns = [...empty].map(([name, { schema }]) => [name, schema.fields.map(({ name, type }) => [name, type])]);
  const key = JSON.stringify([query, timeZone, columns]);
  const description = described.get(key) ?? {
    ...(await describeQuery(engine, query, empty, timeZone)),
    fields: (await run(empty, 0)).schema.fields,
  };
  if (described.size >= MAX_DESCRIBED) described.clear();
  described.set(key, description);
  return { ...description, run };
}

/** `select` and `where` take one row at a time. */
function followingOf(engine: Engine, settings: LoadSettings, source: Source): Computation {
  const { schema } = source.snapshot.definition;
  const expressions = expandItems(parseSelect(settings.select), schema).map(({ expression }) => expression);
  if (settings.where !== undefined) expressions.push(parseExpression(settings.where));
  const order = Object.values(LANDING_ORDER).filter(({ name }) => schema.fields.some((each) => each.name === name));
  const columns = [...new Set([...columnsUsed(schema, ...expressions), ...order.map(({ name }) => name)])];
  const table = tableOf(source);
  return {
    fields: [],
    shape: {
      root: { kind: "scan", reference: { table } },
      outputs: [],
      columns: new Map([[table, new Set(columns)]]),
      // Such rows cannot be computed again to take them out, but new ones can be added.
      dependsOnOrder: !expressions.every(isDeterministic),
    },
    run: (tables) =>
      gather((tables.get(table) as QueryTable).parts({ columns }), (part) =>
        asFollowed(
          part.pick(schema.fields.flatMap(({ name }) => (columns.includes(name) ? name : []))),
          settings,
        ).without(...orderColumns(engine).map(cleanName)),
      ),
  };
}
