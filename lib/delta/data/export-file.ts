import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, mkdir, rename, rm, stat } from "node:fs/promises";
import { dirname, extname, join } from "node:path";
import { allFinished } from "../../concurrently.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import { writeChunks } from "../../storage/write-chunks.ts";
import type { Engine } from "../engine/engine.ts";
import { concatenateParquet, type Exported, exportCsv, exportJsonLines, exportParquet } from "../engine/export.ts";
import { Relation } from "../engine/relation.ts";
import type { OpenRows } from "./row-plan.ts";

const EXPORT_FORMATS = ["parquet", "csv", "jsonl", "arrow"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export interface ExportOptions {
  /** @default by the file's extension */
  readonly format?: ExportFormat;
  /** Puts an apostrophe before CSV text that a spreadsheet would run as a formula. @default true */
  readonly guardFormulas?: boolean;
}

export interface ExportResult {
  readonly rows: number;
  readonly bytes: number;
  /** CSV cells that were given an apostrophe. */
  readonly guardedCells: number;
}

const ALIASES: Readonly<Record<string, ExportFormat>> = {
  ndjson: "jsonl",
  json: "jsonl",
  feather: "arrow",
  ipc: "arrow",
};

export function exportFormatOf(path: string, format?: string): ExportFormat {
  const name = (format ?? extname(path).slice(1)).toLowerCase();
  const found = EXPORT_FORMATS.find((each) => each === (ALIASES[name] ?? name));
  if (found) return found;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `"${format ?? path}" names no export format. Choose ${EXPORT_FORMATS.join(", ")}.`,
  );
}

/** The file appears whole or not at all. */
export async function exportFile(
  engine: Engine,
  rows: OpenRows,
  path: string,
  options: ExportOptions,
): Promise<ExportResult> {
  const format = exportFormatOf(path, options.format);
  const draft = engine.newPath();
  const done = await (format === "arrow" ? writeArrow(rows, draft) : writeParts(engine, rows, draft, format, options));
  const { size } = await stat(draft);
  await moveFile(draft, path).catch((cause: unknown) => {
    throw new AlluviumError("STORAGE_FAILED", `Could not write ${path} (${messageOf(cause)}). Choose another output.`, {
      cause,
    });
  });
  return { ...done, bytes: size };
}

async function writeParts(
  engine: Engine,
  rows: OpenRows,
  path: string,
  format: ExportFormat,
  options: ExportOptions,
): Promise<Exported> {
  const { stored } = rows;
  const copied =
    format === "parquet" && stored && (await (await import("./pages/to-parquet.ts")).exportPages(stored, path));
  if (copied) return { rows: copied, guardedCells: 0 };
  const pieces: string[] = [];
  const total = { rows: 0, guardedCells: 0 };
  for await (const part of rows.parts()) {
    const piece = engine.newPath();
    const csv = { header: pieces.length === 0, guardFormulas: options.guardFormulas ?? true };
    const done = await (format === "csv"
      ? exportCsv(part, piece, csv)
      : format === "jsonl"
        ? exportJsonLines(part, piece)
        : exportParquet(part, piece));
    total.rows += done.rows;
    total.guardedCells += done.guardedCells;
    if (pieces.length === 0 || format === "parquet") pieces.push(piece);
    else {
      await writeChunks(pieces[0] as string, createReadStream(piece), { flags: "a" });
      await rm(piece);
    }
  }
  if (pieces.length === 1) await rename(pieces[0] as string, path);
  else await concatenateParquet(Relation.empty(engine, rows.schema), pieces, path);
  return total;
}

async function writeArrow(rows: OpenRows, path: string): Promise<Exported> {
  const [{ RecordBatchFileWriter }, { toBatches }] = await Promise.all([
    import("apache-arrow"),
    import("./arrow-rows.ts"),
  ]);
  const writer = new RecordBatchFileWriter();
  let count = 0;
  const fill = async (): Promise<void> => {
    for await (const batch of toBatches(rows)) {
      count += batch.numRows;
      writer.write(batch);
    }
  };
  await allFinished([writeChunks(path, writer), fill().finally(() => writer.close())]);
  return { rows: count, guardedCells: 0 };
}

async function moveFile(from: string, to: string): Promise<void> {
  await mkdir(dirname(to), { recursive: true });
  try {
    await rename(from, to);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EXDEV") throw error;
    const beside = join(dirname(to), `.${randomUUID()}.tmp`);
    await copyFile(from, beside)
      .then(() => rename(beside, to))
      .finally(() => rm(beside, { force: true }));
  }
}
