import type { RecordBatch, Table } from "apache-arrow";
import { Engine, type EngineRequest } from "../engine/engine.ts";
import type { ArrowData } from "./arrow-rows.ts";
import { type ExportOptions, type ExportResult, exportFile, exportFormatOf } from "./export-file.ts";
import type { RowPlan } from "./row-plan.ts";

/** Rows to write: Arrow data, or what a scan or a query gives. */
export type RowSource = Rows | ArrowData;

/**
 * Rows that are read only when used. Iterate them for Arrow batches, save them to a file, or give them to a write or a
 * merge. In the last two cases no row enters JavaScript.
 */
export interface Rows extends AsyncIterable<RecordBatch> {
  /** Fails as reading would, for a bad filter or a vacuumed version, without reading a row. */
  check(): Promise<void>;
  /** Every row, in memory. */
  toArrow(): Promise<Table>;
  toFile(path: string, options?: ExportOptions): Promise<ExportResult>;
}

export class PlannedRows implements Rows {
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
  return { paths: [], open: async (engine) => (await import("./arrow-rows.ts")).openArrow(engine, source) };
}
