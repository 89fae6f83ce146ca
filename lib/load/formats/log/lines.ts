import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { MAX_ROW_BYTES, rowTooLong } from "../../report/rejection.ts";

const CHUNK_BYTES = 128 * 2 ** 10;

export interface LineSource {
  readonly path: string;
  readonly linesBefore: number;
  readonly signal?: AbortSignal;
}

export interface Line {
  readonly line: number;
  readonly text: string;
  readonly isUtf8: boolean;
}

/** A log repeats what any client sent, so bytes that are not UTF-8 spoil only their own line. */
export async function* linesOf({ path, linesBefore, signal }: LineSource): AsyncGenerator<Line[]> {
  let line = linesBefore;
  const lineOf = (bytes: Buffer): Line => {
    const text = bytes.toString("utf8", 0, bytes.at(-1) === 13 ? bytes.length - 1 : bytes.length);
    return { line: ++line, text: text.startsWith("\uFEFF") ? text.slice(1) : text, isUtf8: isUtf8(bytes) };
  };
  let [open, openBytes]: [Buffer[], number] = [[], 0];
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    signal?.throwIfAborted();
    const lines: Line[] = [];
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; start = end + 1, end = chunk.indexOf(10, start)) {
      const last = chunk.subarray(start, end);
      lines.push(lineOf(openBytes > 0 ? Buffer.concat([...open, last]) : last));
      if (openBytes > 0) [open, openBytes] = [[], 0];
    }
    if (start < chunk.length) open.push(chunk.subarray(start));
    openBytes += chunk.length - start;
    if (openBytes > MAX_ROW_BYTES) throw rowTooLong(line + 1);
    yield lines;
  }
  if (openBytes > 0) yield [lineOf(Buffer.concat(open))];
}
