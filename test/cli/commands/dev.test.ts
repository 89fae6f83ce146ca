import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { alluvium, startDev } from "../../local/command.ts";
import { rowsAt } from "../../service/bench.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 20 });

function project() {
  const folder = temporaryFolder();
  const landing = join(folder, "data/landing/t");
  mkdirSync(landing, { recursive: true });
  return {
    folder,
    landing,
    land: (id) => writeFileSync(join(landing, `${id}.csv`), `id\n${id}\n`),
    write: (name, text) => writeFileSync(join(folder, name), text),
    ids: async () => (await rowsAt(join(folder, "data/lake/t"))).map(({ id }) => id),
    run: async (...args) => {
      const result = await alluvium(folder, ...args, "--data", "data", "--json");
      return { ...result, reports: result.stdout && JSON.parse(result.stdout) };
    },
  };
}

test("restarts, clean or by SIGKILL, lose and repeat nothing", async () => {
  const { folder, land, ids } = project();
  const expected = [];
  const landSome = () => {
    for (let n = 0; n < 20; n++) land(expected.push(expected.length) - 1);
  };
  for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"]) {
    landSome();
    const dev = await startDev(folder);
    landSome();
    await eventually(async () => (await dev.states()).length).toBeGreaterThan(expected.length - 40);
    expect(await dev.stop(signal)).toBe(signal === "SIGTERM" ? 0 : null);
  }
  const dev = await startDev(folder);
  await eventually(dev.states).toEqual(expected.map(() => "loaded"));
  expect(await ids()).toEqual(expected);
});

test("a half-copied file waits for its writer, while later files load", async () => {
  const { folder, landing, land, ids } = project();
  const dev = await startDev(folder);
  const slow = openSync(join(landing, "slow.csv"), "w");
  writeSync(slow, "id\n1\n");
  land(2);
  await eventually(() => dev.states("2.csv")).toEqual(["loaded"]);
  expect(await dev.states("slow.csv")).toEqual([]);
  writeSync(slow, "3\n");
  closeSync(slow);
  await eventually(() => dev.states("slow.csv")).toEqual(["loaded"]);
  expect(await ids()).toEqual([1, 2, 3]);
});

test("ingest reports on each file, exits 1 for a rejection, and files --retry loads it under new settings", async () => {
  const { write, run, ids } = project();
  write("alluvium.yaml", "tables: { t: { columns: { id: double } } }");
  write("a.csv", "id\n1\n");
  write("b.parquet", "not Parquet");
  const { code, reports } = await run("ingest", "t", "a.csv", "b.parquet", "a.csv");
  expect([code, reports.map(({ state }) => state)]).toEqual([1, ["loaded", "rejected", "duplicate"]]);
  expect((await run("files", "t", "--state", "rejected")).reports).toMatchObject([{ key: "t/b.parquet" }]);
  expect(await ids()).toEqual([1]);

  write("c.csv", "day\n05/06/2026\n");
  write("alluvium.yaml", "tables: { u: { columns: { day: date } } }");
  expect((await run("ingest", "u", "c.csv")).code).toBe(1);
  write("alluvium.yaml", "tables: { u: { columns: { day: date }, csv: { dateFormat: dd/MM/yyyy } } }");
  expect(await run("files", "u", "--retry")).toMatchObject({ code: 0, reports: [{ state: "loaded" }] });
});

test("ingest works through a running dev, and beside another ingest", async () => {
  const { folder, write, run, ids } = project();
  for (const id of [1, 2, 3]) write(`${id}.csv`, `id\n${id}\n`);
  expect(await Promise.all([run("ingest", "t", "1.csv"), run("ingest", "t", "2.csv")])).toMatchObject([
    { code: 0 },
    { code: 0 },
  ]);
  await startDev(folder);
  expect(await run("ingest", "t", "3.csv")).toMatchObject({ code: 0, reports: [{ state: "loaded", version: 2 }] });
  expect(await run("dev", "--port", "0")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Another alluvium"),
  });
  expect(await ids()).toEqual([1, 2, 3]);
});

