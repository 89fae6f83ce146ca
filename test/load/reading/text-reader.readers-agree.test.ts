// One generated file, read in every way that must make no difference.
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { FastReader } from "../../../lib/load/reading/fast-reader.ts";
import { twins } from "../../cdk/large-loads-twins.ts";
import { generatedCase, RUNS } from "../generate.ts";
import { landingTable } from "../lake.ts";

const fastRead = vi.spyOn(FastReader.prototype, "read");
const seeds = (count) => Array.from({ length: count * RUNS }, (_, seed) => seed);
const timeout = 120_000 * RUNS;

/** The reports and the table, after the files have landed in the given batches. */
async function outcomeOf(settings, ...batches) {
  const table = landingTable(settings);
  const reports = [];
  for (const batch of batches) reports.push(...(await table.batch(batch)).map(({ id: _, ...report }) => report));
  if ((await table.version()) === undefined) return { reports };
  // Columns stand in the order in which keys first appear, and a long table is compared by its digest.
  const [types, rows] = [await table.types(), await table.rows()];
  const named = rows
    .map((row) =>
      JSON.stringify(
        Object.keys(types)
          .map((name, at) => [name, row[at]])
          .sort(),
      ),
    )
    .sort();
  return { reports, types, rows: named.slice(0, 14), digest: createHash("sha256").update(named.join()).digest("hex") };
}

async function exactly(load) {
  fastRead.mockResolvedValue(undefined);
  return load().finally(() => fastRead.mockReset());
}

const about = (seed, { settings, odd }, body) => `seed ${seed}: ${JSON.stringify([settings, odd, body?.slice(0, 80)])}`;

test("the fast reader gives what the exact reader does, in a new table and in an old one", { timeout }, async () => {
  let accepted = 0;
  for (const seed of seeds(120)) {
    const given = generatedCase(seed);
    const body = given.bodyWith(3, 6);
    const load = () => outcomeOf(given.settings, { [given.key]: body }, { [given.key]: body });
    const outcome = await load();
    accepted += Number(fastRead.mock.settledResults.some(({ value }) => value));
    expect.soft(outcome, about(seed, given, body)).toEqual(await exactly(load));
  }
  expect(accepted).toBeGreaterThan(20 * RUNS);
});

test("a row has one fate, whether it is first, or far past the sample, or packed", { timeout }, async () => {
  const ROWS = 9000;
  /** Messages name a line, and the first of several values. */
  const fate = ({ reports: [{ state, code, rows, notes }], ...table }) => ({
    state,
    code,
    rows,
    notes: notes?.length,
    ...table,
  });
  for (const seed of seeds(24)) {
    const given = generatedCase(1_000_000 + seed);
    const { settings, key } = given;
    const late = await outcomeOf(settings, { [`${key}.gz`]: gzipSync(given.bodyWith(ROWS, ROWS)) });
    const first = await exactly(() => outcomeOf(settings, { [key]: given.bodyWith(0, ROWS) }));
    expect.soft(fate(late), about(seed, given, given.bodyWith(0, 2))).toEqual(fate(first));
  }
});

test("files give the same table in one batch as in many", { timeout }, async () => {
  const modes = [{}, { mode: "overwrite" }, { mode: "merge", keys: ["id"] }];
  for (const seed of seeds(30)) {
    const cases = [0, 1, 2].map((at) => generatedCase(2_000_000 + seed * 3 + at));
    const settings = { ...cases[0].settings, ...modes[seed % modes.length] };
    const files = cases.map(({ key, bodyWith }, at) => [`${at}${key}`, bodyWith(1, 3 + at)]);
    const states = ({ reports, ...table }) => ({
      states: reports.map(({ state, reason }) => [state, reason]),
      ...table,
    });
    const apart = await outcomeOf(settings, ...files.map((file) => Object.fromEntries([file])));
    expect
      .soft(states(await outcomeOf(settings, Object.fromEntries(files))), JSON.stringify([seed, settings, files]))
      .toEqual(states(apart));
  }
});

test("a file gives the same report and table in pieces as whole", { timeout }, async () => {
  for (const seed of seeds(6)) {
    const given = generatedCase(3_000_000 + seed);
    const { load } = await twins(given.settings);
    const { rounds } = await load({ [given.key]: given.bodyWith(12_000, 20_000) }).catch((error) => {
      throw Object.assign(error, { message: `${about(seed, given, given.bodyWith(0, 2))} ${error.message}` });
    });
    expect(rounds).toMatch(/^cut/);
  }
});
