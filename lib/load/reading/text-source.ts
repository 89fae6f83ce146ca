/** What a text format gives to the two readers that all text formats share. */

import type { Relation } from "../../delta/engine/relation.ts";
import type { TextFile } from "../unpack/text-file.ts";
import type { FastForm } from "../values/fast-forms.ts";
import type { TextRecord } from "./file-profile.ts";
import type { Header, Leaf, Typing } from "./typing.ts";

/** All that the exact reader needs. */
export interface RecordSource {
  /** Absent for JSON. */
  readonly header?: Header;
  /** In batches. A sample is the first few, and does not fail where it is cut off. */
  records(extent: "all" | "sample"): AsyncIterable<readonly TextRecord[]>;
}

export interface TextSource extends RecordSource {
  readonly text: TextFile;
  /** How the engine could read lines of these types. A wide scan admits more spellings, and is slower. */
  scan(typing: Typing, width: "narrow" | "wide"): Scan | undefined;
}

export interface Scan {
  /** A pattern, over Latin-1, for one row and its line end. It admits only what the engine reads exactly. */
  readonly row: string;
  /** The same for an empty line, if one may be skipped unnoted, and for the header, if there is one. */
  readonly emptyLine?: string;
  readonly header?: string;
  readonly lineEnd: string;
  readonly forms: ReadonlyMap<Leaf, FastForm>;
  read(paths: readonly string[]): Relation;
}
