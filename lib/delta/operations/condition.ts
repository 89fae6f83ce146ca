import { AlluviumError } from "../../errors.ts";
import { bindParams, type Params, type ParamsOption } from "../expression/params.ts";
import { parseColumnPath, parseExpression } from "../expression/parse.ts";
import type { Assignment, Sql } from "../expression/statement.ts";

/** Spark SQL expressions by column, as in `{ price: "price * 2", status: "'paid'" }`. */
export type SetClause = Readonly<Record<string, string>>;

export function sqlOf(written: string, params?: Params): Sql {
  if (typeof written !== "string") {
    const message = `Expressions are Spark SQL text, and ${written} is not text. Put it in quotes, or in params.`;
    throw new AlluviumError("INVALID_ARGUMENT", message);
  }
  const text = bindParams(written, params);
  return { text, expression: parseExpression(text) };
}

export function conditionOf({ where, params }: { readonly where?: string } & ParamsOption): Sql | undefined {
  return where === undefined ? undefined : sqlOf(where, params);
}

export function parseAssignments(set: SetClause, params?: Params): Assignment[] {
  const assignments = Object.entries(set ?? {}).map(([name, text]) => ({
    column: parseColumnPath(name),
    value: sqlOf(text, params),
  }));
  if (assignments.length === 0) throw new AlluviumError("INVALID_ARGUMENT", "No column is set. Name at least one.");
  return assignments;
}
