import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { followersOf } from "../../../lib/service/settings/dependencies.ts";
import { loadSettings, parseSettings, settingsOf } from "../../../lib/service/settings/index.ts";
import { nextRun, parseSchedule } from "../../../lib/service/settings/schedule.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

function load(text) {
  const file = join(temporaryFolder(), "alluvium.yaml");
  writeFileSync(file, text);
  return loadSettings(file);
}

test("settings are kept as written, and every key is optional", () => {
  const settings = load("tables:\n  events:\n  orders: { mode: merge, keys: [id] }");
  expect(settings).toEqual({ tables: { events: {}, orders: { mode: "merge", keys: ["id"] } } });
  expect(settingsOf(settings, "constructor")).toEqual({});
  expect(load("")).toEqual({ tables: {} });
});

test.each([
  ["tabels: {}", "tabels: Unknown key"],
  ["tables: { t: { csv: { delimeter: x } } }", "tables.t.csv.delimeter: Unknown key"],
  ["tables: { t: { mode: upsert } }", "tables.t.mode"],
  ["tables: { t: { mode: merge } }", "tables.t.keys: A merge needs keys"],
  ["tables: { t: { keys: [id] } }", "Add mode: merge"],
  ["tables: { t: { timeZone: Mars } }", '"Mars" is not a time zone'],
  ["tables: { t: { maintenance: { retention: soon } } }", 'retention: "soon" is not a duration'],
  ["tables: { t: { maintenance: { schedule: cron(0 3 * * *) } } }", "is not a schedule"],
  ["tables: { t: { maintenance: { retention: 5m } } }", "at least 1h"],
  ["tables: { t: { properties: { a: true } } }", "Put quotes around it"],
  ["tables: { ../t: {} }", "A table's name is"],
  ["tables: { a: { from: b }, b: { query: 'select * from x, A' } }", "a reads b reads a"],
  ["tables: [", "Could not read the settings"],
])("refuses %s", (text, message) => {
  expect(() => load(text)).toThrow(message);
});

test("a column or text spelt like a table is not a dependency", () => {
  const query = "select count(*) as gold, 'from gold' from (select a, gold from orders) o join \"fx-rates\" using (a)";
  const settings = parseSettings({ tables: { gold: { query } } }, "test");
  expect(["orders", "fx-rates", "gold"].map((name) => followersOf(settings, name))).toEqual([["gold"], ["gold"], []]);
});

test.each([
  ["rate(2 hours)", "2026-01-01T02:00:00.000Z"],
  ["cron(0/20 * * * ? *)", "2026-01-01T00:40:00.000Z"],
  ["cron(0 3 ? * 1 *)", "2026-01-04T03:00:00.000Z"],
  ["cron(0 3 L * ? *)", "2026-01-31T03:00:00.000Z"],
])("%s runs when EventBridge would run it", (expression, expected) => {
  expect(new Date(nextRun(parseSchedule(expression), Date.parse("2026-01-01T00:30Z"))).toISOString()).toBe(expected);
});

test.each([
  "0 3 * * ? *",
  "0/15 8-17 ? * MON-FRI *",
  "0 0 L * ? *",
  "0 9 ? JAN,JUL 2#1 2030-2040",
  "0 0 15W * ? *",
  "0 0 ? * 6L *",
])("cron(%s) is a schedule", (fields) => expect(parseSchedule(`cron(${fields})`)).toMatchObject({ kind: "cron" }));

test.each([
  "0 3 ? * 0 *",
  "0 3 ? * */2 *",
  "0 3 ? * 2#1,6#3 *",
  "0 3 ? * +MON *",
  "0 3 * * ? 2200",
  "? 3 * * ? *",
  "0 3 1,L * ? *",
  "0 24 * * ? *",
])("cron(%s) is refused, as AWS would", (fields) => expect(parseSchedule(`cron(${fields})`)).toBeUndefined());

test.each([
  [{ columns: { id: "bigintt" } }, "columns.id"],
  [{ constraints: { big: "id >" } }, "constraints.big"],
  [{ mode: "merge", keys: ["id"], deleteWhen: "op = 'D" }, "deleteWhen"],
  [{ from: "other", select: ["id +"] }, "select"],
  [{ from: "other", where: "(" }, "where"],
  [{ properties: { "delta.appendOnly": "maybe" } }, "properties"],
  [{ renamed: { a: ["b"], c: ["A"] } }, "appears twice"],
])("%j is refused before any load", (t, words) => {
  expect(() => parseSettings({ tables: { t } }, "The file")).toThrow(words);
});
