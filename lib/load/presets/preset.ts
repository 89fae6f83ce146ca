import type { ReadOptions } from "../reading/format.ts";

/** What one product's files need: settings that a table's own override, and a way from its records to rows. */
export interface Preset {
  readonly settings: {
    readonly format?: string;
    readonly sequenceBy?: string;
    readonly deleteWhen?: string;
    /** These two add to the table's own. */
    readonly exclude?: readonly string[];
    readonly columns?: Readonly<Record<string, string>>;
  };
  readonly unwrap?: ReadOptions["unwrap"];
}
