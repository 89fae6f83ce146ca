import { compare, type Expression, inList, junction, literal, typedLiteral } from "../expression/ast.ts";
import { isDatetime } from "../expression/datetime-text.ts";
import { isInteger, isNumeric } from "../protocol/types.ts";
import type { Relation } from "./relation.ts";
import { translate } from "./spark/translate.ts";

/** Up to this many values are listed, which skips files better than their range does. */
const MAX_LISTED = 64;

/** A predicate that holds wherever `subject` equals some row's `value`. It is for skipping files. */
export async function boundsOf(
  rows: Relation,
  value: Expression,
  subject: Expression,
  most = MAX_LISTED,
): Promise<Expression> {
  const { sql, type } = translate(value, [{ schema: rows.schema }]);
  const exactAsText =
    type === "string" || isDatetime(type) || isInteger(type) || (isNumeric(type) && /^decimal/.test(String(type)));
  if (!exactAsText) return literal(true);
  const values = `SELECT ${sql} AS v FROM (${rows.sql})`;
  const listOf = async (): Promise<Expression> => {
    const listed = await rows.engine.rows<[string]>(`SELECT DISTINCT v::VARCHAR FROM (${values}) WHERE v IS NOT NULL`);
    const literals = listed.map(([each]) => typedLiteral(type, each));
    return literals.length > 0 ? inList(subject, literals) : literal(false);
  };
  // So few rows are listed at once, which saves a query.
  if ((rows.storedCount ?? Infinity) <= most) return listOf();
  const [[lowest, highest, count]] = (await rows.engine.rows(
    `SELECT min(v)::VARCHAR, max(v)::VARCHAR, approx_count_distinct(v) FROM (${values})`,
  )) as [[string | null, string, string]];
  if (lowest === null) return literal(false);
  if (Number(count) > most) {
    return junction("and", [
      compare(">=", subject, typedLiteral(type, lowest)),
      compare("<=", subject, typedLiteral(type, highest)),
    ]);
  }
  return listOf();
}
