/**
 * A file's types must hold for all of it, as if one process had read it. They are first taken from its first piece. If
 * any other piece disagrees, every piece is profiled, and the types are taken from the sum.
 */

import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { type FileProfile, sumProfiles } from "../reading/file-profile.ts";
import type { FileColumns, FileReader, TableColumns } from "../reading/format.ts";
import { NO_ROWS } from "../report/outcome.ts";
import { resultOrError } from "../report/rejection.ts";
import { openFile } from "../steps/open-file.ts";
import { rereadingsOf, withColumnsFor } from "../steps/reread-file.ts";
import { lackingInHeader, shapeOf } from "../steps/shape-rows.ts";
import { tableColumns } from "../table/definition.ts";
import { fetchPiece, loneFile } from "./pieces.ts";
import type { LargeLoad, NextStep, PieceRange, Round } from "./round.ts";

async function openPiece(load: LargeLoad, range = load.state.pieces?.[0] as PieceRange): Promise<FileReader> {
  return openFile(load.work.engine, await fetchPiece(load, range), load.reading.settings.reading);
}

const columnsOf = ({ reading }: LargeLoad): TableColumns => tableColumns(reading.table, reading.settings);

/** What the file's columns are, given the profile of its text. */
export async function describeFile(load: LargeLoad, profile: FileProfile | undefined): Promise<FileColumns> {
  const reader = await openPiece(load);
  return reader.inference && profile
    ? reader.inference.describe(columnsOf(load), profile)
    : reader.exact(columnsOf(load));
}

/** Fixes the table's definition, so that all tasks write for the same one. */
function convertRound(load: LargeLoad, columns: FileColumns, found: Partial<LargeLoad["state"]>): NextStep {
  const { state, reading, snapshot } = load;
  const [first] = rereadingsOf(loneFile(load), state.batch);
  let { definition } = shapeOf(loneFile(load), columns, reading.table, reading.settings);
  if (first && snapshot)
    definition = first.kind === "new" ? withColumnsFor(snapshot.definition, definition) : snapshot.definition;
  return {
    state: { ...state, ...found, round: "convert", definition: storedDefinition(definition) },
    tasks: (state.pieces ?? []).map((piece) => ({ piece })),
  };
}

export async function beginConverting(load: LargeLoad): Promise<NextStep> {
  const { inference } = await openPiece(load);
  if (!inference) return convertRound(load, await describeFile(load, undefined), {});
  const sampled = await resultOrError(async () => {
    const profile = await inference.profile(columnsOf(load));
    const columns = await inference.describe(columnsOf(load), profile);
    return columns.isEmpty
      ? undefined
      : convertRound(load, columns, { profile, sampledSignature: columns.typeSignature });
  });
  return sampled && !(sampled instanceof AlluviumError) ? sampled : beginProfiling(load);
}

export function beginProfiling({ state }: LargeLoad): NextStep {
  return { state: { ...state, round: "profile", sampledSignature: undefined }, tasks: state.pieces ?? [] };
}

export const profile: Round<PieceRange, { readonly profile?: FileProfile }> = {
  async run(load, piece) {
    return { profile: await (await openPiece(load, piece)).inference?.profile(columnsOf(load)) };
  },

  async after(load, done) {
    const sum = sumProfiles(done.flatMap(({ result }) => result.profile ?? []));
    const columns = await describeFile(load, sum);
    if (!columns.isEmpty) return convertRound(load, columns, { profile: sum });
    const file = loneFile(load);
    const lacks = lackingInHeader(file, columns.schema, load.reading.table, load.reading.settings);
    return {
      state: {
        outcomes: [{ id: file.id, state: "empty", rows: NO_ROWS, notes: columns.notes, ...(lacks && { lacks }) }],
      },
    };
  },
};
