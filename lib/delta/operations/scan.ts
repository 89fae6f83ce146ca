import { AlluviumError } from "../../errors.ts";
import { readFiles } from "../data/read-files.ts";
import { limited, type RowPlan } from "../data/row-plan.ts";
import { columnsUsed, idsOfFiles, selectFiles, selectToRead } from "../data/select-files.ts";
import { localPathsOf, workspace } from "../data/workspace.ts";
import { Relation } from "../engine/relation.ts";
import { column, type Expression, junction } from "../expression/ast.ts";
import type { ParamsOption } from "../expression/params.ts";
import { parseColumnPath } from "../expression/parse.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { checkFilesExist } from "../log/readability.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { AddFile } from "../protocol/actions.ts";
import { liveRows } from "../protocol/statistics.ts";
import { findField, type StructType } from "../protocol/types.ts";
import { conditionOf } from "./condition.ts";

export interface ScanOptions extends ParamsOption {
  /** Names, or paths such as `address.city`. @default all */
  readonly columns?: readonly string[];
  /** A Spark SQL condition. */
  readonly where?: string;
  /** At most this many rows, which may be any of them. */
  readonly limit?: number;
}

export interface Projection {
  readonly predicate?: Expression;
  /** The top-level columns that it reads. */
  readonly needs: readonly string[];
  readonly apply: (rows: Relation) => Relation;
}

export function projectionOf(schema: StructType, options: ScanOptions): Projection {
  const predicate = conditionOf(options)?.expression;
  if (options.limit !== undefined && !(Number.isSafeInteger(options.limit) && options.limit >= 0)) {
    throw new AlluviumError("INVALID_ARGUMENT", `The limit ${options.limit} is not a count. Give a whole number.`);
  }
  const items = (options.columns ?? schema.fields.map(({ name }) => name)).map((text) => {
    const path = findField(schema, text) ? [findField(schema, text)?.name as string] : parseColumnPath(text);
    return { name: path.join("."), expression: column(...path) };
  });
  if (new Set(items.map(({ name }) => name.toLowerCase())).size < Math.max(items.length, 1)) {
    throw new AlluviumError("INVALID_ARGUMENT", "Name at least one column, and none twice.");
  }
  const needs = columnsUsed(schema, predicate, ...items.map(({ expression }) => expression));
  return { predicate, needs, apply: (rows) => rows.where(predicate).select(items) };
}

/** Fails for a column or a condition that the table cannot take, without reading its list of files. */
export async function checkScan(snapshot: Snapshot, options: ScanOptions): Promise<void> {
  const { definition } = snapshot;
  await selectFiles(snapshot, projectionOf(definition.schema, options).predicate, definition, []);
}

/** The files that a scan reads. It fails if vacuum has taken one. */
export async function filesToScan(
  log: DeltaLog,
  snapshot: Snapshot,
  options: ScanOptions,
): Promise<readonly AddFile[]> {
  const { predicate } = projectionOf(snapshot.definition.schema, options);
  const selected = (await selectToRead(snapshot, predicate)).files;
  let rows = 0;
  // With no filter, the first files are known to have enough.
  const enough = selected.findIndex((file) => {
    rows += predicate || options.limit === undefined ? 0 : (liveRows(file) ?? 0);
    return rows >= (options.limit ?? Infinity);
  });
  const files = enough < 0 ? selected : selected.slice(0, enough + 1);
  if (snapshot !== (await log.latest())) await checkFilesExist(log, snapshot.version, files);
  return files;
}

/** `only` narrows the scan to some of the snapshot's files. */
export function scan(log: DeltaLog, snapshot: Snapshot, options: ScanOptions, only?: readonly AddFile[]): RowPlan {
  const { definition } = snapshot;
  return {
    paths: localPathsOf(log.store),
    check: async () => void (await filesToScan(log, snapshot, options)),
    async open(engine) {
      const files = only ?? (await filesToScan(log, snapshot, options));
      const { predicate, needs, apply } = projectionOf(definition.schema, options);
      const work = workspace(engine, log.store);
      const { schema } = apply(Relation.empty(engine, definition.schema));
      const fields = (options.columns ?? needs).flatMap((name) => findField(definition.schema, name) ?? []);
      const isStored = engine.copiesPages && !predicate && fields.length === schema.fields.length;
      return limited(options.limit, {
        schema,
        stored: isStored ? { work, definition, files, fields } : undefined,
        async *parts(narrowing) {
          // A path such as `address.city` gives a column that the table does not have under that name.
          const asked = fields.length === schema.fields.length ? narrowing : undefined;
          const columns = asked
            ? [...asked.columns, ...columnsUsed(definition.schema, predicate, asked.wanted)]
            : needs;
          const terms = [predicate, asked?.wanted].filter((term) => term !== undefined);
          const wanted = terms.length > 0 ? junction("and", terms) : undefined;
          const ids = asked?.wanted && idsOfFiles(definition, files, asked.wanted);
          // Local files need no room, but what is made of them passes through the scratch folder.
          const parts = readFiles(work, definition, files, { ids, columns, wanted, partBytes: engine.diskBudget / 3 });
          for await (const part of parts) yield asked ? part.where(predicate) : apply(part);
        },
      });
    },
  };
}
