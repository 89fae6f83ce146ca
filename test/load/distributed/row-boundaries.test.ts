// Cuts that are found in ranges read apart, held to where the parser that reads the pieces starts its records.
import { expect, test } from "vitest";
import { chainRanges, scanRange } from "../../../lib/load/distributed/row-boundaries.ts";
import { csvRows } from "../../../lib/load/formats/csv/cells.ts";
import { RUNS, seeded } from "../generate.ts";

const NARROW = [...'aé,,;"""\' \t\f\v\u00a0\n\n\r\\#', "\r\n"];
const WIDE = [..."\u2003\u2013\u3000\ufeff"];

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

const USUAL = { delimiter: ",", quote: '"', escape: '"', spaced: false };

test.each([
  [USUAL, "utf-8"],
  [{ ...USUAL, spaced: true }, "utf-8"],
  [{ ...USUAL, delimiter: "\t", spaced: true }, "latin1"],
  [{ ...USUAL, delimiter: ";", quote: "'", escape: "'" }, "latin1"],
  [{ ...USUAL, quote: "", escape: "" }, "utf-8"],
  [{ ...USUAL, escape: "\\" }, "utf-8"],
  [{ ...USUAL, escape: "\\", spaced: true }, "utf-8"],
  [{ ...USUAL, comment: "#" }, "utf-8"],
])("pieces hold the parser's rows, under its line numbers: %j in %s", async (dialect, encoding) => {
  const random = seeded(20_261);
  const tokens = encoding === "utf-8" ? [...NARROW, ...WIDE] : NARROW;
  /** Undefined for text that the parser refuses. */
  const rowsOf = async (bytes, linesBefore = 0) => {
    const rows = [];
    try {
      for await (const batch of csvRows([bytes.toString(encoding)], dialect, { linesBefore })) rows.push(...batch);
    } catch (error) {
      expect(error.message).toContain("never closed");
      return undefined;
    }
    return rows;
  };
  let checked = 0;
  for (let round = 0; round < 300 * RUNS; round++) {
    const text = `h${Array.from({ length: 30 }, () => tokens[random(tokens.length)]).join("")}\n`;
    const bytes = Buffer.from(text, encoding);
    const whole = await rowsOf(bytes);
    if (!whole) continue;
    const cuts = await cutsOf(bytes, dialect, encoding, random);
    const rows = [];
    for (const [at, { offset, linesBefore }] of cuts.entries())
      rows.push(...((await rowsOf(bytes.subarray(offset, cuts[at + 1]?.offset), linesBefore)) ?? ["unreadable"]));
    expect(rows, JSON.stringify(text)).toEqual(whole);
    checked += cuts.length - 1;
  }
  expect(checked).toBeGreaterThan(200);
});
