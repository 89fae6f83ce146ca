import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { createStatement, Model, replay } from "./model.ts";
import { read, rowsOf, sorted, tableOf } from "./tables.ts";

const SEED = Number(process.env.MODEL_SEED ?? 1);

const CASES = [
  [],
  ["partitions", "feed"],
  ["vectors", "feed", "structStats"],
  ["mapping", "tracking", "feed", "commitTimes"],
  ["partitions", "vectors", "mapping", "tracking", "feed", "v2"],
  ["clustering", "vectors", "mappingById"],
].map((features, at) => ({ features, name: features.join(", ") || "no features", seed: SEED * 100 + at }));

test.each(CASES)(
  "random writes match a model, with $name (seed $seed)",
  { tags: "slow" },
  async ({ features, seed }) => {
    const location = await tableOf(createStatement(features));
    const model = new Model(features, seed);
    for (const step of model.steps(6)) {
      const recorded = await model.apply(location, step);
      expect(sorted(recorded.rows), step.statement).toEqual(sorted(step.rows));
    }
    for (const [version, { rows }] of model.versions.entries()) {
      expect(await read(location, { version }), `version ${version}`).toEqual(sorted(rows));
    }
    const table = await DeltaTable.open(location);
    if (features.includes("feed")) await expectFeed(table, model.versions);

    await table.vacuum({ retain: "0s", force: true });
    expect(await read(location)).toEqual(sorted(model.now.rows));
    expect(await read(location, { where: "n >= 2 AND part <= 'b c'" })).toEqual(
      sorted(model.now.rows.filter(({ n, part }) => n >= 2 && part !== null && part <= "b c")),
    );
    expect((await table.detail()).numRows).toBe(model.now.rows.length);
  },
);

/** The feed is read in ranges that end where a column goes, since one range has one schema. */
async function expectFeed(table, versions) {
  const loses = (at) => at > 0 && versions[at - 1].extras.some((name) => !versions[at].extras.includes(name));
  const starts = [...versions.keys()].filter((at) => at === 0 || loses(at));
  const changes = [];
  for (const [at, from] of starts.entries()) {
    changes.push(...(await rowsOf(table.changes({ from, to: (starts[at + 1] ?? versions.length) - 1 }))));
  }
  let rows = [];
  for (const [version, wanted] of versions.entries()) {
    const own = changes.filter((change) => change._commit_version === BigInt(version));
    rows = replay(rows, own);
    expect(sorted(rows), `the feed through version ${version}`).toEqual(sorted(replay(wanted.rows, [])));
  }
}
