import type { Relation } from "../../delta/engine/relation.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import type { Applied } from "../modes/mode.ts";
import { type FileOutcome, NO_ROWS, rejectedOutcome } from "../report/outcome.ts";
import { checkRowCount } from "./check-rows.ts";
import type { LandedFile } from "./open-file.ts";
import { acceptedOf, type Batch } from "./read-batch.ts";

export async function countOutcomes(
  files: readonly LandedFile[],
  { results, groups }: Batch,
  applied: Pick<Applied, "effective" | "written"> = {},
): Promise<FileOutcome[]> {
  const accepted = acceptedOf(results);
  const [only, other] = accepted;
  // A lone file went straight from its text to the table, and counting it would read it again.
  const isStreamed = only && !other && applied.written !== undefined;
  const sound = isStreamed ? new Map([[only.file.index, applied.written]]) : await countByFile(groups);
  for (const { file } of accepted) await checkRowCount(file.typed, sound.get(file.index) ?? 0);
  const effective = applied.effective ? await countByFile(applied.effective) : sound;
  return files.map(({ id }, index): FileOutcome => {
    const result = results[index];
    if (!result) return { id, state: "deferred", rows: NO_ROWS };
    if (result.state === "rejected") return rejectedOutcome(id, result.error, result.read);
    if (result.state === "empty") return { id, state: "empty", rows: NO_ROWS, notes: result.typed.notes };
    const [good, used, bad] = [sound.get(index) ?? 0, effective.get(index) ?? 0, result.badRows?.count ?? 0];
    const rows = { read: good + bad, applied: used, superseded: good - used, rejected: bad };
    return { id, state: "loaded", rows, notes: result.file.typed.notes };
  });
}

async function countByFile(groups: readonly Relation[]): Promise<Map<number, number>> {
  const counts = new Map<number, number>();
  for (const rows of groups)
    for (const [file, count] of await rows.countBy(sourceColumns(rows.engine).file)) counts.set(file, count);
  return counts;
}
