/** A SELECT that fails if it gives a row. It runs as any user's query does, on copies of the columns that it reads. */

import { withDerivedColumns } from "../../delta/data/new-rows.ts";
import { readFiles } from "../../delta/data/read-files.ts";
import { type Workspace, workspace } from "../../delta/data/workspace.ts";
import { type QueryTable, runQuery, tablesIn } from "../../delta/engine/query/run.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { literal } from "../../delta/expression/ast.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type StructType, sameType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { counted } from "../../units.ts";
import { examplesOf } from "../engine/failing-rows.ts";
import { digestColumn, withDigest } from "../engine/row-counts.ts";
import type { Target } from "../modes/mode.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { QUERY_NAMES } from "../settings/checks.ts";
import { type Failure, filesAfter, type Trial } from "./trial.ts";

type Opener = () => Promise<QueryTable>;

/** What a query names, in lower case. The table's own name stands for `after`. */
export async function namesIn({ work, lake }: Target, query: string): Promise<string[]> {
  const names = await tablesIn(work.engine, query, undefined);
  return names.includes(lake?.table?.toLowerCase() as string) ? [...names, "after"] : names;
}

/** `namesRows` asks for the incoming rows that equal one of its result, in the table's columns which that has. */
export async function checkQuery(trial: Trial, query: string, namesRows: boolean): Promise<Failure[]> {
  const { target, definition, incoming, snapshot, readMarker } = trial;
  if (!definition) return [];
  const { work, lake, settings } = target;
  const names = await namesIn(target, query);
  const isWhole = incoming.parts.every(({ rowCount, isRedacted }) => rowCount !== undefined && !isRedacted);
  if (names.includes("marker") && !(readMarker && isWhole)) return [];
  if (names.includes("incoming") && incoming.takesBack && !incoming.rows && !isWhole) return [];

  const { schema } = definition;
  const landed = incoming.rows && withDerivedColumns(incoming.rows, definition);
  const after: Opener = async () => tableOf(work, definition, await filesAfter(trial));
  const tables = new Map<string, Opener>([
    ["incoming", async () => ({ schema, parts: () => [landed ?? Relation.empty(work.engine, schema)] })],
    [
      "before",
      async () => tableOf(work, snapshot?.definition ?? definition, [...((await snapshot?.files()) ?? [])], schema),
    ],
    ["after", after],
  ]);
  if (readMarker)
    tables.set("marker", () => readMarker().then((rows) => ({ schema: rows.schema, parts: () => [rows] })));
  const awaits: Record<string, number> = {};
  for (const name of names.filter((each) => !(QUERY_NAMES as readonly string[]).includes(each))) {
    if (name === lake?.table?.toLowerCase()) tables.set(name, after);
    const other = tables.has(name) ? undefined : await lake?.find(name);
    if (!other) continue;
    const theirs = await other.log.latest();
    awaits[other.name] = theirs?.version ?? -1;
    if (theirs)
      tables.set(name, async () =>
        tableOf(workspace(work.engine, other.log.store), theirs.definition, [...(await theirs.files())]),
      );
  }

  const waiting = Object.keys(awaits).length > 0 ? { awaits } : {};
  const result = await resultOrError(
    () => runQuery(work.engine, query, tables, { timeZone: settings.timeZone }),
    isEngineRefusal,
  );
  if (result instanceof AlluviumError) return [{ message: `Its query could not run. ${result.message}`, ...waiting }];
  const count = await result.count();
  if (count === 0) return [];
  const rows = namesRows && landed ? await rowsNamedBy(result, landed, schema) : undefined;
  return [
    rows
      ? { rows, ...waiting }
      : { message: `Its query gives ${counted(count, "row")}: ${await examplesOf(result, result.names)}.`, ...waiting },
  ];
}

/** It has the columns of `wider` too, as nulls. */
function tableOf(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  wider?: StructType,
): QueryTable {
  const added = wider?.fields.filter(({ name }) => !fieldFor(definition.schema, name)) ?? [];
  return {
    schema: struct([...definition.schema.fields, ...added]),
    async *parts() {
      for await (const part of readFiles(work, definition, files))
        yield part.with(added.map(({ name, type }) => ({ name, type, expression: literal(null) })));
    },
  };
}

async function rowsNamedBy(result: Relation, landed: Relation, table: StructType): Promise<Failure["rows"]> {
  const shown = table.fields.flatMap(({ name, type }) => {
    const theirs = fieldFor(result.schema, name);
    return theirs && sameType(theirs.type, type) ? name : [];
  });
  if (shown.length === 0) return undefined;
  const digest = digestColumn(result.engine);
  const named = withDigest(
    result,
    shown.map((name) => fieldFor(result.schema, name)?.name as string),
  );
  const found = await withDigest(landed, shown).joinUsing(named, [digest], "semi").without(digest).store();
  return (await found.count()) > 0 ? { found, problem: "its query gives this row", shown } : undefined;
}
