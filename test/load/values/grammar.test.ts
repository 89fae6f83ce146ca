/** @module-tag slow */

// Text in a Parquet or Arrow column is cast by the engine, and text in a CSV or JSON file by the grammar.
import { tableFromArrays, tableToIPC } from "apache-arrow";
import { expect, test } from "vitest";
import { KINDS } from "../generate.ts";
import { landingTable } from "../lake.ts";

const TYPED = KINDS.flatMap(({ types, usual, odd }) =>
  types.filter((type) => !/string|binary|variant/.test(type)).map((type) => [type, [...usual.flat(), ...odd]]),
);

test.each(TYPED)("what the engine takes as a %s, the grammar takes as the same value", async (type, texts) => {
  const settings = { columns: { v: type }, badRows: "quarantine", maxBadRowShare: 1 };
  const byEngine = landingTable(settings);
  await byEngine.land(tableToIPC(tableFromArrays({ id: Int32Array.from(texts.keys()), v: texts })), "a.arrow");
  const taken = await byEngine.rows();
  expect(taken.length).toBeGreaterThan(0);

  const byGrammar = landingTable({ ...settings, csv: { decimalSeparator: "." } });
  await byGrammar.land(taken.map(([id]) => `{"id":${id},"v":${JSON.stringify(texts[id])}}\n`).join(""), "a.jsonl");
  expect(await byGrammar.rows()).toEqual(taken);
});
