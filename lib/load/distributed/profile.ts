import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import { NO_ROWS } from "../../service/inbox/reports.ts";
import { nameOf } from "../../service/ingest/fetch.ts";
import { firstBadRow } from "../engine/row-faults.ts";
import { openLanded } from "../formats/index.ts";
import { type RawFile, unreadable } from "../reading/format.ts";
import { isSuspect } from "../steps/read-batch.ts";
import { prepare } from "../steps/shape-rows.ts";
import { knownColumns } from "../table/definition.ts";
import type { Survey } from "../values/profile.ts";
import { fetchPiece, loneFile } from "./pieces.ts";
import type { LargeLoad, PieceRange, Round, Sequel } from "./round.ts";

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

interface Surveyed {
  readonly seen?: Survey;
  readonly empty: boolean;
  /** The first fault, if the piece shows no column and none of its rows can be read. */
  readonly hopeless?: string;
}

async function hopelessness(raw: RawFile): Promise<string | undefined> {
  if (raw.empty || raw.schema.fields.length > 0) return undefined;
  const rows = await raw.read([raw.path]);
  const { count, line, fault } = await firstBadRow(rows);
  return count === (await rows.count()) ? `In line ${line}, ${fault}` : undefined;
}

export const survey: Round<PieceRange, Surveyed> = {
  async run(load, piece) {
    const raw = await lookAt(load, piece);
    return { seen: raw.survey?.(), empty: raw.empty, hopeless: await hopelessness(raw) };
  },

  async after(load, done) {
    const filled = done.map(({ result }) => result).filter(({ empty }) => !empty);
    if (filled.length === 0) return { notes: { outcomes: [{ id: loneFile(load).id, state: "empty", rows: NO_ROWS }] } };
    if (filled.every(({ hopeless }) => hopeless)) throw unreadable(filled[0]?.hopeless as string);
    const seen = done.flatMap(({ result }) => result.seen ?? []);
    return beginConverting({ ...load, notes: { ...load.notes, seen } }, "finally");
  },
};
