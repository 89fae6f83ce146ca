/** Rows a page at a time, in an order that one version always has: by file, and by position in the file. */

import { open } from "node:fs/promises";
import { AlluviumError } from "../../errors.ts";
import { readFiles, splitBySize } from "../data/read-files.ts";
import type { RowPlan } from "../data/row-plan.ts";
import { localPathsOf, workspace } from "../data/workspace.ts";
import { Engine, type EngineRequest } from "../engine/engine.ts";
import { exportJsonLines } from "../engine/export.ts";
import { positionColumns } from "../engine/parquet/scan-files.ts";
import { Relation } from "../engine/relation.ts";
import { column, compare, literal, or } from "../expression/ast.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { AddFile } from "../protocol/actions.ts";
import type { StructType } from "../protocol/types.ts";
import { filesToScan, projectionOf, type ScanOptions } from "./scan.ts";

const [BYTES_PER_STEP, FILES_PER_STEP] = [2 ** 25, 50];

/** The place of a row among the files of a scan. */
export type RowPlace = readonly [file: number, row: number];

export interface PageRequest extends ScanOptions {
  readonly limit: number;
  readonly maxBytes: number;
  /** The page ends short after about this long. */
  readonly maxMs: number;
  readonly from?: RowPlace;
}

export interface Page {
  readonly schema: StructType;
  /** One JSON object each, as an export writes them. */
  readonly lines: readonly string[];
  readonly next?: RowPlace;
}

export async function readPage(
  log: DeltaLog,
  snapshot: Snapshot,
  page: PageRequest,
  request: EngineRequest,
): Promise<Page> {
  const { definition } = snapshot;
  const { predicate, needs, apply } = projectionOf(definition.schema, page);
  const [firstFile, firstRow] = page.from ?? [0, 0];
  const endsAt = Date.now() + page.maxMs;
  const files = (await filesToScan(log, snapshot, { ...page, limit: undefined })).toSorted(oldestFirst);
  await using engine = await Engine.open(request, localPathsOf(log.store));
  const { schema } = apply(Relation.empty(engine, definition.schema));
  const work = workspace(engine, log.store);
  const position = positionColumns(engine);
  const isLater = or(
    compare(">", column(position[0]), literal(firstFile)),
    compare(">=", column(position[1]), literal(firstRow)),
  );
  const weigh = (id: number): number => Math.max((files[id] as AddFile).size, BYTES_PER_STEP / FILES_PER_STEP);
  const taken = new PageLines(page);
  for (const ids of splitBySize([...files.keys()].slice(firstFile), weigh, BYTES_PER_STEP)) {
    if (ids[0] !== firstFile && Date.now() > endsAt) return { schema, lines: taken.lines, next: [ids[0] as number, 0] };
    for await (const part of readFiles(work, definition, files, { ids, columns: needs })) {
      const rows = await part
        .where(isLater)
        .where(predicate)
        .orderBy(position)
        .limit(taken.room + 1)
        .store();
      const places = await rows.pick(position).texts(taken.room + 1);
      const before = taken.lines.length;
      if (await taken.add(apply(rows))) continue;
      const [file, row] = places[taken.lines.length - before] as [string, string];
      return { schema, lines: taken.lines, next: [Number(file), Number(row)] };
    }
  }
  return { schema, lines: taken.lines };
}

/** The first of some rows that have no order to page by. `isCut` tells whether there are more. */
export async function readFirstRows(
  plan: RowPlan,
  limits: Pick<PageRequest, "limit" | "maxBytes">,
  request: EngineRequest,
): Promise<Omit<Page, "next"> & { readonly isCut: boolean }> {
  await using engine = await Engine.open(request, plan.paths);
  const [rows, taken] = [await plan.open(engine), new PageLines(limits)];
  const { schema } = rows;
  for await (const part of rows.parts())
    if (!(await taken.add(part.limit(taken.room + 1)))) return { schema, lines: taken.lines, isCut: true };
  return { schema, lines: taken.lines, isCut: false };
}

function oldestFirst(left: AddFile, right: AddFile): number {
  return left.modificationTime - right.modificationTime || (left.path < right.path ? -1 : 1);
}

class PageLines {
  readonly lines: string[] = [];
  #bytes = 0;

  constructor(private readonly limits: Pick<PageRequest, "limit" | "maxBytes">) {}

  get room(): number {
    return this.limits.limit - this.lines.length;
  }

  /** False if not all of the rows fit. */
  async add(rows: Relation): Promise<boolean> {
    const path = rows.engine.newPath();
    await exportJsonLines(rows, path);
    await using file = await open(path);
    for await (const line of file.readLines({ autoClose: false })) {
      this.#bytes += Buffer.byteLength(line);
      if (this.room > 0 && this.#bytes <= this.limits.maxBytes) this.lines.push(line);
      else if (this.lines.length > 0) return false;
      else
        throw new AlluviumError("LIMIT_EXCEEDED", "One row is too large for a page. Name fewer columns, or export it.");
    }
    return true;
  }
}
