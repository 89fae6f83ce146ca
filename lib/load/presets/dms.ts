import type { Preset } from "./preset.ts";

/** The first column of a change file is Op, which is I, U or D. A full load may lack it. */
export const dms: Preset = {
  settings: { deleteWhen: "Op = 'D'", exclude: ["Op"] },
  reading: () => ({ leadingColumn: { name: "Op", cells: /^[IUD]$/ } }),
};
