import type { Command } from "commander";
import { printCommit, printJson, printRecord } from "../output.ts";
import {
  connectionOf,
  locationOf,
  pair,
  servedTables,
  type TableOptions,
  withExamples,
  withTableOptions,
} from "../table-options.ts";
import { printDetail, printHistory } from "./inspect.ts";
import { printRepair, printVacuum } from "./maintain.ts";

export function register(program: Command): void {
  const command = withTableOptions(program.command("sql"))
    .description("run a Delta statement in Spark's dialect: CREATE, INSERT, MERGE, UPDATE, DELETE, ALTER and others")
    .argument("<statement>")
    .option("--table <name=table>", "where a table is, unless it is the local service's; may be repeated", pair)
    .option("--param <name=value>", "text for :name in the statement; may be repeated", pair)
    .option("--force", "let VACUUM retain less than the table's retention");
  withExamples(command, `sql "DELETE FROM t WHERE day < DATE '2025-01-01'" --table t=./orders`).action(
    async (
      statement: string,
      options: TableOptions & { table?: Record<string, string>; param?: Record<string, string>; force?: boolean },
    ) => {
      const { executeSql } = await import("../../index.ts");
      const given = Object.fromEntries(
        Object.entries(options.table ?? {}).map(([name, table]) => [name, locationOf(table, options)]),
      );
      const result = await executeSql(statement, {
        ...connectionOf(options),
        tables: { ...given, ...Object.fromEntries([...servedTables(options)].filter(([name]) => !(name in given))) },
        params: options.param,
        force: options.force,
      });
      if (result.kind === "history") return printHistory(result.history, options.json);
      if (result.kind === "detail") return printDetail(result.detail, options.json);
      if (result.kind === "properties") return (options.json ? printJson : printRecord)(result.properties);
      const { kind: _, files, ...commit } = result;
      if (files && "numFilesRemoved" in commit.metrics) return printRepair({ ...commit, files }, options.json);
      if (!options.json && "numManifests" in commit.metrics)
        return console.log(`Wrote the manifests of version ${commit.version}.`);
      return files ? printVacuum({ ...commit, files }, options.json) : printCommit(commit, options.json);
    },
  );
}
