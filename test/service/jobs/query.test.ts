import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { QUERY_LIMITS } from "../../../lib/service/jobs/query.ts";
import { sql } from "../../delta/tables.ts";
import { start } from "../served.ts";

async function lake(limits = {}) {
  const served = await start({}, { queryLimits: { ...QUERY_LIMITS, ...limits } });
  await served.post("id,name\n1,Ann\n2,O'Hara\n");
  await served.post("id,secret\n1,s1\n2,s2\n", {}, "Pay-Roll");
  const ask = async (body, route = "/queries") => {
    const started = await served.call(`POST ${route}`, { format: "csv", ...body });
    const job = started.id ? await served.call(`GET /jobs/${started.id}`) : started;
    return { ...job, text: job.files?.[0] && (await (await fetch(job.files[0].url)).text()) };
  };
  return { ...served, ask };
}

describe("a query", () => {
  test("joins tables by name, takes params, and answers as an export does", async () => {
    const { ask } = await lake();
    const sql =
      'WITH p AS (FROM "pay-roll") SELECT name, secret AS "2025" FROM T JOIN p USING (id) WHERE name = :name;';
    expect(await ask({ sql, params: { name: "O'Hara" } })).toMatchObject({
      id: expect.stringMatching(/^_lake~export~/),
      state: "succeeded",
      rows: 1,
      text: "name,2025\nO'Hara,s2\n",
      metrics: { versions: { t: 0, "Pay-Roll": 0 }, columns: [{ name: "name", type: "string" }, { name: "2025" }] },
    });
    expect((await ask({ sql: "SELECT id FROM t ORDER BY id DESC", limit: 1 })).text).toBe("id\n2\n");
  });

  test("answers in the request, and reads the versions that an earlier answer named", async () => {
    const { ask, call, post } = await lake();
    const sql = "SELECT id FROM t ORDER BY id";
    const first = await call("POST /queries/inline", { sql });
    expect(first).toMatchObject({ rows: [{ id: 1 }, { id: 2 }], versions: { t: 0 }, isCut: false });
    await post("id,name\n3,Bo\n");
    const { versions } = first;
    expect(await call("POST /tables/t/queries/inline", { sql, limit: 2 })).toMatchObject({
      versions: { t: 1 },
      isCut: true,
    });
    expect(await call("POST /queries/inline", { sql, versions })).toEqual(first);
    expect(await ask({ sql, versions })).toMatchObject({ text: "id\n1\n2\n", metrics: { versions } });
    expect(await ask({ sql, versions: { tt: 0 } })).toMatchObject({
      status: 400,
      detail: expect.stringContaining("tt"),
    });
    expect(await ask({ sql, versions: { t: 9 } })).toMatchObject({ code: "VERSION_NOT_FOUND" });
    expect(await call("POST /tables/t/queries/inline", { sql: 'FROM "Pay-Roll"' })).toMatchObject({
      code: "INVALID_SQL",
    });
  });

  test("under one table's route reaches that table and nothing else", async () => {
    const { ask, folder } = await lake();
    const fileOf = (table) =>
      join(
        folder.lake,
        table,
        readdirSync(join(folder.lake, table)).find((name) => /parquet$/.test(name)),
      );
    expect(await ask({ sql: "SELECT count(*) AS n FROM t" }, "/tables/t/queries")).toMatchObject({
      id: expect.stringMatching(/^t~export~/),
      text: "n\n2\n",
    });
    for (const sql of [
      'FROM "Pay-Roll"',
      'SELECT (SELECT max(secret) FROM "Pay-Roll") FROM t',
      `FROM t, read_parquet('${fileOf("Pay-Roll")}')`,
      `FROM t, '${fileOf("t")}'`,
      `FROM t, "${fileOf("t").slice(0, -8)}".parquet`,
      "FROM query_table('Pay-Roll')",
      "FROM t; FROM t",
      `COPY t TO '${folder.lake}/t/out.csv'`,
    ]) {
      const refusal = await ask({ sql }, "/tables/t/queries");
      expect(refusal, sql).toMatchObject({ status: 400, code: "INVALID_SQL" });
      expect(refusal.detail).not.toMatch(/The tables are: .*Pay-Roll/);
    }
  });

  test("with a wrong name is refused at once, with the names that there are", async () => {
    const { ask } = await lake();
    expect((await ask({ sql: "FROM ordres" })).detail).toMatch(/ordres.*The tables are: Pay-Roll, t\.$/s);
    expect(await ask({ sql: "SELECT nmae FROM t" })).toMatchObject({
      status: 400,
      detail: expect.stringContaining("nmae"),
    });
  });

  test.each([
    [{ seconds: 1 }, "SELECT sum(hash(i)) % 7 AS n FROM range(10000000000000) r(i)", "more than 1 seconds"],
    [{ memoryBytes: 2 ** 27 }, "SELECT len(range(100000000 + id)) FROM t", "out of memory"],
    [{ scratchBytes: 2 ** 20 }, "SELECT hash(i) FROM range(10000000000000) r(i)", "of disk"],
    [{ resultBytes: 100 }, "FROM range(1000)", "result of more than 100 bytes"],
  ])("past %j is stopped", async (limits, sql, message) => {
    const { error, files } = await (await lake(limits)).ask({ sql });
    expect([error, files]).toEqual([{ code: "LIMIT_EXCEEDED", message: expect.stringContaining(message) }, []]);
  });

  test("with a limit computes no more rows than that", async () => {
    expect((await (await lake()).ask({ sql: "FROM range(10000000000000) r(i)", limit: 2 })).text).toBe("i\n0\n1\n");
  });

  test("has its result deleted by an erase", async () => {
    const { ask, job } = await lake();
    const { files } = await ask({ sql: "FROM t" });
    expect(await job("erasures", { where: "name = :name", params: { name: "O'Hara" } })).toMatchObject({
      state: "succeeded",
    });
    expect([(await fetch(files[0].url)).status, (await ask({ sql: "SELECT name FROM t" })).text]).toEqual([
      404,
      "name\nAnn\n",
    ]);
  });
});

