/** The pattern for JSON Lines that the engine reads exactly as the exact reader does. */

import type { Engine } from "../../../delta/engine/engine.ts";
import { type DataType, decimalOf, field, isNumeric, struct } from "../../../delta/protocol/types.ts";
import { readJsonLines, type ScannedColumn } from "../../engine/read-text.ts";
import { formOf } from "../../reading/fast-reader.ts";
import { literalPattern } from "../../reading/row-matcher.ts";
import type { Scan } from "../../reading/text-source.ts";
import type { Leaf, Member, Node, Typing } from "../../reading/typing.ts";
import { FAST_WHOLE_NUMBER, type FastForm } from "../../values/fast-forms.ts";
import type { ValueOptions } from "../../values/options.ts";

const LINE_END = String.raw`\r?\n`;
const STRING = String.raw`"[^"\\\0-\x1f]*(?:\\[^\0-\x1f][^"\\\0-\x1f]*)*"`;
/** The engine respells other numbers that it reads as text, so that 1.10 becomes 1.1. */
const TEXT = `${STRING}|${FAST_WHOLE_NUMBER}|true|false`;

/** A pattern that leaves out null, and how the engine parses what matches it. */
type Part = Pick<ScannedColumn, "readAs" | "rewrite"> & { readonly pattern: string };

/** A narrow scan takes keys in the order of the first rows. A wide one takes any, and the engine refuses a key twice. */
export function jsonScan(
  engine: Engine,
  typing: Typing,
  options: ValueOptions,
  width: "narrow" | "wide",
): Scan | undefined {
  const forms = new Map<Leaf, FastForm>();

  const leafPart = (leaf: Leaf): Part | undefined => {
    if (leaf.type === "string") return { pattern: TEXT, readAs: "string" };
    if (leaf.type === "void") return { pattern: "(?!)", readAs: "void" };
    const form = formOf(leaf, options, width);
    if (!form || (isNumeric(leaf.type) && leaf.spelling.decimalSeparator !== ".")) return undefined;
    forms.set(leaf, form);
    if (leaf.type === "boolean") return { pattern: "true|false", readAs: "boolean" };
    if (!isNumeric(leaf.type)) return { ...form, pattern: `"${form.pattern}"` };
    // Quotes would make a new column text. A decimal is read as text, since the engine would scale it as a double.
    const pattern = leaf.known ? `${form.pattern}|"${form.pattern}"` : form.pattern;
    return { pattern, readAs: decimalOf(leaf.type) ? "string" : form.readAs };
  };

  const objectPattern = (members: readonly Member[], parts: readonly Part[]): string => {
    const each = members.map(
      ({ written }, at) =>
        String.raw`(?:${literalPattern(JSON.stringify(written))}: ?(?:${parts[at]?.pattern}|null)(?:, ?(?=")|(?=\})))`,
    );
    return width === "narrow" ? String.raw`\{${each.join("?")}?\}` : String.raw`\{(?:${each.join("|")})*\}`;
  };

  const nestedPart = (node: Node): Part | undefined => {
    const part = partOf(node);
    return part?.rewrite ? undefined : part;
  };

  const partOf = (node: Node): Part | undefined => {
    if (node.kind === "scalar") return leafPart(node);
    if (node.kind === "struct") {
      const parts = node.members.flatMap((member) => (member.name === member.written && nestedPart(member.node)) || []);
      if (parts.length < node.members.length) return undefined;
      const readAs = struct(node.members.map(({ name }, at) => field(name, parts[at]?.readAs as DataType)));
      return { pattern: objectPattern(node.members, parts), readAs };
    }
    const element = node.kind === "array" && nestedPart(node.element);
    if (!element) return undefined;
    const pattern = String.raw`\[(?:(?:${element.pattern}|null)(?:, ?(?![\] ])|(?=\])))*\]`;
    return { pattern, readAs: { type: "array", elementType: element.readAs, containsNull: true } };
  };

  const parts = typing.columns.flatMap(({ written, node }) => (/^[^\0]+$/.test(written) && partOf(node)) || []);
  if (parts.length < typing.columns.length) return undefined;
  const columns = typing.columns.map(({ name, written, node }, at) => ({
    ...(parts[at] as Part),
    key: written,
    field: field(name, node.type),
  }));
  const row = objectPattern(typing.columns, parts) + LINE_END;
  return { row, emptyLine: LINE_END, lineEnd: "\n", forms, read: (paths) => readJsonLines(engine, paths, columns) };
}
