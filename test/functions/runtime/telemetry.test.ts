import { expect, test } from "vitest";
import { record } from "../../../functions/runtime/telemetry.ts";
import { CheckError } from "../../../lib/load/report/rejection.ts";

test("failed checks and stopped tables are counted, and no row reaches the log", () => {
  const lines = [];
  const log = (message, fields) => lines.push([message, fields]);
  const totals = {};
  const metrics = {
    addMetric(name, _, value) {
      totals[name] = (totals[name] ?? 0) + value;
    },
    singleMetric: () => ({ addDimension: () => metrics }),
  };
  const cause = { code: "CHECK_FAILED", check: "once" };
  const file = { state: "rejected", rows: { applied: 0, rejected: 1 }, reason: "secret" };
  for (const event of [
    { kind: "settled", table: "t", batch: 1, lagMs: 0, files: [{ ...file, cause }, file] },
    { kind: "stalled", table: "f", cause },
    { kind: "stalled", table: "g", cause: { code: "BAD_VALUE" } },
    { kind: "failed", during: "ingest", table: "f", error: new CheckError("once", "secret") },
    { kind: "swept", stopped: ["f", "g"], stale: [], overdue: [] },
  ])
    record({ info: log, warn: log, error: log }, metrics, event);
  expect(totals).toMatchObject({ ChecksFailed: 2, TablesStopped: 2, Failures: 1 });
  expect(lines.find(([message]) => message === "Work failed")[1].error).toEqual(cause);
  expect(JSON.stringify(lines)).not.toContain("secret");
});

test.each([
  [undefined, []],
  [["a"], ["a"]],
  [["*"], ["a", "b"]],
])("with %j measured, the tables %j have metrics of their own", (measured, expected) => {
  const tables = [];
  const metrics = {
    addMetric() {},
    singleMetric: () => ({ addDimension: (_, table) => tables.push(table) && metrics }),
  };
  for (const table of ["a", "b"]) record({}, metrics, { kind: "backlog", table, ageMs: 1 }, measured);
  expect(tables).toEqual(expected);
});
