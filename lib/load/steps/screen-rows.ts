/** Leaves out the landed rows that must not load: erased ones, and those that an earlier reading has dealt with. */

import type { Relation } from "../../delta/engine/relation.ts";
import { column, not } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { erasedAt } from "../../delta/protocol/erasure.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { readErased } from "../side-tables/erased.ts";
import { quarantinedLines } from "../side-tables/quarantine.ts";
import type { LandedFile } from "./open-file.ts";

export interface Screen {
  /** Whether it knows rows by their lines or their text. */
  readonly needsText: boolean;
  apply(rows: Relation, file: LandedFile): Promise<{ rows: Relation; erased: number }>;
}

/** Undefined when every row may load. */
export async function screenOf(target: Target, snapshot: Snapshot | undefined): Promise<Screen | undefined> {
  const { work, settings, sideTables, original } = target;
  const hasErasures = original !== undefined || erasedAt(snapshot?.definition) !== undefined;
  const erased = hasErasures && (await readErased(work.engine, (original ?? target).sideTables, settings));
  const isErased = work.engine.hidden("isErased");
  const withoutErased: Screen | undefined =
    erased && erased.rules.length > 0
      ? {
          needsText: original !== undefined,
          async apply(rows) {
            const marked = await erased.marking(rows, isErased).store();
            return {
              rows: marked.where(not(column(isErased))).without(isErased),
              erased: await marked.where(column(isErased)).count(),
            };
          },
        }
      : undefined;
  if (!settings.replays) return withoutErased;
  return byLines("semi", ({ id }) => quarantinedLines(work.engine, sideTables, id), withoutErased);
}

/** Keeps, or leaves out, the rows in some lines. Rows are matched by line, and by text where they share one. */
export function byLines(
  kind: "semi" | "anti",
  linesOf: (file: LandedFile) => Relation | Promise<Relation>,
  next: Screen | undefined,
): Screen {
  return {
    needsText: true,
    async apply(all, file) {
      const { line, text } = sourceColumns(all.engine);
      const stored = await all.store();
      const sharesLines = await stored.hasRepeats([line]);
      const rows = stored.joinUsing(await linesOf(file), sharesLines ? [line, text] : [line], kind);
      return (await next?.apply(rows, file)) ?? { rows, erased: 0 };
    },
  };
}
