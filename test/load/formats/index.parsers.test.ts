// The parsers that we wrote, on seeded text. Each gives a result or an AlluviumError, wherever its chunks are cut.
import { expect, test } from "vitest";
import { struct } from "../../../lib/delta/protocol/types.ts";
import { AlluviumError } from "../../../lib/errors.ts";
import { csvRows } from "../../../lib/load/formats/csv/cells.ts";
import { findLayout } from "../../../lib/load/formats/csv/layout.ts";
import { JsonSplitter } from "../../../lib/load/formats/json/splitter.ts";
import { jsonText, parseJson } from "../../../lib/load/reading/json-value.ts";
import { BadRow } from "../../../lib/load/report/rejection.ts";
import { Grammar } from "../../../lib/load/values/grammar.ts";
import { pick, RUNS, seeded } from "../generate.ts";

const timeout = 120_000 * RUNS;
const DIALECT = { delimiter: ",", quote: '"', escape: '"', spaced: false };
const CSV_PIECES = ["a", "7", "é", ",", ",", ";", '"', '""', "\n", "\n", "\r\n", "\r", " ", "#", "\\", "Total"];
const JSON_PIECES = ["{", "}", "[", "]", '"', "\\", ",", ":", "1", " ", "\n", "\r", '{"a":1}', '"a"', "null", "NaN"];

function* randoms(count) {
  for (let seed = 0; seed < count * RUNS; seed++) yield seeded(seed);
}
const many = (count, make) => Array.from({ length: count }, make);
const noise = (random, pieces, most) => many(random(most), () => pick(random, pieces)).join("");

function inChunks(random, text) {
  const cuts = [0, ...many(3, () => random(text.length + 1)).sort((a, b) => a - b), text.length];
  return cuts.slice(1).map((end, at) => text.slice(cuts[at], end));
}

async function orRefusal(work) {
  try {
    return await work();
  } catch (error) {
    if (error instanceof AlluviumError) return error.message;
    throw error;
  }
}

async function rowsOf(chunks, dialect) {
  const all = [];
  for await (const rows of csvRows(chunks, dialect)) all.push(...rows);
  return all;
}

function recordsOf(chunks, framing) {
  const splitter = new JsonSplitter(framing, 0);
  return [...chunks.flatMap((chunk) => splitter.push(chunk)), ...splitter.end()];
}

test("cells that are written by the rules are read back", { timeout }, async () => {
  for (const random of randoms(500)) {
    const mark = pick(random, ['"', "\\"]);
    const rows = many(1 + random(4), () => many(3, () => noise(random, CSV_PIECES, 5)));
    const escaped = (cell) => cell.replace(mark === '"' ? /"/g : /["\\]/g, (found) => mark + found);
    const spelt = (cell) => (/[",\r\n\\]/.test(cell) || random(2) ? `"${escaped(cell)}"` : cell);
    const text = rows.map((cells) => cells.map(spelt).join(",")).join(pick(random, ["\n", "\r\n"]));
    const read = await rowsOf(inChunks(random, text), { ...DIALECT, escape: mark });
    expect(
      read.map(({ cells }) => cells),
      text,
    ).toEqual(rows);
  }
});

test("any text gives the same rows however it is cut, and no letter is lost", { timeout }, async () => {
  for (const random of randoms(1500)) {
    const text = noise(random, CSV_PIECES, 30);
    const dialect = { ...DIALECT, escape: pick(random, ['"', "\\"]), spaced: random(4) === 0 };
    const whole = await orRefusal(() => rowsOf([text], dialect));
    expect(await orRefusal(() => rowsOf(inChunks(random, text), dialect)), text).toEqual(whole);
    if (typeof whole === "string") continue;
    const letters = (written) => written.replace(/[^\wé#;]/g, "");
    expect(letters(whole.flatMap(({ cells }) => cells).join("")), text).toBe(letters(text));
  }
});

test("the search for a header ends in a layout or a refusal", { timeout }, async () => {
  const table = { known: struct([]), declared: struct([]), exists: false };
  for (const random of randoms(1000)) {
    const head = noise(random, CSV_PIECES, 40);
    const found = await orRefusal(() =>
      findLayout({ head, isAllHead: true }, { csv: {}, grammar: new Grammar() }, table),
    );
    if (typeof found === "string") expect(found, head).toMatch(/csv\.\w+/);
    else if (found) expect(new Set(found.header.names).size, head).toBe(found.holdsValues.length);
  }
});

test("any text gives the same JSON records however it is cut, and only valid arrays load", { timeout }, async () => {
  const isValid = (text) => !(parseJson(text) instanceof BadRow);
  for (const random of randoms(5000)) {
    const framing = pick(random, ["lines", "values", "array"]);
    const body = noise(random, JSON_PIECES, 12);
    const text = framing === "array" ? `[${body}]` : body;
    const whole = await orRefusal(() => recordsOf([text], framing));
    expect(await orRefusal(() => recordsOf(inChunks(random, text), framing)), text).toEqual(whole);
    const loads = typeof whole !== "string" && whole.every((record) => isValid(record.text));
    if (framing === "array" && !/\]\s*\[/.test(text)) expect(loads, text).toBe(isValid(text));
    if (framing === "lines")
      expect(
        whole
          .map((each) => each.text)
          .join("")
          .replace(/\s/g, ""),
      ).toBe(text.replace(/\s/g, ""));
    if (isValid(text) && !text.includes("NaN")) expect(JSON.parse(jsonText(parseJson(text)))).toEqual(JSON.parse(text));
  }
});

test("a value's canonical text is its own canonical text, and a plain number keeps its value", { timeout }, () => {
  const pieces = "0 1 7 12 31 2026 999 - + . , e / : T Z ( ) 2026-01-31 10:30 Jan".split(" ").concat(" ");
  const grammar = new Grammar();
  let converted = 0;
  for (const random of randoms(20_000)) {
    const text = noise(random, pieces, 7);
    for (const type of ["integer", "long", "double", "float", "decimal(9,3)", "date", "timestamp", "boolean"]) {
      const convert = grammar.converter(type, {});
      const canonical = convert(text);
      if (!canonical) continue;
      converted++;
      if (type !== "float") expect(convert(canonical)?.replace(/\.0+$/, ""), text).toBe(canonical.replace(/\.0+$/, ""));
      if (/^(long|double|decimal)/.test(type) && !Number.isNaN(Number(text)))
        expect(Number(canonical) + 0, text).toBe(
          Number(type === "double" ? text : text.replace(/^-(?=[0.]*(e|\s*$))/, "")) + 0,
        );
    }
  }
  expect(converted).toBeGreaterThan(5000);
});
