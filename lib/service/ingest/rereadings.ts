/** Which readings a correction's files are read under again. */

import { mapConcurrently } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import { storedDefinition } from "../../delta/protocol/index.ts";
import { canTrace } from "../../load/load-files.ts";
import type { LoadSettings, Reading, Rereading } from "../../load/terms.ts";
import { loadReading, semanticsOf } from "../../load/terms.ts";
import { rereadingOf } from "../../load/undo/index.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import type { LedgerEntry } from "../inbox/ledger.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";

/** The names that stand for today's settings: for a file that is read afresh, and for one whose reading was not stored. */
export const [NEW, ASSUMED] = ["new", "assumed"];

/** The readings that a table's files name, with today's standing in for those that were not stored. */
export class Rereadings {
  private constructor(
    private readonly snapshot: Snapshot,
    private readonly today: LoadSettings,
    private readonly byName: ReadonlyMap<string, Reading | undefined>,
    private readonly hasAllLineage: boolean,
  ) {}

  static async of(
    service: Service,
    table: string,
    snapshot: Snapshot,
    today: LoadSettings,
    files: readonly FileRecord[],
  ): Promise<Rereadings> {
    const names = [
      ...new Set(
        files.flatMap(({ turns = [] }) =>
          turns.flatMap(({ loads = [], isUndone }) => (isUndone ? [] : loads.flatMap((load) => load.readings))),
        ),
      ),
    ];
    const stored = await mapConcurrently(
      names,
      PARALLEL_CALLS,
      async (name) => [name, await loadReading(service.lake.log(table), name)] as const,
    );
    const asToday = (settings: LoadSettings): Reading => ({ settings, table: storedDefinition(snapshot.definition) });
    // Rows that have loaded meet the table's constraints, whatever the settings have gained since.
    const assumed = [false, true].map(
      (lineage) =>
        [`${ASSUMED} ${lineage}`, asToday({ ...today, lineage, keepsOrder: false, constraints: undefined })] as const,
    );
    return new Rereadings(
      snapshot,
      today,
      new Map([...stored, ...assumed, [NEW, asToday(today)]]),
      await canTrace(snapshot, false),
    );
  }

  /** Gives each entry readings that can be had. */
  resolve(entries: readonly LedgerEntry[]): LedgerEntry[] {
    return entries.map(({ file, load }) => {
      if (load.readings.length > 0 && load.readings.every((name) => this.byName.get(name))) return { file, load };
      const name = load.readings.includes(NEW) ? NEW : `${ASSUMED} ${load.hasLineage === true || this.hasAllLineage}`;
      return {
        file,
        load: { ...load, readings: [name], setAside: name === NEW ? load.setAside?.slice(-1) : undefined },
      };
    });
  }

  /** Leaves out what a later file has wholly replaced, but for the entries that `isKept`. */
  sinceLastOverwrite(entries: readonly LedgerEntry[], isKept: (entry: LedgerEntry) => boolean): LedgerEntry[] {
    // A snapshot leaves an unchanged row as it was, and so with the lineage that it had.
    const hasLineage = this.snapshot.definition.schema.fields.some(
      ({ name }) => name === "_source_key" || name === "_file_order",
    );
    const last = entries.findLast(({ load, file }) => {
      const { replaces, hasKeys, identity } = semanticsOf(
        (this.byName.get(load.readings[0] as string) as Reading).settings,
      );
      return replaces === "table" && !identity.history && (hasKeys ? !hasLineage : file.state !== "empty");
    });
    const first = entries.findIndex(
      (entry) => entry === last || (last?.load.delivery && entry.load.delivery?.id === last.load.delivery.id),
    );
    return entries.filter((entry, at) => at >= first || isKept(entry));
  }

  rereadingsOf(entries: readonly LedgerEntry[]): Record<string, Rereading> {
    const names = [...new Set(entries.flatMap(({ load }) => load.readings))];
    const kindOf = (name: string): Rereading["kind"] =>
      name === NEW ? "new" : name.startsWith(ASSUMED) ? "assumed" : "stored";
    return Object.fromEntries(
      names.map((name) => [
        name,
        rereadingOf(this.byName.get(name) as Reading, kindOf(name), this.snapshot.definition, this.today.renamed),
      ]),
    );
  }
}
