import { join } from "node:path";
import { SpanStatusCode, trace } from "@opentelemetry/api";
import { expect, onTestFinished, test } from "vitest";
import { DeltaTable } from "../../../lib/delta/table.ts";
import { Lake } from "../../../lib/service/lake.ts";
import { maintainTable } from "../../../lib/service/maintenance/maintain.ts";
import { publishTable } from "../../../lib/service/publish/publish.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { intercepted, noDeadline, serviceBench } from "../bench.ts";

async function withOutlets() {
  const bench = await serviceBench();
  const seen = { notices: [], schemas: [], isDown: false };
  const keep = async (list, ...items) => {
    if (seen.isDown && items.length > 0) throw new Error("Down.");
    list.push(...items);
  };
  Object.assign(bench.service, {
    bus: {
      send: (notices) =>
        keep(seen.notices, ...notices.map(({ type, detail }) => `${type} ${detail.key ?? detail.version}`)),
    },
    catalog: {
      name: "db",
      register: (_, __, { schema }) => keep(seen.schemas, schema.fields.map(({ name }) => name).join()),
    },
  });
  const load = (files) => bench.land(files).then(() => bench.drain());
  return { ...bench, seen, load };
}

test("each commit and rejected file is announced, and the catalog hears only of a new schema", async () => {
  const { seen, load } = await withOutlets();
  await load({ "t/a.csv": "id\n1\n", "t/bad.parquet": "not Parquet" });
  await load({ "t/b.csv": "id\n2\n" });
  await load({ "t/c.csv": "id,city\n3,Oslo\n" });
  expect(seen.notices).toEqual(["File Rejected t/bad.parquet", ...[0, 1, 2].map((n) => `Table Committed ${n}`)]);
  expect(seen.schemas).toEqual(["id", "id,city"]);
});

test.each([false, true])(
  "no event holds a value, and a rejection has its cause (after an outage: %s)",
  async (isLate) => {
    const { service, land, drain, files, folder } = await serviceBench({
      t: { columns: { n: "int" } },
      merged: { mode: "merge", keys: ["name"] },
    });
    const notices = [];
    let isDown = isLate;
    const send = async (sent) => {
      if (isDown) throw new Error("Down.");
      notices.push(...sent);
    };
    Object.assign(service, { bus: { send } });
    await land({
      "t/cell.csv": "n\n1\nsecret\n",
      "t/date.csv": "n,day\n1,01/02/1987\n",
      "t/good.csv": "n,name\n1,secret\n",
      "t/ragged.csv": "n,name\n1,a\n2,b\n3,secret,secret\n4,c\n",
      "t/text.parquet": "secret",
      "merged/twice.csv": "name,n\nsecret,1\nsecret,2\n",
    });
    for (const table of ["t", "merged"]) await drain(table);
    await (await DeltaTable.open(join(folder, "lake/t"))).delete({ where: "name = 'secret'" });
    isDown = false;
    for (const table of ["t", "merged"]) await publishTable(service, table);

    expect(JSON.stringify(await files())).toMatch(/secret.*01\/02\/1987|01\/02\/1987.*secret/);
    expect(JSON.stringify(notices)).not.toMatch(/secret|02\/1987/);
    expect(notices.map(({ detail }) => detail.operation)).toContain("DELETE");
    expect(
      Object.fromEntries(notices.flatMap(({ detail }) => (detail.key ? [[detail.key, detail.cause]] : []))),
    ).toEqual({
      "t/cell.csv": { code: "BAD_VALUE", line: 3 },
      "t/date.csv": { code: "BAD_VALUE", line: 2, column: "day" },
      "t/ragged.csv": { code: "BAD_VALUE", line: 4 },
      "t/text.parquet": { code: "UNREADABLE_FILE" },
      "merged/twice.csv": { code: "AMBIGUOUS_MERGE" },
    });
  },
);

test("an outage stops no load, and maintenance makes up for it and for other writers' commits", async () => {
  const { service, seen, load, files, events, folder } = await withOutlets();
  seen.isDown = true;
  await load({ "t/a.csv": "id\n1\n", "t/bad.parquet": "not Parquet" });
  expect(await files()).toMatchObject([{ state: "loaded" }, { state: "rejected" }]);
  expect(events.filter(({ during }) => during === "publish")).toHaveLength(4);
  seen.isDown = false;
  await (await DeltaTable.open(join(folder, "lake/t"))).addColumns({ note: "string" });
  for (const _ of [1, 2]) await maintainTable(service, "t", noDeadline);
  expect(seen).toMatchObject({
    notices: ["File Rejected t/bad.parquet", "Table Committed 0", "Table Committed 1"],
    schemas: ["id,note"],
  });
});

test("a batch is a span, and a failed one carries its error", async () => {
  const spans = [];
  let isInBatch = false;
  const startActiveSpan = (name, { attributes }, work) => {
    const span = { name, attributes };
    isInBatch = true;
    return work({
      setAttribute() {},
      setStatus: (status) => Object.assign(span, { status }),
      end: () => spans.push(span),
    });
  };
  trace.setGlobalTracerProvider({ getTracer: () => ({ startActiveSpan }) });
  onTestFinished(() => trace.disable());
  const { service, land, drain } = await serviceBench();
  await land({ "t/a.csv": "id\n1\n" });
  const records = intercepted(service.records, (call, name) =>
    name === "deleteEach" && isInBatch ? Promise.reject(new Error("Down.")) : call(),
  );
  await expect(drain("t", { ...service, records })).rejects.toThrow("Down.");
  await drain();
  const batch = { name: "alluvium.batch", attributes: { "alluvium.table": "t", "alluvium.batch": 1 } };
  expect(spans).toEqual([{ ...batch, status: { code: SpanStatusCode.ERROR, message: "Down." } }, batch]);
});

test("a commit that must be planned again is reported as a conflict", async () => {
  const { land, drain, folder } = await serviceBench();
  await land({ "t/a.csv": "id\n1\n2\n" });
  await drain();
  const conflicts = [];
  const log = new Lake(new LocalStore(join(folder, "lake")), undefined, (...each) => conflicts.push(each)).log("t");
  let rival: Promise<unknown>;
  const raced = intercepted(log, (call, name) => {
    if (name !== "commit") return call();
    rival ??= DeltaTable.open(join(folder, "lake/t")).then((table) => table.setProperties({ owner: "me" }));
    return rival.then(call);
  });
  await (await DeltaTable.fromLog(raced)).delete({ where: "id = 1" });
  expect(conflicts).toEqual([["t", "METADATA_CHANGED"]]);
});
