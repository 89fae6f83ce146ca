import { AlluviumError } from "../../../errors.ts";
import { column } from "../../expression/ast.ts";
import { mapLeaves } from "../../protocol/schema.ts";
import type { ColumnSummary } from "../../protocol/statistics.ts";
import type { StructType } from "../../protocol/types.ts";
import { type Engine, fileList } from "../engine.ts";
import type { Relation } from "../relation.ts";
import { translate } from "../spark/translate.ts";
import { identifier } from "../sql-text.ts";
import { foreignRows, groupParquetFiles } from "./read.ts";

/** The schema of each layout among files that are to join a table as they are. */
export async function schemasInPlace(engine: Engine, paths: readonly string[]): Promise<StructType[]> {
  const schemas: StructType[] = [];
  for (const group of await groupParquetFiles(engine, paths)) {
    const columns = await engine.rows<[string, string | null, string | null]>(
      `SELECT name, type, duckdb_type FROM parquet_schema(${fileList([paths[group.members[0] as number] as string])}) WHERE type IS NOT NULL`,
    );
    const [name, , type] =
      columns.find(([, , each]) => /^(U[A-Z]*INT|UUID|TIME$|TIME |TIME_|INTERVAL)|_NS$/.test(each ?? "")) ?? [];
    if (name) {
      throw new AlluviumError(
        "UNSUPPORTED",
        `Column ${name} is ${type}, which Delta readers cannot read in place. Append the files to a table instead.`,
      );
    }
    const { schema } = foreignRows(engine, group);
    const instants = columns.some(([, physical]) => physical === "INT96");
    schemas.push(
      instants ? (mapLeaves(schema, (leaf) => (leaf === "timestamp_ntz" ? "timestamp" : leaf)) as StructType) : schema,
    );
  }
  return schemas;
}

export interface Summarised {
  readonly rows: number;
  readonly columns: readonly ColumnSummary[];
}

type Leaf = Pick<ColumnSummary, "path" | "type"> & { readonly logicalPath: readonly string[] };

/** Statistics for each value of the integer column `by`, from the rows themselves. */
export async function summarise(rows: Relation, by: string, leaves: readonly Leaf[]): Promise<Map<number, Summarised>> {
  const plain = leaves.filter(({ type }) => typeof type === "string" && !/^(variant|void|binary)$/.test(type));
  const facts = plain.map(({ logicalPath }) => {
    const { sql } = translate(column(...logicalPath), [{ schema: rows.schema }]);
    return `[min(${sql})::VARCHAR, max(${sql})::VARCHAR, (count(*) - count(${sql}))::VARCHAR]`;
  });
  const found = await rows.engine.rows<[number, string, ...(string | null)[][]]>(
    `SELECT ${[identifier(by), "count(*)", ...facts].join(", ")} FROM (${rows.sql}) GROUP BY 1`,
  );
  return new Map(
    found.map(([id, count, ...all]) => {
      // NaN is the engine's maximum too, and no bound is kept beside it.
      const columns = plain.map(({ path, type }, at) => {
        const [min, max, nulls] = all[at] as (string | null)[];
        return { path, type, min: min ?? undefined, max: max ?? undefined, nullCount: Number(nulls), hasNaN: false };
      });
      return [id, { rows: Number(count), columns }];
    }),
  );
}
