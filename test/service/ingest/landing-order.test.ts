import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { registerObjects } from "../../../lib/service/inbox/register.ts";
import { readNotification } from "../../../lib/service/landing/notification.ts";
import { serviceBench } from "../bench.ts";

/** A bench whose landing bucket holds these versions of `t/a.csv`. `hear(n)` delivers the event of version n, and drains. */
async function withVersions(settings, ...texts) {
  const bench = await serviceBench({ t: settings });
  // Each event is dated when it is delivered, so that only the bucket knows the order.
  const versions = texts.map((text, at) => ({
    key: "t/a.csv",
    versionId: `v${at + 1}`,
    etag: "",
    size: text.length,
    text,
  }));
  bench.service.landing = {
    versions: () => versions.toReversed(),
    download: async ({ versionId }, file) =>
      writeFileSync(file, versions.find((each) => each.versionId === versionId).text),
  };
  let landedAt = 0;
  const hear = async (...numbers) => {
    await registerObjects(
      bench.service,
      numbers.map((number) => ({ ...versions[number - 1], landedAt: ++landedAt })),
    );
    await bench.drain();
  };
  return { ...bench, hear };
}

const [OLD, NEW] = ["id,n,name\n1,1,old\n", "id,n,name\n1,1,new\n"];
const merge = { mode: "merge", keys: ["id"] };

test.each([
  [{ mode: "overwrite" }, "duplicate"],
  [{ mode: "overwrite-partitions", partitionBy: ["n"] }, "rejected"],
  [merge, "rejected"],
  [{ ...merge, sequenceBy: "n" }, "loaded"],
  [{ ...merge, sequenceBy: "n", history: true }, "loaded"],
])("with %j, an older version that comes second replaces nothing", async (settings, state) => {
  for (const together of [false, true]) {
    const { hear, rows, files } = await withVersions(settings, OLD, NEW);
    for (const numbers of together ? [[2, 1]] : [[2], [1]]) await hear(...numbers);
    expect(await rows()).toMatchObject([{ name: "new" }]);
    expect(await files()).toMatchObject([{ state: "loaded" }, { state, rows: { applied: 0 } }]);
  }
});

test("with a sequence, the older version still gives the keys that the newer lacks", async () => {
  const { hear, rows } = await withVersions({ ...merge, sequenceBy: "n" }, `${OLD}2,1,only\n`, NEW);
  await hear(2, 1);
  expect((await rows()).map(({ name }) => name)).toEqual(["new", "only"]);
});

test("a newer version counts though it was a duplicate, and not if it was rejected", async () => {
  const repeated = await withVersions(merge, NEW, OLD, NEW);
  await repeated.hear(1, 3, 2);
  expect(await repeated.rows()).toMatchObject([{ name: "new" }]);
  const broken = await withVersions(merge, OLD, NEW, "id,n,name\nx,1,bad\n");
  await broken.hear(1, 3, 2);
  expect(await broken.rows()).toMatchObject([{ name: "new" }]);
});

test("an append table loads every version, in whatever order", async () => {
  const { hear, rows } = await withVersions({}, OLD, NEW);
  await hear(2, 1);
  expect(await rows()).toHaveLength(2);
});

test.each([
  ["t/a b.csv", "t/a b.csv"],
  ["t/a+b.csv", "t/a b.csv"],
  ["t/a%2Bb.csv", "t/a+b.csv"],
  ["t/a+b.csv", "t/a+b.csv"],
  ["t/100%.csv", "t/100%.csv"],
])("EventBridge's key %s is found as %s", async (given, key) => {
  const [versionId, etag] = ["v", "e"];
  const landing = { versions: (prefix) => (key.startsWith(prefix) ? [{ key, versionId, etag }] : []) };
  const detail = { object: { key: given, size: 5, etag, "version-id": versionId } };
  const event = { source: "aws.s3", "detail-type": "Object Created", time: "2026-01-01T00:00:00Z", detail };
  expect((await readNotification(JSON.stringify(event), landing)).created).toMatchObject([{ key, versionId }]);
});
