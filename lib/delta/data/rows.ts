import type { RecordBatch, Table } from "apache-arrow";
import { AlluviumError } from "../../errors.ts";
import { Engine, type EngineRequest } from "../engine/engine.ts";
import type { StructType } from "../protocol/types.ts";
import type { ArrowData } from "./arrow-rows.ts";
import { type ExportOptions, type ExportResult, exportFile, exportFormatOf } from "./export-file.ts";
import type { OpenRows, RowPlan } from "./row-plan.ts";

/** One row as a plain object. docs/library.md says how each type appears. */
export type Row = Record<string, unknown>;

/** Rows to write: plain objects, Arrow data, or what a scan or a query gives. */
export type RowSource = Rows<object> | ArrowData | Iterable<object> | AsyncIterable<object>;

/**
 * Rows that are read only when used. Read them as objects, iterate them for Arrow batches, save them to a file, or give
 * them to a write or a merge. In the last two cases no row enters JavaScript. `Shape` is the caller's word, and is not checked.
 */
export interface Rows<Shape extends object = Row> extends AsyncIterable<RecordBatch> {
  /** One object at a time, holding one batch in memory. */
  rows<As extends object = Shape>(): AsyncIterableIterator<As>;
  /** Every row as an object, in memory. */
  toArray<As extends object = Shape>(): Promise<As[]>;
  /** Fails as reading would, for a bad filter or a vacuumed version, without reading a row. */
  check(): Promise<void>;
  /** Every row, in memory. */
  toArrow(): Promise<Table>;
  toFile(path: string, options?: ExportOptions): Promise<ExportResult>;
}

export class PlannedRows<Shape extends object = Row> implements Rows<Shape> {
  constructor(
    readonly plan: RowPlan,
    private readonly request: EngineRequest,
  ) {}

  async check(): Promise<void> {
    await this.plan.check?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<RecordBatch> {
    const { toBatches } = await import("./arrow-rows.ts");
    await using engine = await Engine.open(this.request, this.plan.paths);
    yield* toBatches(await this.plan.open(engine));
  }

  async *rows<As extends object = Shape>(): AsyncGenerator<As> {
    const { objectsOf } = await import("../arrow/to-objects.ts");
    for await (const batch of this) yield* objectsOf(batch) as Iterable<As>;
  }

  async toArray<As extends object = Shape>(): Promise<As[]> {
    const all: As[] = [];
    for await (const row of this.rows<As>()) all.push(row);
    return all;
  }

  async toArrow(): Promise<Table> {
    const { Table } = await import("apache-arrow");
    const batches: RecordBatch[] = [];
    for await (const batch of this) batches.push(batch);
    return new Table(batches);
  }

  async toFile(path: string, options: ExportOptions = {}): Promise<ExportResult> {
    exportFormatOf(path, options.format);
    await using engine = await Engine.open(this.request, this.plan.paths);
    return await exportFile(engine, await this.plan.open(engine), path, options);
  }
}

export function planOf(source: RowSource): RowPlan {
  if (source instanceof PlannedRows) return source.plan;
  return { paths: [], open: (engine, target) => openData(engine, source, target) };
}

/** The first item tells batches from objects. */
async function openData(engine: Engine, data: RowSource, target: StructType | undefined): Promise<OpenRows> {
  const asArrow = async (batches: unknown): Promise<OpenRows> =>
    (await import("./arrow-rows.ts")).openArrow(engine, batches as ArrowData);
  const asObjects = async (objects: Iterable<unknown> | AsyncIterable<unknown>): Promise<OpenRows> =>
    (await import("./object-rows.ts")).openObjects(engine, objects, target);
  if (isArrow(data)) return asArrow(data);
  if (Array.isArray(data)) return isArrow(data[0]) ? asArrow(data) : asObjects(data);
  if (typeof data !== "object" || data === null || !(Symbol.iterator in data || Symbol.asyncIterator in data))
    throw new AlluviumError("INVALID_ARGUMENT", "Give rows as an array or an iterable of objects, or as Arrow data.");
  const items = (async function* () {
    yield* data as AsyncIterable<unknown>;
  })();
  // A write that fails or has enough lets the caller's stream close its file or its cursor.
  engine.onClose(() => void items.return().catch(() => {}));
  const first = await items.next();
  async function* all(): AsyncGenerator<unknown> {
    if (!first.done) yield first.value;
    yield* items;
  }
  return isArrow(first.value) ? asArrow(all()) : asObjects(all());
}

/** A table or a batch, told without loading Arrow. */
function isArrow(value: unknown): boolean {
  return typeof (value as Table | undefined)?.getChildAt === "function";
}
