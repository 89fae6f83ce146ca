/** @module-tag slow */

import { describe, expect, it } from "vitest";
import { DeltaTable, queryTables } from "../../../../lib/index.ts";
import { scrambled, seeded } from "../../deliveries.ts";
import { landingTable } from "../../lake.ts";

const SETTINGS = { preset: "debezium", keys: ["id"] };
const LEFT_OUT = "__debezium_unavailable_value";
const MINUTE = 60_000;

const event = (op, row, source) => ({ op, before: op === "d" ? row : null, after: op === "d" ? null : row, source });
const lines = (...events) => events.map((each) => JSON.stringify(each)).join("\n");
const postgres = (lsn, commit = lsn) => ({
  lsn,
  sequence: JSON.stringify([commit && `${commit}`, `${lsn}`]),
  ts_ms: lsn * MINUTE,
});
const mysql = (file, pos, ts_ms, server_id = 1) => ({ file, pos, row: 0, ts_ms, server_id });

async function select(table, columns, where = "true") {
  const t = (await DeltaTable.open(table.location)).scan({ where });
  const sql = `SELECT concat_ws('|', ${columns.map((name) => `coalesce(${name}::VARCHAR, 'null')`)}) AS line FROM t`;
  return (await queryTables(sql, { t }).toArrow())
    .toArray()
    .map(({ line }) => line)
    .sort();
}

describe("order", () => {
  it.each([
    ["a change after an incremental snapshot", ["r", { ...postgres(50), lsn: null, ts_ms: 9e12 }], ["u", postgres(50)]],
    ["a transaction that was open during the first snapshot", ["r", postgres(50, null)], ["u", postgres(40, null)]],
    ["one that was open during a later snapshot", ["r", postgres(50)], ["u", postgres(40, 50)]],
    ["a snapshot on a new slot", ["u", postgres(50)], ["r", postgres(90, null)]],
    ["a wrapped number", ["u", { lsn: { long: 99 } }], ["u", { lsn: { long: 200 } }]],
    ["another log", ["u", mysql("blue.000412", 900, 0)], ["u", mysql("green.000411", 4, 1000)]],
    ["another server", ["u", mysql("log.000412", 900, 0)], ["u", mysql("log.000411", 4, 1000, 2)]],
    ["a log that was reset", ["u", mysql("log.000412", 900, 0)], ["u", mysql("log.000001", 4, 9 * MINUTE)]],
    ["a statement that began earlier", ["u", mysql("log.000411", 900, 9 * MINUTE)], ["u", mysql("log.000412", 4, 0)]],
    ["a change in a snapshot's second", ["r", mysql("log.000001", 900, 500, 0)], ["u", mysql("log.000001", 900, 0)]],
  ])("puts last %s", async (_, ...both) => {
    const [older, newer] = both.map(([op, source], at) => lines(event(op, { id: 1, v: at }, source)));
    for (const batches of [[{ older }, { newer }], [{ newer }, { older }], [{ newer, older }]]) {
      const table = landingTable(SETTINGS);
      for (const batch of batches) await table.batch(batch);
      expect(await select(table, ["v"])).toEqual(["1"]);
    }
  });

  it("gives a history's validity as source times, which a truncate ends", async () => {
    const table = landingTable({ ...SETTINGS, history: true });
    await table.land(lines(event("t", null, postgres(3))), "t.json");
    await table.land(
      lines(event("c", { id: 1, v: "a" }, postgres(1)), event("c", { id: 1, v: "b" }, postgres(4))),
      "a.json",
    );
    await table.land(lines(event("t", null, postgres(5))), "u.json");
    expect(await select(table, ["v", "minute(_valid_from_time)", "minute(_valid_to_time)"])).toEqual([
      "a|1|3",
      "b|4|5",
    ]);
  });

  it("notes a file that mixes source tables", async () => {
    const events = ["a", "b"].map((table, id) => event("c", { id }, { ...postgres(1), table }));
    const { notes } = await landingTable(SETTINGS).land(lines(...events), "a.json");
    expect(notes).toEqual([expect.stringContaining("In line 2, the event is of another source table")]);
  });

  it("takes flattened events, by position if they have one", async () => {
    const table = landingTable(SETTINGS);
    await table.land(
      lines({ id: 1, v: "new", __op: "u", __lsn: 20 }, { id: 2, __deleted: "true", __source_lsn: 30 }),
      "a.json",
    );
    await table.land(
      lines({ id: 1, v: "old", __op: "c", __lsn: 9 }, { id: 2, v: "old", __deleted: "false", __source_lsn: 9 }),
      "b.json",
    );
    await table.land(
      lines({ id: 3, v: "first", __deleted: "false" }, { id: 3, v: "last", __deleted: "false" }),
      "c.json",
    );
    expect(await select(table, ["id", "v"])).toEqual(["1|new", "3|last"]);
    expect(Object.keys(await table.types())).toEqual(["id", "v", "_position"]);
  });

  it("refuses a delete with no key, rather than take it for a truncate", async () => {
    const report = await landingTable(SETTINGS).land(lines(event("d", { id: null }, postgres(1))), "a.json");
    expect(report.reason).toContain("a key has a value");
  });
});