test("ingest lands nothing when one of its arguments is wrong, and explains a halted table", async () => {
  const { folder, write, run, ids } = project();
  write("a.csv", "id\n1\n");
  for (const args of [
    ["t", "a.csv", "missing.csv"],
    ["../t", "a.csv"],
    ["t", "a.csv", "--config", "missing.yaml"],
  ]) {
    expect(await run("ingest", ...args)).toMatchObject({ code: 1, stderr: expect.not.stringContaining("\n    at ") });
  }
  expect(readdirSync(join(folder, "data/landing/t"))).toEqual([]);
  await run("ingest", "t", "a.csv");
  rmSync(join(folder, "data/lake/t"), { recursive: true });
  expect(await run("ingest", "t", "a.csv")).toMatchObject({ code: 1, stderr: expect.stringContaining("--resume") });
  expect(await run("files", "t", "--resume")).toMatchObject({ code: 0, reports: [{ state: "loaded", version: 0 }] });
  expect(await ids()).toEqual([1]);
});

test("a two-million-row CSV loads in under 500 MB", async () => {
  const { folder } = project();
  const file = openSync(join(folder, "large.csv"), "w");
  writeSync(file, "id,customer,amount,placed_at,note\n");
  for (let start = 0; start < 2_000_000; start += 10_000) {
    const ids = Array.from({ length: 10_000 }, (_, offset) => start + offset);
    const line = (id) =>
      `${id},customer ${id % 50_021},${id % 997}.25,2026-01-${10 + (id % 19)} 12:00:00,${(id * 2654435761).toString(36)}\n`;
    writeSync(file, ids.map(line).join(""));
  }
  closeSync(file);
  const meter = join(folder, "meter.cjs");
  writeFileSync(
    meter,
    'process.on("exit", () => require("fs").writeFileSync("peak", String(process.resourceUsage().maxRSS)));',
  );
  vi.stubEnv("NODE_OPTIONS", `--require ${JSON.stringify(meter)}`);
  const { stdout } = await alluvium(folder, "ingest", "t", "large.csv", "--json").finally(vi.unstubAllEnvs);
  expect(JSON.parse(stdout)).toMatchObject([{ state: "loaded", rows: { applied: 2_000_000 } }]);
  expect(Number(readFileSync(join(folder, "peak"), "utf8")) * 1024).toBeLessThan(500e6);
});

test("status shows a computed table that has stalled, until it goes on", async () => {
  const folder = temporaryFolder();
  const configure = (limit) =>
    writeFileSync(join(folder, "alluvium.yaml"), `tables: { f: { from: t, constraints: { small: n < ${limit} } } }`);
  const backlog = async () => JSON.parse((await alluvium(folder, "status", "f", "--json")).stdout)[0].backlog;
  configure(5);
  for (const n of [1, 7]) {
    writeFileSync(join(folder, `${n}.csv`), `n\n${n}\n`);
    await alluvium(folder, "ingest", "t", `${n}.csv`);
  }
  expect((await backlog()).problem.message).toContain("computed rows are bad");
  expect(await alluvium(folder, "status")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/f: .*computed rows are bad/),
  });
  configure(9);
  await alluvium(folder, "ingest", "t", "1.csv");
  expect((await backlog()).problem).toBeNull();
  expect((await alluvium(folder, "status")).code).toBe(0);
});

test("a rejected file shows in status until it is dismissed", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "a.parquet"), "not Parquet");
  await alluvium(folder, "ingest", "t", "a.parquet");
  expect(await alluvium(folder, "status")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 rejected file"),
  });
  expect((await alluvium(folder, "files", "t", "--dismiss")).stderr).toContain("--key");
  expect((await alluvium(folder, "files", "t", "--dismiss", "--key", "a.parquet")).stdout).toContain("dismissed");
  expect((await alluvium(folder, "status")).stdout).not.toContain("rejected");
});

test("ingest through a running dev returns once the retries that it set off have ended", async () => {
  const { folder, write, run, ids } = project();
  const chain = "near: { from: people }, far: { query: SELECT * FROM near }";
  write("alluvium.yaml", `tables: { ${chain}, t: { checks: { known: { references: { id: far.id } } } } }`);
  write("a.csv", "id\n7\n");
  const dev = await startDev(folder);
  expect((await run("ingest", "t", "a.csv")).code).toBe(1);
  expect((await run("ingest", "people", "a.csv")).code).toBe(0);
  expect([await dev.states(), await ids()]).toEqual([["loaded"], [7]]);
});
