import { openLanded } from "../../../delta/landed/open.ts";
import type { Survey } from "../../../delta/landed/profile.ts";
import type { RawFile } from "../../../delta/landed/raw-file.ts";
import { storedDefinition } from "../../../delta/protocol/stored-definition.ts";
import { NO_ROWS } from "../../inbox/reports.ts";
import { nameOf } from "../fetch.ts";
import { knownColumns } from "../load/definition.ts";
import { prepare } from "../load/prepare.ts";
import { isSuspect } from "../load/stage.ts";
import { fetchPiece, loneFile } from "./ranges.ts";
import type { LargeLoad, PieceRange, Round, Sequel } from "./rounds.ts";

/**
 * A file's types must hold for all of it, as if one process had read it. So it is first judged by its first piece, and
 * if any other disagrees, every piece is surveyed and the file is judged again by all that they show.
 */

async function lookAt(load: LargeLoad, range: PieceRange): Promise<RawFile> {
  const { work, policy, snapshot } = load;
  const { key, path, piece } = await fetchPiece(load, range);
  const open = await openLanded(work.engine, key, path, { ...policy.reading, piece });
  return open(knownColumns(snapshot?.definition, policy), true);
}

/** Fixes the table's definition, so that all tasks write for the same one. */
export async function beginConverting(load: LargeLoad, how: "hopefully" | "finally"): Promise<Sequel> {
  const { notes, policy, snapshot } = load;
  const { pieces = [] } = notes;
  const mayErr = how === "hopefully" && notes.layout?.format !== "parquet";
  let seen = notes.seen;
  try {
    const raw = await lookAt(load, pieces[0] as PieceRange);
    seen = raw.survey && [raw.survey()];
    if (raw.empty && mayErr) return beginSurvey({ ...load, notes: { ...notes, seen } });
    const { typing, definition } = prepare(0, nameOf(loneFile(load)), raw, snapshot?.definition, policy);
    const hopedMeaning = mayErr ? typing.meaning : undefined;
    return {
      notes: { ...notes, round: "convert", seen, hopedMeaning, definition: storedDefinition(definition) },
      tasks: pieces.map((piece) => ({ piece })),
    };
  } catch (error) {
    if (!mayErr || !isSuspect(error)) throw error;
    return beginSurvey({ ...load, notes: { ...notes, seen } });
  }
}

export function beginSurvey({ notes }: LargeLoad): Sequel {
  return { notes: { ...notes, round: "survey", hopedMeaning: undefined }, tasks: notes.pieces ?? [] };
}

export const survey: Round<PieceRange, { readonly seen?: Survey; readonly empty: boolean }> = {
  async run(load, piece) {
    const raw = await lookAt(load, piece);
    return { seen: raw.survey?.(), empty: raw.empty };
  },

  async after(load, done) {
    if (done.every(({ result }) => result.empty))
      return { notes: { outcomes: [{ id: loneFile(load).id, state: "empty", rows: NO_ROWS }] } };
    const seen = done.flatMap(({ result }) => result.seen ?? []);
    return beginConverting({ ...load, notes: { ...load.notes, seen } }, "finally");
  },
};
