import type { Sql } from "../expression/statement.ts";
import { sqlOf } from "./update.ts";

export function conditionOf({ where }: { readonly where?: string }): Sql | undefined {
  return where === undefined ? undefined : sqlOf(where);
}
