/**
 * The fast reader of text. A sample suggests the types, one regular expression over the whole file proves that every
 * value is in a form which the engine reads exactly, and the engine does the rest. No row enters JavaScript.
 */

import type { Engine } from "../../delta/engine/engine.ts";
import { AlluviumError } from "../../errors.ts";
import { resultOrError, unreadable } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { type FastForm, fastForms } from "../values/fast-forms.ts";
import type { ValueOptions } from "../values/options.ts";
import { countOf } from "../values/profile.ts";
import { profileOf, typingWith } from "./exact-reader.ts";
import type { ReadOptions, TableColumns, TypedFile } from "./format.ts";
import { RowMatcher } from "./row-matcher.ts";
import type { Scan, TextSource } from "./text-source.ts";
import type { Leaf, Typing } from "./typing.ts";

/** The pattern for many more would be too large to compile. */
const MAX_LEAVES = 1000;

export class FastReader {
  /** By pattern, how many rows a long file has. It is 0 if any does not match. */
  readonly #proofs = new Map<string, Promise<number>>();

  constructor(
    private readonly engine: Engine,
    private readonly options: ReadOptions,
  ) {}

  async read(source: TextSource, table: TableColumns): Promise<TypedFile | undefined> {
    // Most landed files have only the table's columns in their commonest forms, and need no sample.
    const isKnown = source.header?.names.every((name) => (fieldFor(table.known, name)?.type ?? "void") !== "void");
    for (const extent of isKnown ? (["nothing", "sample"] as const) : (["sample"] as const)) {
      const profile = await profileOf(source, table, this.options, extent);
      const typing = await resultOrError(() => typingWith(profile, source, table, this.options));
      if (profile.lines.bad || typing instanceof AlluviumError || !speaksForWholeFile(typing, this.options)) continue;
      for (const width of ["narrow", "wide"] as const) {
        const scan = source.scan(typing, width);
        const proved = scan && (await this.#prove(source, scan));
        if (!proved) continue;
        const scanKey = source.text.bytes ? typing.typeSignature + scan.row + scan.header : source.text.path;
        return {
          ...typing,
          isEmpty: false,
          reader: "fast",
          unit: "line",
          profile,
          path: source.text.path,
          scanKey,
          ...proved,
        };
      }
    }
    return undefined;
  }

  /** The scan's rows, unless the file is known not to match. A long file is proved while the engine reads it. */
  async #prove({ text }: TextSource, scan: Scan): Promise<Pick<TypedFile, "rows" | "rowCount"> | undefined> {
    const matcher = new RowMatcher(scan);
    const known = this.#proofs.get(scan.row) ?? (text.bytes && Promise.resolve(matcher.countInBytes(text.bytes)));
    if (known) return (await known) > 0 ? { rowCount: known, rows: async (paths) => scan.read(paths) } : undefined;
    if (!matcher.matchesStart(text.head)) return undefined;
    const rowCount = matcher.countInFile(text.path);
    this.#proofs.set(scan.row, rowCount);
    const mark = this.engine.assume(
      rowCount.then((count) => {
        if (count === 0) throw unreadable("The file needs the exact reader.");
      }),
    );
    return { rowCount, rows: async (paths) => scan.read(paths).having(mark) };
  }
}

/** Whether rows that match the sample's forms can change none of its types and notes. */
function speaksForWholeFile({ leaves, notes }: Typing, { piece }: ReadOptions): boolean {
  const isSettled = ({ type, known, profile: { seen } }: Leaf): boolean =>
    type !== "string" ||
    known !== undefined ||
    seen.codeLike !== undefined ||
    2 * countOf(seen, "text") > countOf(seen, "value");
  // The notes of a piece are its file's, and its own lines are proved to add none.
  return (
    leaves.length > 0 &&
    leaves.length <= MAX_LEAVES &&
    (piece !== undefined || notes.length === 0) &&
    leaves.every(isSettled)
  );
}

/** The narrowest or the widest form that fits a leaf's first value. */
export function formOf(leaf: Leaf, options: ValueOptions, width: "narrow" | "wide"): FastForm | undefined {
  const first = leaf.profile.seen.value?.text;
  const forms = fastForms(leaf, options);
  const fitting = first === undefined ? forms : forms.filter(({ pattern }) => new RegExp(`^${pattern}$`).test(first));
  return fitting.at(width === "narrow" ? 0 : -1);
}
