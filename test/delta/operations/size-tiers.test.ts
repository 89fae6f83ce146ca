import { expect, test } from "vitest";
import { workspace } from "../../../lib/delta/data/workspace.ts";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { planBins } from "../../../lib/delta/operations/compact.ts";
import { Engine } from "../../../lib/delta/tasks.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { seeded } from "../../load/generate.ts";
import { tableOf } from "../tables.ts";

const [KB, MB] = [2 ** 10, 2 ** 20];

/** Plans a compaction of files that exist only as their log entries. */
async function withPlanner(use) {
  const store = new LocalStore(await tableOf("CREATE TABLE t (id INT)"));
  const snapshot = await new DeltaLog(store).snapshot();
  await using engine = await Engine.open({}, []);
  await use((files, request) => {
    snapshot.files = async () => files;
    return planBins(workspace(engine, store, {}), snapshot, request);
  });
}

const fileOf = (size, modificationTime, more = {}) => ({
  path: "a",
  partitionValues: {},
  size,
  modificationTime,
  rewrites: 0,
  ...more,
});

test.each(
  [
    ["30 KB", () => [30 * KB]],
    ["1.4 MB", () => [1.4 * MB]],
    ["60 files of 24 KB", () => Array(60).fill(24 * KB)],
    ["40 MB", () => [40 * MB]],
    ["up to 128 MB", (random) => [2 ** (10 + random(18))]],
  ]
    .flatMap((each) => [
      [...each, []],
      [...each, [["id"]]],
    ])
    .map(([name, sizes, zOrderBy]) => [name, zOrderBy, sizes]),
)("with %s an hour, sorted by %j, a row is seldom rewritten and the files stay few", (_, zOrderBy, sizesOf) =>
  withPlanner(async (plan) => {
    const random = seeded(1);
    let files = [];
    let [landed, written, mostExtra] = [0, 0, 0];
    for (let hour = 0; hour < 2000; hour++) {
      for (const size of sizesOf(random)) {
        files.push(fileOf(size, hour));
        landed += size;
      }
      for (const bin of await plan(files, { byTiers: true, zOrderBy })) {
        const size = bin.files.reduce((sum, file) => sum + file.size, 0);
        const rewrites = Math.max(...bin.files.map((file) => (file.size < 256 * KB ? 0 : file.rewrites + 1)));
        files = files.filter((file) => !bin.files.includes(file));
        for (let left = size; left > 0; left -= bin.targetBytes)
          files.push(fileOf(Math.min(left, bin.targetBytes), hour, { rewrites, tags: { ZCUBE_ZORDER_BY: '["id"]' } }));
        written += size;
      }
      mostExtra = Math.max(mostExtra, files.length - landed / (128 * MB));
    }
    expect(Math.max(...files.map(({ rewrites }) => rewrites))).toBeLessThanOrEqual(8);
    expect(written / landed).toBeLessThan(8);
    expect(mostExtra).toBeLessThanOrEqual(15);
  }),
);

test("a large file is left until a twentieth of it is deleted, unless the compaction was asked for", () =>
  withPlanner(async (plan) => {
    const stats = '{"numRecords":1000}';
    const rewritten = async (cardinality, byTiers) => {
      const files = [
        fileOf(100 * MB, 0, { stats, deletionVector: cardinality ? { cardinality } : undefined }),
        fileOf(KB, 1),
      ];
      return (await plan(files, { byTiers })).flatMap((bin) => bin.files).length;
    };
    expect([await rewritten(0, true), await rewritten(49, true), await rewritten(50, true)]).toEqual([0, 0, 1]);
    expect([await rewritten(0, false), await rewritten(1, false)]).toEqual([2, 2]);
  }));
