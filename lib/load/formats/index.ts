import { open, realpath } from "node:fs/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import { type OpenRaw, type ReadOptions, unreadable } from "../reading/format.ts";
import { decompress, openText, transcode } from "../unpack/text-file.ts";
import { familiarCsv } from "./csv/familiar-csv.ts";
import { openArrowFile, openParquet } from "./parquet.ts";

type Format = NonNullable<ReadOptions["format"]>;

const EXTENSIONS: Readonly<Record<string, Format>> = {
  csv: "csv",
  json: "json",
  jsonl: "jsonl",
  ndjson: "jsonl",
  parquet: "parquet",
  arrow: "arrow",
  arrows: "arrow",
  feather: "arrow",
};

/** Files that people land by mistake, by how they start. */
const FOREIGN: readonly (readonly [string, string])[] = [
  ["PK\x03\x04", "a zip archive or a workbook"],
  ["\xd0\xcf\x11\xe0", "an old Excel workbook"],
  ["%PDF", "a PDF"],
  ["Obj\x01", "Avro"],
  ["BZh9", "bzip2"],
  ["<?xml", "XML"],
  ["<!DOCTYPE", "a web page"],
];

async function startOf(path: string): Promise<string> {
  await using file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(256));
  return buffer.toString("latin1", 0, bytesRead);
}

export function codecOf(start: string): "gzip" | "zstd" | undefined {
  return start.startsWith("\x1f\x8b") ? "gzip" : start.startsWith("\x28\xb5\x2f\xfd") ? "zstd" : undefined;
}

/** From the settings, the file's first bytes, or its name. */
export function formatOf(name: string, start: string, options: ReadOptions): Format {
  const [, foreign] = FOREIGN.find(([magic]) => start.startsWith(magic)) ?? [];
  if (foreign) throw unreadable(`The file is ${foreign}. Save it as CSV, JSON, Parquet or Arrow.`);
  if (start === "") return "csv";
  const extension = /\.(\w+?)(?:\.(?:gz|gzip|zst|zstd))?$/.exec(name.toLowerCase())?.[1] ?? "";
  const byBytes = start.startsWith("PAR1") ? "parquet" : /^(ARROW1|\xff{4})/.test(start) ? "arrow" : undefined;
  const byName = Object.hasOwn(EXTENSIONS, extension) ? EXTENSIONS[extension] : undefined;
  return options.format ?? byBytes ?? byName ?? (/^(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])/.test(start) ? "json" : "csv");
}

async function unpack(engine: Engine, name: string, path: string, options: ReadOptions): Promise<[string, Format]> {
  const start = await startOf(path);
  const codec = codecOf(start);
  const plain = codec ? await decompress(engine, path, codec) : path;
  return [plain, formatOf(name, codec ? await startOf(plain) : start, options)];
}

/** Unpacks and checks a file, or a piece of one. */
export async function openLanded(engine: Engine, name: string, landed: string, options: ReadOptions): Promise<OpenRaw> {
  const real = await realpath(landed);
  const [path, format] = options.piece
    ? [real, options.piece.layout.format]
    : await unpack(engine, name, real, options);
  if (format === "parquet") return openParquet(engine, path, options);
  if (format === "arrow") return openArrowFile(engine, path, options);
  const text = await transcode(engine, path, options.csv?.encoding);
  const read = { ...options, format };
  if (format === "json" || format === "jsonl") return (await import("./json/index.ts")).openJson(engine, text, read);
  const csv = await openText(text, hasSpacedQuotes, options.piece?.from);
  let parsed: OpenRaw | undefined;
  return async (wanted, thorough) => {
    const familiar = !thorough && familiarCsv(engine, csv, read, wanted);
    if (familiar) return familiar;
    parsed ??= (await import("./csv/index.ts")).openCsv(engine, csv, read);
    return parsed(wanted, thorough);
  };
}

/** The engine drops spaces around a quoted cell, which we keep. */
function hasSpacedQuotes(lines: Buffer): boolean {
  return lines.includes('"') && /[,;|\t\n] +"|" +[,;|\t\r\n]/.test(lines.toString("latin1"));
}
