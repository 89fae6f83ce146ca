import { counted } from "../../units.ts";
import { countByFile } from "../engine/source-columns.ts";
import type { EventCounts } from "../engine/timeline.ts";
import type { Applied } from "../modes/mode.ts";
import { type FileOutcome, NO_ROWS, rejectedOutcome, withNotes } from "../report/outcome.ts";
import { checkRowCount, rejectedIn } from "./check-rows.ts";
import type { LandedFile } from "./open-file.ts";
import { acceptedOf, type Batch } from "./read-batch.ts";
import { notesOnShape } from "./shape-rows.ts";

export async function countOutcomes(
  files: readonly LandedFile[],
  { results, groups }: Batch,
  applied: Pick<Applied, "counts" | "written"> = {},
): Promise<FileOutcome[]> {
  const accepted = acceptedOf(results);
  const [only, other] = accepted;
  // A lone file went straight from its text to the table, and counting it would read it again.
  const isStreamed = only && !other && applied.written !== undefined;
  const sound = isStreamed ? new Map([[only.file.index, applied.written]]) : await countByFile(groups);
  for (const { file, badRows, erased = 0, filtered = 0 } of accepted)
    await checkRowCount(file.typed, (sound.get(file.index) ?? 0) + rejectedIn(badRows) + erased + filtered);
  return files.map(({ id }, index): FileOutcome => {
    const result = results[index];
    if (!result) return { id, state: "deferred", rows: NO_ROWS };
    if (result.state === "rejected") return rejectedOutcome(id, result.error, result.read);
    if (result.state === "empty")
      return {
        id,
        state: "empty",
        rows: NO_ROWS,
        notes: result.typed.notes,
        ...(result.lacks && { lacks: result.lacks }),
      };
    const [good, bad] = [sound.get(index) ?? 0, rejectedIn(result.badRows)];
    const { erased = 0, filtered = 0 } = result;
    const read = good + bad + erased + filtered;
    const rows = { read, applied: good, superseded: erased, rejected: bad, ...(filtered > 0 && { filtered }) };
    const { notes, detected } = result.file.typed;
    const { lacks } = result.file;
    const found = {
      ...(lacks && { lacks }),
      ...(erased > 0 && { hasErasedRows: true }),
      ...(detected && { detected }),
      ...(result.unread && { reason: result.unread }),
    };
    const outcome = withNotes({ id, state: "loaded", rows, notes, ...found }, [
      ...notesOnShape(result.file),
      ...(result.notes ?? []),
      ...notesOnErased(erased),
    ]);
    return applied.counts ? withCounts(outcome, applied.counts[index]) : outcome;
  });
}

export function notesOnErased(count: number): string[] {
  return count > 0
    ? [
        `${counted(count, "erased row")} did not load. To take such rows again, run "alluvium erase NAME --lift ID" with the id from its receipt.`,
      ]
    : [];
}

/** Takes an outcome in which every sound row is counted as applied. */
export function withCounts(outcome: FileOutcome, counts: Partial<EventCounts> = {}): FileOutcome {
  const { applied: effective = 0, repeated = 0, late = 0, lackingValues = 0, lateDonors = 0, lostTies = 0 } = counts;
  const sound = outcome.rows.applied;
  // The deletes that stand for erased rows take effect too.
  const applied = Math.min(effective, sound);
  const notes = [
    2 * late > sound &&
      `${late} of ${sound} rows came after newer events of their keys, and replaced none of them. That is right for a file that is old or sent again. Otherwise the source's sequence has gone back: check sequenceBy, or rebuild the table.`,
    lackingValues > 0 &&
      `${lackingValues} rows left out a large value that no earlier event has given. It is null until that event lands. If it never will, take a snapshot of the source table.`,
    lateDonors > 0 &&
      `${lateDonors} deletes came after newer events of their keys. If one was a change of key, a large value under the new key may be null or out of date: take a snapshot of the source table.`,
  ].filter((note) => note !== false);
  const split = sound > applied ? { repeated, late } : {};
  return withNotes(
    {
      ...outcome,
      ...(lostTies > 0 && { lostTies }),
      rows: { ...outcome.rows, applied, superseded: outcome.rows.superseded + sound - applied, ...split },
    },
    notes,
  );
}