describe("pages of rows", () => {
  const csv = (from, to) =>
    `id,kind\n${Array.from({ length: to - from }, (_, at) => `${from + at},k${(from + at) % 3}\n`).join("")}`;

  test("give each row once, though the table changes between them", async () => {
    const { call, post, folder } = await start({ t: { properties: { "delta.enableDeletionVectors": "true" } } });
    for (const from of [0, 40, 80]) await post(csv(from, from + 40));
    await sql(join(folder.lake, "t"), "DELETE FROM t WHERE id IN (1, 50)");
    const query = new URLSearchParams({ where: "kind <> :kind", params: '{"kind":"k0"}', columns: "id", limit: "26" });
    const ids = [];
    for (let next = ""; next !== undefined; ) {
      const page = await call(`GET /tables/t/rows?${query}${next && `&next=${next}`}`);
      expect(page).toMatchObject({ version: 3, columns: [{ name: "id", type: "bigint" }] });
      ids.push(...page.rows.map(({ id }) => id));
      await sql(join(folder.lake, "t"), "OPTIMIZE t", "INSERT INTO t VALUES (-1, 'k1')");
      ({ next } = page);
    }
    expect(ids).toEqual([...Array(120).keys()].filter((id) => id % 3 > 0 && id !== 1 && id !== 50));
    expect(await call("GET /tables/t/rows?version=0&limit=40")).toEqual(
      expect.not.objectContaining({ next: expect.anything() }),
    );
    expect(await call("GET /tables/nope/rows")).toMatchObject({
      status: 404,
      detail: expect.stringContaining("no table nope"),
    });
    expect(await call("GET /tables/t/rows?where=nope=1")).toMatchObject({ status: 400, code: "COLUMN_NOT_FOUND" });
  });

  test("keep every digit, and end early where rows are large", async () => {
    const { url, call, post } = await start({ t: { columns: { total: "decimal(30,2)" } } });
    await post(
      `id,total,note\n9007199254740993,12345678901234567890.10,${"x".repeat(1_500_000)}\n2,1,${"y".repeat(1_500_000)}\n`,
    );
    expect(await (await fetch(`${url}/tables/t/rows?columns=id,total`)).text()).toContain(
      '{"id":9007199254740993,"total":12345678901234567890.10}',
    );
    const { rows, next } = await call("GET /tables/t/rows");
    expect([rows.length, (await call(`GET /tables/t/rows?next=${next}`)).rows[0].id]).toEqual([1, 2]);
  });

  test("show the quarantine, and what one commit changed", async () => {
    const { call, post } = await start({ t: { badRows: "quarantine", maxBadRowShare: 1, columns: { id: "int" } } });
    await post(csv(0, 2));
    expect(await call("GET /quarantine/t")).toMatchObject({ rows: [] });
    await post("id,kind\n7,a\nx,b\n8,c\n");
    expect(await call("GET /quarantine/t")).toMatchObject({ rows: [{ line: 3, raw: "x,b" }] });
    expect(await call("GET /tables/t/changes?version=1&limit=1")).toMatchObject({
      rows: [{ id: 7, _change_type: "insert" }],
      isCut: true,
    });
  });
});

test("an operation takes params", async () => {
  const { job, exported } = await lake();
  await job("operations", {
    type: "update",
    set: { name: ":to" },
    where: "name = :from",
    params: { from: "O'Hara", to: "'" },
  });
  expect(await exported({ where: "id IN (:ids)", params: { ids: [2, 3] } })).toEqual(["2,'"]);
});

test("posted files keep their names, and can be searched by them", async () => {
  const { call } = await start();
  const post = (name) => call(`POST /tables/t/rows?name=${name}`, "id\n1\n", { "content-type": "text/csv" });
  for (const name of ["March-1.csv", "april.csv", "march-2.csv"]) await post(name);
  const first = await call("GET /tables/t/files?search=MARCH&limit=1");
  const second = await call(`GET /tables/t/files?search=MARCH&limit=1&next=${encodeURIComponent(first.next)}`);
  expect([...first.files, ...second.files].map(({ key, state }) => `${key.split("~")[1]} ${state}`)).toEqual([
    "march-2.csv loaded",
    "March-1.csv loaded",
  ]);
  for (const name of ["../u/a.csv", "a.csv.tmp"]) expect(await post(name)).toMatchObject({ status: 400 });
});
