import type { Engine } from "../../delta/engine/engine.ts";
import { formatNamed, formatNameOf } from "../formats/index.ts";
import type { FileReader, Piece, ReadOptions } from "../reading/format.ts";
import { unpack } from "../unpack/unpack.ts";

export interface LandedFile {
  readonly id: string;
  /** Relative to the table's landing folder. */
  readonly key: string;
  /** A local file. */
  readonly path: string;
  /** The ids of earlier versions of its key, whose rows it takes out of an append table that has lineage. */
  readonly replaces?: readonly string[];
  /** Present when that is only a piece of the landed file. Its bad rows are then counted, for the whole to be judged. */
  readonly piece?: Piece & { readonly format: string };
}

/** Unpacks a file, and opens it by its format. */
export async function openFile(
  engine: Engine,
  { key, path, piece }: LandedFile,
  options: ReadOptions,
): Promise<FileReader> {
  if (piece) return (await formatNamed(piece.format)).open(engine, path, { ...options, piece });
  const unpacked = await unpack(engine, path);
  const format = await formatNamed(formatNameOf(key, unpacked.start, options.format));
  return format.open(engine, unpacked.path, options);
}
