import { createReadStream } from "node:fs";
import { unreadable } from "../../reading/format.ts";
import { MAX_LINE_BYTES, tooLong } from "../../unpack/text-file.ts";

export interface JsonRecord {
  readonly line: number;
  readonly text: string;
}

async function* textOf(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of createReadStream(path)) yield decoder.decode(chunk, { stream: true });
}

/** Each line that is not blank. A broken line spoils no other. */
export async function* jsonLines(path: string, linesBefore = 0): AsyncGenerator<JsonRecord> {
  let [line, rest, afterReturn] = [linesBefore + 1, "", false];
  for await (const chunk of textOf(path)) {
    const pieces: string[] = (afterReturn ? chunk.replace(/^\n/, "") : chunk).split(/\r\n?|\n/);
    afterReturn = chunk.endsWith("\r");
    for (const piece of pieces.slice(0, -1)) {
      const text = rest + piece;
      if (text.trim() !== "") yield { line, text };
      [line, rest] = [line + 1, ""];
    }
    rest += pieces.at(-1);
    if (rest.length > MAX_LINE_BYTES) throw tooLong(line);
  }
  if (rest.trim() !== "") yield { line, text: rest };
}

/** The elements of a top-level array, or objects that follow each other over many lines, without holding the file. */
export async function* jsonValues(path: string): AsyncGenerator<JsonRecord> {
  let [line, startLine, depth, pending] = [1, 0, 0, ""];
  let [inArray, inString, escaped] = [false, false, false];
  for await (const chunk of textOf(path)) {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at] as string;
      if (character === "\n") line++;
      if (inString) {
        inString = escaped || character !== '"';
        escaped = !escaped && character === "\\";
        continue;
      }
      if (startLine === 0) {
        const bracket: boolean = character === (inArray ? "]" : "[");
        if (bracket) inArray = !inArray;
        if (bracket || /[\s,]/.test(character)) continue;
        [startLine, start] = [line, at];
      }
      if (character === '"') inString = true;
      else if (character === "{" || character === "[") depth++;
      else if (depth > 0 ? /[}\]]/.test(character) && --depth === 0 : /[,\]]/.test(character)) {
        // A value with no brackets of its own ends at the character after it, which is looked at again.
        const bare = !/^[{[]/.test(pending || (chunk[start] as string));
        yield { line: startLine, text: pending + chunk.slice(start, bare ? at : at + 1) };
        if (bare && character === "]") inArray = false;
        [startLine, pending] = [0, ""];
      }
    }
    if (startLine !== 0) pending += chunk.slice(start);
    if (pending.length > MAX_LINE_BYTES) throw tooLong(startLine);
  }
  if (startLine !== 0 || inArray) {
    throw unreadable(
      `The JSON that starts at line ${startLine || 1} is never closed, so the file may be cut short. Land it again.`,
    );
  }
}
