import type { ReadOptions } from "../reading/format.ts";
import { Grammar } from "../values/grammar.ts";
import type { PresetOptions } from "./preset.ts";

/** Keeps a table's `csv` settings from the files of a product that spells its values in one way only. */
export function fixedSpelling({ timeZone, nanoseconds }: PresetOptions): Pick<ReadOptions, "csv" | "grammar"> {
  const roundsNanoseconds = nanoseconds === "round";
  return {
    csv: {},
    grammar: new Grammar({ isFixed: true, decimalSeparator: ".", nullValues: [], timeZone, roundsNanoseconds }),
  };
}
