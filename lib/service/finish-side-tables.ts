import { finishLastLoad } from "../load/load-files.ts";
import type { Service } from "./service.ts";

/** Brings a table's side tables up to its last commit, in case the worker that made it died first. */
export function finishSideTables({ lake, resources }: Service, table: string): Promise<void> {
  return finishLastLoad({ log: lake.log(table), sideTables: lake.sideTables(table), engine: resources });
}
