import { AlluviumError } from "../../errors.ts";
import type { Sql } from "../expression/statement.ts";
import { sqlOf } from "./update.ts";

/** What other Delta libraries call the option. */
const OTHER_NAMES = ["predicate", "filter", "filters", "condition", "replaceWhere"];

/** The `where` of some options. A misspelt one is refused, since it would otherwise mean every row. */
export function conditionOf(options: { readonly where?: string }): Sql | undefined {
  if (typeof options !== "object") {
    throw new AlluviumError("INVALID_ARGUMENT", 'Options are an object, as in { where: "id = 1" }.');
  }
  const misspelt = OTHER_NAMES.find((name) => name in options);
  if (misspelt) throw new AlluviumError("INVALID_ARGUMENT", `There is no option "${misspelt}". Call it "where".`);
  return options.where === undefined ? undefined : sqlOf(options.where);
}
