import { columnsOf, type Expression } from "../expression/ast.ts";
import type { DataType, StructField } from "../protocol/types.ts";
import { faultInList, firstFault, shown } from "./convert/exactly.ts";
import { elementName, entryParts, member } from "./nested.ts";
import type { Relation } from "./relation.ts";
import { translate, translatePredicate } from "./spark/translate.ts";
import { identifier, raise, text } from "./sql-text.ts";

/** What every row must satisfy. */
export type Rule =
  /** The field's nullability, and the length of each `varchar(n)` in its type, at every depth. */
  | { readonly kind: "column"; readonly field: StructField }
  /** False and null both break it. */
  | { readonly kind: "check"; readonly holds: Expression; readonly description: string };

/** SQL for a message about the first rule that a row breaks, or null. Undefined when no row can break any. */
export function brokenRule(rows: Relation, rules: readonly Rule[]): string | undefined {
  const scopes = [{ schema: rows.schema }];
  return firstFault(
    rules.map((rule) => {
      if (rule.kind === "column")
        return valueFault(identifier(rule.field.name), rule.field.type, rule.field.nullable, rule.field.name, 0);
      const values = columnsOf(rule.holds).map(
        (path) => `${text(`${path.join(".")} = `)} || ${shown(translate({ kind: "column", path }, scopes).sql)}`,
      );
      const message = `${text(`${rule.description} does not hold for `)} || concat_ws(', ', ${values.join(", ") || "'any row'"})`;
      return `CASE WHEN (${translatePredicate(rule.holds, scopes)}) IS NOT TRUE THEN ${message} || '. Correct the row.' END`;
    }),
  );
}

function valueFault(sql: string, type: DataType, nullable: boolean, path: string, depth: number): string | undefined {
  const inside = (): string | undefined => {
    if (typeof type === "string") return lengthFault(sql, type, path);
    if (type.type === "array")
      return faultInList(
        depth,
        sql,
        valueFault(elementName(depth), type.elementType, type.containsNull, `${path}[]`, depth + 1),
      );
    if (type.type === "map") {
      return faultInList(
        depth,
        `map_entries(${sql})`,
        firstFault([
          valueFault(entryParts(depth)[0], type.keyType, true, `${path}[]`, depth + 1),
          valueFault(entryParts(depth)[1], type.valueType, type.valueContainsNull, `${path}[]`, depth + 1),
        ]),
      );
    }
    return firstFault(
      type.fields.map((each) =>
        valueFault(member(sql, each.name), each.type, each.nullable, `${path}.${each.name}`, depth + 1),
      ),
    );
  };
  const deeper = inside();
  if (nullable && !deeper) return undefined;
  const own = nullable ? "NULL" : text(`column ${path} is NOT NULL, but has no value. Give it one.`);
  return `CASE WHEN ${sql} IS NULL THEN ${own} ELSE ${deeper ?? "NULL"} END`;
}

function lengthFault(sql: string, type: string, path: string): string | undefined {
  const limit = /char\((\d+)\)/.exec(type)?.[1];
  const message = `${text(`the limit of ${limit} characters does not hold for ${path} = `)} || ${shown(sql)} || '. Shorten it.'`;
  return limit && `CASE WHEN length(${sql}) > ${limit} THEN ${message} END`;
}

/** The same rows, which fail the query that reads them if one breaks a rule. `lead` opens the error's message. */
export function enforce(rows: Relation, rules: readonly Rule[], lead = "A row was refused"): Relation {
  const broken = brokenRule(rows, rules);
  if (!broken) return rows;
  return rows.whereLast(
    `CASE WHEN ${broken} IS NULL THEN true ELSE ${raise("CONSTRAINT_VIOLATED", `${text(`${lead}: `)} || ${broken}`)} END`,
  );
}
