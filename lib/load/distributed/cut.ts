import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { splitBySize } from "../../delta/data/read-files.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { duplicateOf, nameOf } from "../../service/ingest/fetch.ts";
import { loadLimitsOf } from "../../service/ingest/limits.ts";
import { splitRange } from "../../storage/download-parts.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import { type RowGroup, rowGroupsOf } from "../engine/read-columnar.ts";
import { layoutOf } from "../formats/layout.ts";
import { type Layout, unreadable } from "../reading/format.ts";
import { knownColumns } from "../table/definition.ts";
import { decoderFor } from "../unpack/text-file.ts";
import { chunksOf, fetchPiece, loneFile, readRange } from "./pieces.ts";
import { beginConverting } from "./profile.ts";
import type { LargeLoad, Notes, PieceRange, Round, Sequel } from "./round.ts";
import { chainRanges, type ScannedRange, scanRange } from "./row-boundaries.ts";

/** The first piece is small, since it is read before any other to find the columns. */
const FIRST_PIECE_BYTES = 2 ** 20;
/** More than one function can load, so that a file has the same digest whichever way it is loaded. */
const DIGEST_BLOCK_BYTES = 4 * 2 ** 30;
const MAX_FOOTER_BYTES = 2 ** 28;

type Task = ByteRange & { readonly gives: "digest" | "cuts" };
type Result = { readonly digest?: string; readonly scanned?: ScannedRange };

/** The round that cuts a lone file into pieces. Undefined if it cannot be cut. */
export async function beginCutting(load: LargeLoad): Promise<Sequel | undefined> {
  const { policy, snapshot, service } = load;
  const file = loneFile(load);
  const { size } = file;
  const { taskBytes } = loadLimitsOf(service);
  const first = Buffer.from(await readRange(load, { start: 0, end: Math.min(size, FIRST_PIECE_BYTES) }));
  const layoutWithin = (end: number): Layout | undefined =>
    layoutOf(nameOf(file), first.subarray(0, end), policy.reading, knownColumns(snapshot?.definition, policy));
  const layout = layoutWithin(first.length);
  if (!layout) return undefined;
  const digests = splitRange({ start: 0, end: size }, DIGEST_BLOCK_BYTES).map(
    (range): Task => ({ ...range, gives: "digest" }),
  );
  if (layout.format === "parquet")
    return { notes: { round: "cut", layout, ...(await cutParquet(load)) }, tasks: digests };
  const afterMark = first.toString("latin1", 0, 3) === "\xef\xbb\xbf" ? 3 : 0;
  // Only the first piece skips rows, so it must reach the header however small tasks are.
  const firstEnd = Math.min(first.length, isDeepStrictEqual(layoutWithin(taskBytes), layout) ? taskBytes : Infinity);
  const ranges = [{ start: afterMark, end: firstEnd }, ...splitRange({ start: firstEnd, end: size }, taskBytes)];
  return {
    notes: { round: "cut", layout },
    tasks: [...digests, ...ranges.map((range) => ({ ...range, gives: "cuts" }))],
  };
}

async function cutParquet(load: LargeLoad): Promise<Pick<Notes, "footer" | "pieces">> {
  const { size } = loneFile(load);
  const damaged = (cause?: unknown): AlluviumError =>
    unreadable("The Parquet file is cut short or damaged. Land it again.", cause);
  const tail = Buffer.from(await readRange(load, { start: size - 8, end: size }));
  const length = tail.readUInt32LE(0) + 8;
  if (tail.toString("latin1", 4) !== "PAR1" || length > Math.min(size, MAX_FOOTER_BYTES)) throw damaged();
  const footer = { start: size - length, end: size };
  const { path } = await fetchPiece({ ...load, notes: { ...load.notes, footer } }, NO_ROWS);
  const groups = await rowGroupsOf(load.work.engine, path).catch((cause: unknown) => {
    throw hasCode(cause, "ENGINE_FAILED") ? damaged(cause) : cause;
  });
  let rows = 0;
  const filled = groups.filter((group) => group.rows > 0);
  const pieces = splitBySize(filled, ({ start, end }) => end - start, loadLimitsOf(load.service).taskBytes).map(
    (run: readonly RowGroup[]): PieceRange => {
      const from = rows;
      for (const group of run) rows += group.rows;
      const [starts, ends] = [run.map(({ start }) => start), run.map(({ end }) => end)];
      return { start: Math.min(...starts), end: Math.min(size, Math.max(...ends)), from, to: rows };
    },
  );
  checkSizes(load, pieces, "One of its row groups has {} bytes. Write it with smaller row groups.");
  return { footer, pieces: [NO_ROWS, ...pieces] };
}

/** Of Parquet, whose footer alone gives the columns. */
const NO_ROWS: PieceRange = { start: 0, end: 0, from: 0, to: 0 };

function checkSizes({ service }: LargeLoad, pieces: readonly PieceRange[], cause: string): void {
  const { wholeFileBytes } = loadLimitsOf(service);
  const large = pieces.find(({ start, end }) => end - start > wholeFileBytes);
  if (!large) return;
  const message = `The file cannot be cut into pieces of at most ${wholeFileBytes} bytes. ${cause}`;
  throw new AlluviumError("LIMIT_EXCEEDED", message.replace("{}", String(large.end - large.start)));
}

export const cut: Round<Task, Result> = {
  async run(load, { gives, ...range }) {
    if (gives === "cuts") {
      const { layout } = load.notes;
      const [previous] = range.start > 0 ? await readRange(load, { start: range.start - 1, end: range.start }) : [];
      return {
        scanned: await scanRange(
          chunksOf(load, range),
          previous,
          layout?.format === "csv" ? layout.dialect : undefined,
          decoderFor(load.policy.csv?.encoding).encoding,
        ),
      };
    }
    const hash = createHash("sha256");
    for await (const chunk of chunksOf(load, range)) hash.update(chunk);
    return { digest: hash.digest("hex") };
  },

  async after(load, done) {
    const file = loneFile(load);
    const digest = done.flatMap(({ result }) => result.digest ?? []).reduce(chained);
    const duplicate = await duplicateOf(load.service, load.cursor, file, digest);
    if (duplicate) return { notes: { outcomes: [duplicate] } };
    const ranges = done.flatMap(({ task, result }) =>
      result.scanned ? [{ ...result.scanned, start: task.start }] : [],
    );
    const pieces = load.notes.pieces ?? textPieces(ranges, file.size);
    checkSizes(load, pieces, "No row ends within {} bytes. Look for a quote that is never closed.");
    return beginConverting({ ...load, notes: { ...load.notes, digest, pieces } }, "hopefully");
  },
};

function chained(before: string, next: string): string {
  return createHash("sha256").update(before).update(next).digest("hex");
}

function textPieces(ranges: readonly (ScannedRange & { readonly start: number })[], size: number): PieceRange[] {
  const cuts = chainRanges(ranges);
  const end = { offset: size, linesBefore: ranges.reduce((sum, { lines }) => sum + lines, 1) };
  return cuts.map(({ offset, linesBefore }, at) => {
    const next = cuts[at + 1] ?? end;
    return { start: offset, end: next.offset, from: linesBefore, to: next.linesBefore };
  });
}
