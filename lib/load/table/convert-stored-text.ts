import { exportJsonLines } from "../../delta/engine/export.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, compare } from "../../delta/expression/ast.ts";
import { field, type StructField, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { countBadRows } from "../engine/row-faults.ts";
import { jsonLines } from "../formats/json/index.ts";
import { Grammar } from "../values/grammar.ts";

/**
 * Gives a column of stored text the type `to`, as if its values had landed under today's settings. So `$5.00` becomes a
 * number once `csv.currency` is set. Its distinct values go through the exact reader, and are joined back.
 */
export async function convertStoredText(rows: Relation, to: StructField, { options }: Grammar): Promise<Relation> {
  const { engine } = rows;
  const [written, converted, path] = [engine.hidden("written"), engine.hidden("converted"), engine.newPath()];
  const stored = column(to.name);
  await exportJsonLines(
    rows
      .pick([to.name])
      .distinct()
      .with([{ name: written, expression: stored }]),
    path,
  );

  const grammar = new Grammar({ ...options, formulaGuard: false });
  const known = struct([field(to.name, to.type), field(written, "string")]);
  const reader = await jsonLines.open(engine, path, { csv: {}, grammar });
  const typed = await reader.exact({ known, declared: struct([]), exists: true });
  if (typed.isEmpty) return rows;
  const values = await typed.rows([typed.path]);
  const { count, fault } = await countBadRows(values);
  if (count > 0) throw new AlluviumError("BAD_VALUE", `The table's rows cannot take the new type. In one, ${fault}`);
  const lookup = values.select([
    { name: written, expression: column(written) },
    { name: converted, expression: stored },
  ]);
  return rows
    .join(lookup, compare("=", stored, column(written)), "left")
    .with([{ name: to.name, expression: column(converted) }])
    .pick(rows.names);
}