describe("types", () => {
  const named = (field, type, name, more = {}) => ({ field, type, name, ...more });
  const FIELDS = [
    named("id", "int32"),
    named("total", "bytes", "org.apache.kafka.connect.data.Decimal", {
      parameters: { scale: "2", "connect.decimal.precision": "12" },
    }),
    named("due", "int32", "io.debezium.time.Date"),
    named("seen", "int64", "io.debezium.time.MicroTimestamp"),
    named("data", "bytes"),
  ];
  const RAW = { id: 1, total: "+DE=", due: -1, seen: 1_706_688_930_123_456, data: "aGk=" };
  const DECLARED = { total: "decimal(12,2)", due: "date", seen: "timestamp", data: "binary" };
  const DECODED = "-19.99|1969-12-31|2024-01-31 08:15:30.123456+00|hi";
  const withSchema = (row, lsn, fields = FIELDS) =>
    lines({ schema: { fields: [{ field: "after", fields }] }, payload: event("c", row, postgres(lsn)) });

  it("come from the schema, also inside arrays and for columns that are null", async () => {
    const table = landingTable(SETTINGS);
    const more = [
      named("days", "array", undefined, { items: FIELDS[2] }),
      named("at", "int64", "io.debezium.time.MicroTime"),
      named("rate", "struct", "io.debezium.data.VariableScaleDecimal"),
      named("code", "string"),
      named("none", "int64", "io.debezium.time.Timestamp"),
    ];
    const row = {
      ...RAW,
      days: [1, null],
      at: 3_723_500_000,
      rate: { scale: 4, value: "AtU=" },
      code: "2026-01-01",
      none: null,
    };
    await table.land(withSchema(row, 1, [...FIELDS, ...more]), "a.json");
    expect(await table.types()).toMatchObject({ ...DECLARED, days: "array<date>", code: "string", none: "timestamp" });
    expect(await select(table, [...Object.keys(DECLARED), "days", '"at"', "rate::DOUBLE"])).toEqual([
      `${DECODED}|[1970-01-02, NULL]|01:02:03.5|0.0725`,
    ]);
  });

  it("come from the declared columns where there is no schema, and decimals as text still load", async () => {
    const table = landingTable({ ...SETTINGS, columns: DECLARED });
    await table.land(lines(event("c", RAW, postgres(1))), "a.json");
    const { notes } = await table.land(
      lines(event("c", { ...RAW, id: 2, total: "1234", seen: 1_706_688_930_123 }, postgres(2))),
      "b.json",
    );
    expect(notes).toEqual([expect.stringMatching(/line 1, column total .* debezium.decimals/)]);
    expect(await select(table, Object.keys(DECLARED))).toEqual([
      DECODED,
      "1234.00|1969-12-31|2024-01-31 08:15:30.123+00|hi",
    ]);
  });

  it("stay raw in a table that stores them so, until they are declared", async () => {
    const table = landingTable(SETTINGS);
    await table.land(lines(event("c", RAW, postgres(1))), "a.json");
    await table.land(withSchema({ ...RAW, id: 2 }, 2), "b.json");
    expect(await select(table, Object.keys(DECLARED))).toEqual(Array(2).fill("+DE=|-1|1706688930123456|aGk="));
    table.settings = { ...SETTINGS, columns: DECLARED };
    await table.land(withSchema({ ...RAW, id: 3 }, 3), "c.json");
    expect(await select(table, Object.keys(DECLARED))).toEqual(Array(3).fill(DECODED));
  });
});

