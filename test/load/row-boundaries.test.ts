// Cuts that are found in ranges read apart, held to where the parser that reads the pieces starts its records.
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { chainRanges, scanRange } from "../../lib/load/distributed/row-boundaries.ts";
import { parserOptions } from "../../lib/load/formats/csv/layout.ts";

const NARROW = [...'aé,,;"""\' \t\f\v\u00a0\n\n\r', "\r\n"];
const WIDE = [..."\u2003\u2013\u3000\ufeff"];

function seeded(seed) {
  let state = seed;
  return (below) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % below;
  };
}

async function cutsOf(bytes, dialect, encoding, random) {
  const ranges = [];
  for (let [start, end] = [0, 0]; start < bytes.length; start = end) {
    end = start + 1 + random(6);
    const middle = start + random(end - start);
    const chunks = [bytes.subarray(start, middle), bytes.subarray(middle, end)];
    ranges.push({ start, ...(await scanRange(chunks, bytes[start - 1], dialect, encoding)) });
  }
  return chainRanges(ranges);
}

test.each([
  [{ delimiter: ",", quote: '"', spaced: false }, "utf-8"],
  [{ delimiter: ",", quote: '"', spaced: true }, "utf-8"],
  [{ delimiter: "\t", quote: '"', spaced: true }, "latin1"],
  [{ delimiter: ";", quote: "'", spaced: false }, "latin1"],
  [{ delimiter: ",", quote: "", spaced: false }, "utf-8"],
])("pieces hold the parser's records, under its line numbers: %j in %s", async (dialect, encoding) => {
  const random = seeded(20_261);
  const tokens = encoding === "utf-8" ? [...NARROW, ...WIDE] : NARROW;
  /** Undefined for text that the parser refuses. */
  const recordsOf = (bytes) => {
    try {
      return parse(Buffer.from(bytes.toString(encoding)), parserOptions(dialect));
    } catch {
      return undefined;
    }
  };
  let checked = 0;
  for (let round = 0; round < 300; round++) {
    const text = `h${Array.from({ length: 30 }, () => tokens[random(tokens.length)]).join("")}\n`;
    const bytes = Buffer.from(text, encoding);
    const whole = recordsOf(bytes);
    if (!whole) continue;
    const cuts = await cutsOf(bytes, dialect, encoding, random);
    const records = [];
    for (const [at, { offset, linesBefore }] of cuts.entries()) {
      const breaks =
        records
          .flat()
          .join()
          .match(/\r\n?|\n/g)?.length ?? 0;
      expect(linesBefore, JSON.stringify(text)).toBe(records.length + breaks);
      records.push(...(recordsOf(bytes.subarray(offset, cuts[at + 1]?.offset)) ?? [["unreadable"]]));
    }
    expect(records, JSON.stringify(text)).toEqual(whole);
    checked += cuts.length - 1;
  }
  expect(checked).toBeGreaterThan(300);
});
