/** A SELECT that fails if it gives a row. It runs as any user's query does, on copies of the columns that it reads. */

import { withDerivedColumns } from "../../delta/data/new-rows.ts";
import { readFiles } from "../../delta/data/read-files.ts";
import { idsOfFiles } from "../../delta/data/select-files.ts";
import { type Workspace, workspace } from "../../delta/data/workspace.ts";
import { type QueryTable, runQuery, tablesIn } from "../../delta/engine/query/run.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, columnsOf, literal } from "../../delta/expression/ast.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field, type StructType, sameType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { counted } from "../../units.ts";
import { examplesOf, withTextIn } from "../engine/failing-rows.ts";
import { digestColumn, withDigest } from "../engine/row-counts.ts";
import type { Target } from "../modes/mode.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { QUERY_NAMES, QUOTING, withTablesRead } from "../settings/checks.ts";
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
  const { work, lake, settings } = target;
  const names = await namesIn(target, query);
  const isWhole = incoming.parts.every(({ rowCount, isRedacted }) => rowCount !== undefined && !isRedacted);
  if (names.includes("marker") && !(readMarker && isWhole)) return [];
  if (names.includes("incoming") && incoming.takesBack && !incoming.rows && !isWhole) return [];

  const schema = definition?.schema ?? declaredSchema(target);
  const landed = definition && incoming.rows && withDerivedColumns(incoming.rows, definition);
  const none = Relation.empty(work.engine, schema);
  const own = (table: TableDefinition | undefined, files: readonly AddFile[]): QueryTable =>
    table ? tableOf(work, table, files, schema) : { schema, parts: () => [none] };
  const after: Opener = async () => own(definition, await filesAfter(trial));
  const tables = new Map<string, Opener>([
    ["incoming", async () => ({ schema, parts: () => [landed ?? none] })],
    ["before", async () => own(snapshot?.definition ?? definition, [...((await snapshot?.files()) ?? [])])],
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
  const saying = (text: string): Failure => ({ message: withTablesRead(Object.keys(awaits), text), ...waiting });
  const result = await resultOrError(
    () => runQuery(work.engine, query, tables, { timeZone: settings.timeZone }),
    isEngineRefusal,
  );
  // No file has had a row yet, so the columns that it names may be still to come.
  if (result instanceof AlluviumError && !definition) return [];
  if (result instanceof AlluviumError) return [saying(`${QUOTING.error} ${result.message}`)];
  const count = await result.count();
  if (count === 0) return [];
  const rows = namesRows && landed ? await rowsNamedBy(result, landed, schema) : undefined;
  return [
    rows
      ? { rows, ...waiting }
      : saying(`${QUOTING.result} ${counted(count, "row")}: ${await examplesOf(result, result.names)}.`),
  ];
}

/** For a table that does not exist yet. The engine has no table without a column. */
function declaredSchema({ work, settings: { declared } }: Target): StructType {
  return declared.fields.length > 0 ? declared : struct([field(work.engine.hidden("none"), "string")]);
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
    async *parts({ columns, wanted: asked }) {
      const isStored = asked && columnsOf(asked).every(([name]) => fieldFor(definition.schema, name as string));
      const wanted = isStored ? asked : undefined;
      const ids = idsOfFiles(definition, files, wanted);
      for await (const part of readFiles(work, definition, files, { ids, columns, wanted }))
        yield part.with(added.map(({ name, type }) => ({ name, type, expression: literal(null) })));
    },
  };
}

/** Columns whose types differ compare as text. Leaving one out would name innocent rows too. */
async function rowsNamedBy(result: Relation, landed: Relation, table: StructType): Promise<Failure["rows"]> {
  const { engine } = result;
  const pairs = table.fields.flatMap((own, at) => {
    const other = fieldFor(result.schema, own.name);
    return other ? { own, other, as: engine.hidden(`key${at}`) } : [];
  });
  if (pairs.length === 0) return undefined;
  const shown = pairs.map(({ own }) => own.name);
  const key = pairs.map(({ as }) => as);
  const differing = pairs.filter(({ own, other }) => !sameType(own.type, other.type)).map(({ as }) => as);
  const digested = (rows: Relation, side: "own" | "other"): Relation => {
    const keyed = rows.with(pairs.map((pair) => ({ name: pair.as, expression: column(pair[side].name) })));
    return withDigest(withTextIn(keyed, differing), key).without(...key);
  };
  const digest = digestColumn(engine);
  const named = digested(result, "other");
  const found = await digested(landed, "own").joinUsing(named, [digest], "semi").without(digest).store();
  return (await found.count()) > 0 ? { found, problem: "its query gives this row", shown } : undefined;
}
