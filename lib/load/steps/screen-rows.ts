/** Leaves out the landed rows that must not load: erased ones, and in a replay all that have loaded before. */

import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import { workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, compare, literal, not } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { erasedAt } from "../../delta/protocol/erasure.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { readErased } from "../side-tables/erased.ts";
import type { LandedFile } from "./open-file.ts";

export type Screen = (rows: Relation, file: LandedFile) => Promise<{ rows: Relation; erased: number }>;

/** Undefined when every row may load. */
export async function screenOf(target: Target, snapshot: Snapshot | undefined): Promise<Screen | undefined> {
  const { work, settings, sideTables } = target;
  const hasErasures = settings.hasErasures || erasedAt(snapshot?.definition) !== undefined;
  const erased = hasErasures && (await readErased(work.engine, sideTables, settings));
  const isErased = work.engine.hidden("isErased");
  if (!settings.replays && !(erased && erased.rules.length > 0)) return undefined;
  return async (all, file) => {
    const rows = settings.replays ? await inQuarantine(target, all, file) : all;
    if (!erased) return { rows, erased: 0 };
    const marked = await erased.marking(rows, isErased).store();
    return {
      rows: marked.where(not(column(isErased))).without(isErased),
      erased: await marked.where(column(isErased)).count(),
    };
  };
}

/** A line tells a row, unless it has several, as in a JSON array. */
async function inQuarantine({ work, sideTables }: Target, all: Relation, { id }: LandedFile): Promise<Relation> {
  const log = sideTables("rejects");
  const snapshot = await log.latestForWriting();
  if (!snapshot) return all.limit(0);
  const { line, text } = sourceColumns(work.engine);
  const isOfFile = compare("=", column("file_id"), literal(id));
  const parts = readFiles(
    workspace(work.engine, log.store),
    snapshot.definition,
    (await selectFiles(snapshot, isOfFile)).files,
  );
  const quarantined = await gather(parts, (part) =>
    part
      .where(isOfFile)
      .pick(["line", "raw"])
      .rename((name) => (name === "raw" ? text : line)),
  );
  const rows = await all.store();
  const sharesLines = (await rows.repeated([line]).limit(1).count()) > 0;
  return rows.joinUsing(quarantined, sharesLines ? [line, text] : [line], "semi");
}