describe("large values that an update left alone", () => {
  it.each([
    ["hstore", '{"a":"b"}', JSON.stringify({ [LEFT_OUT]: LEFT_OUT })],
    ["bytea", "aGk=", Buffer.from(LEFT_OUT).toString("base64")],
    ["text[]", ["a"], [LEFT_OUT]],
    ["int[]", [7], [...Buffer.from(LEFT_OUT)]],
    ["uuid[]", ["a"], ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]],
  ])("are kept in a column of %s, though the update lands first", async (_, value, placeholder) => {
    const [table, whole] = [landingTable(SETTINGS), landingTable(SETTINGS)];
    const { notes } = await table.land(lines(event("u", { id: 1, n: 2, v: placeholder }, postgres(2))), "b.json");
    await table.land(lines(event("c", { id: 1, n: 1, v: value }, postgres(1))), "a.json");
    await whole.land(lines(event("c", { id: 1, n: 2, v: value }, postgres(1))), "a.json");
    expect(notes).toEqual([expect.stringContaining("left out a large value")]);
    expect(await select(table, ["n", "v"])).toEqual(await select(whole, ["n", "v"]));
  });

  it("are said to be in doubt when a key's delete lands after that key is used again", async () => {
    const table = landingTable(SETTINGS);
    await table.land(lines(...[1, 3].map((lsn) => event("c", { id: 1, v: `v${lsn}` }, postgres(lsn)))), "a.json");
    const move = [event("d", { id: 1, v: null }, postgres(2)), event("c", { id: 2, v: LEFT_OUT }, postgres(2))];
    expect((await table.land(lines(...move), "b.json")).notes).toContainEqual(expect.stringContaining("out of date"));
  });

  /** A source table, and the events that Postgres would send for it. */
  function workload(random) {
    const [rows, events] = [new Map(), []];
    for (let lsn = 1; lsn <= 60; lsn++) {
      const [id, other] = [random.below(5), random.below(5)];
      const old = rows.get(id);
      const send = (op, row) => events.push(JSON.stringify(event(op, row, postgres(lsn))));
      const given = random.pick(old ? [[], [], ["a"], ["b"]] : [["a", "b"]]);
      const fresh = Object.fromEntries(given.map((name) => [name, `${name}${lsn}`]));
      const action = old ? random.pick(["u", "u", "d", ...(rows.has(other) ? [] : ["move", "move", "move"])]) : "c";
      if (lsn === 12) {
        rows.clear();
        send("t", null);
        continue;
      }
      if (action === "d" || action === "move") {
        rows.delete(id);
        send("d", { id, n: null, a: null, b: null });
      }
      if (action === "d") continue;
      const key = action === "move" ? other : id;
      rows.set(key, { ...old, ...fresh, id: key, n: lsn });
      send(action === "u" ? "u" : "c", { id: key, n: lsn, a: LEFT_OUT, b: LEFT_OUT, ...fresh });
    }
    return { events, expected: [...rows.values()].map(({ id, n, a, b }) => [id, n, a, b].join("|")).sort() };
  }

  const SEEDS = Array.from({ length: 4 * Number(process.env.FUZZ_RUNS ?? 1) }, (_, seed) => seed);

  it.each(SEEDS)("follow their rows through new keys and a truncate in any order, with seed %i", async (seed) => {
    const random = seeded(seed);
    const { events, expected } = workload(random);
    const history = seed % 2 === 1;
    const table = landingTable({
      ...SETTINGS,
      history,
      columns: { id: "bigint", n: "bigint", a: "string", b: "string" },
    });
    for (const batch of scrambled(events, random, 10))
      for (const { reason } of await table.batch(batch)) expect(reason).toBeUndefined();
    expect(await select(table, ["id", "n", "a", "b"], history ? "_valid_to IS NULL" : "true")).toEqual(expected);
  });
});
