// A real database under a seeded workload, a real connector, and its events landed shuffled and repeated.
import { expect, test } from "vitest";
import { DeltaTable, queryTables } from "../../lib/index.ts";
import { scrambled, seeded } from "../load/deliveries.ts";
import { landingTable } from "../load/lake.ts";
import { startMySql, startPostgres } from "./peers/databases.ts";
import { startDebezium } from "./peers/debezium.ts";

const SEEDS = (process.env.SEEDS ?? "1").split(",").map(Number);
const SESSIONS = 3;

const POSTGRES = {
  start: startPostgres,
  tables: [
    "CREATE SCHEMA shop",
    "CREATE TABLE shop.items (id int PRIMARY KEY, n int, price numeric(12,2), born date, seen timestamp, body text, data bytea, tags text[], scores int[])",
    ...["body", "data", "tags", "scores"].map((name) => `ALTER TABLE shop.items ALTER ${name} SET STORAGE EXTERNAL`),
  ],
  large: {
    body: (n) => `repeat('text${n}', 600)`,
    data: (n) => `convert_to(repeat('bytes${n}', 600), 'UTF8')`,
    tags: (n) => `array_fill('tag${n}'::text, ARRAY[400])`,
    scores: (n) => `array_fill(${n}, ARRAY[800])`,
  },
  /** Makes the source spell a value as the engine does. */
  spell: (name, text) =>
    name === "data"
      ? Buffer.from(text.slice(2), "hex").toString()
      : text.replace(/^\{(.*)\}$/, (_, list) => `[${list.replaceAll(",", ", ")}]`),
};

const MYSQL = {
  start: startMySql,
  tables: [
    "CREATE DATABASE shop",
    "CREATE TABLE shop.items (id int PRIMARY KEY, n int, price decimal(12,2), born date, seen datetime(6), body text, data blob)",
  ],
  large: { body: (n) => `repeat('text${n}', 600)`, data: (n) => `repeat('bytes${n}', 600)` },
  spell: (_, text) => text,
};

/** Each round's sessions keep to keys of their own, so that their open transactions never wait for each other. */
async function playWorkload(peer, database, random) {
  const { sql, events } = peer;
  let count = 0;
  const small = {
    n: (n) => n,
    price: (n) => (n * 37.13 - 2000).toFixed(2),
    born: (n) => `'${1900 + (n % 200)}-03-0${1 + (n % 9)}'`,
    seen: (n) => `'${1960 + (n % 90)}-05-06 07:08:09.${100_001 + 10 * n}'`,
  };
  const change = async (session, ids) => {
    const [id, other, n] = [random.pick(ids), random.pick(ids), ++count];
    const exists = async (key) => (await sql(`SELECT 1 FROM shop.items WHERE id = ${key}`, session)).length > 0;
    const all = { ...small, ...database.large };
    const set = (columns) => {
      const name = random.pick(Object.keys(columns));
      return `UPDATE shop.items SET ${name} = ${random.below(8) ? columns[name](n) : "NULL"} WHERE id = ${id}`;
    };
    const insert = `INSERT INTO shop.items (id, ${Object.keys(all)}) VALUES (${id}, ${Object.values(all).map((value) => value(n))})`;
    const move = (await exists(other)) ? set(small) : `UPDATE shop.items SET id = ${other} WHERE id = ${id}`;
    const choices = [
      set(small),
      set(small),
      set(small),
      set(database.large),
      move,
      move,
      `DELETE FROM shop.items WHERE id = ${id}`,
    ];
    await sql((await exists(id)) ? random.pick(choices) : insert, session);
  };
  const round = async (during = async () => {}) => {
    const shift = random.below(SESSIONS);
    const sessions = Array.from({ length: SESSIONS }, (_, at) => ({
      name: `session${at}`,
      ids: Array.from({ length: 12 }, (_, step) => step * SESSIONS + ((at + shift) % SESSIONS)),
    }));
    for (const { name } of sessions) await sql("BEGIN", name);
    for (let step = 0; step < 30; step++) {
      const { name, ids } = random.pick(sessions);
      await change(name, ids);
      if (step === 15) await during();
      if (random.below(8) > 0) continue;
      await sql(random.below(5) ? "COMMIT" : "ROLLBACK", name);
      await sql("BEGIN", name);
    }
    for (const { name } of random.shuffled(sessions)) await sql("COMMIT", name);
  };
  const snapshot = async (type) => {
    await peer.catchUp();
    const before = events.items.length;
    const data = JSON.stringify({ type, "data-collections": ["shop.items"] });
    await sql(`INSERT INTO shop.signals VALUES ('signal${++count}', 'execute-snapshot', '${data}')`);
    await peer.until(() => events.items.slice(before).some((event) => event.includes('"op":"r"')));
  };

  await round();
  await peer.start();
  await peer.until(() => events.items.length > 0);
  await round();
  await sql("TRUNCATE TABLE shop.items");
  await round();
  const happenings = [
    () => round(() => snapshot("incremental")),
    () => (database === POSTGRES ? round(() => snapshot("blocking")) : snapshot("blocking")),
    async () => {
      await peer.catchUp();
      await round(() => peer.stop());
      await peer.start();
    },
    async () => {
      await sql("ALTER TABLE shop.items ADD COLUMN added int");
      await sql("UPDATE shop.items SET added = id WHERE id % 2 = 0");
      small.added = (n) => n;
    },
    () => (database === MYSQL ? sql("FLUSH BINARY LOGS") : round()),
  ];
  for (const happen of random.shuffled(happenings)) {
    await happen();
    await round();
  }
  await peer.catchUp();
}

async function rowsOf(location, columns, where = undefined) {
  const t = (await DeltaTable.open(location)).scan({ where });
  const list = columns.map((name) => `replace(${name}::VARCHAR, '+00', '') AS ${name}`);
  const rows = await queryTables(`SELECT ${list} FROM t ORDER BY t.id`, { t }).toArrow();
  return rows.toArray().map((row) => row.toArray());
}

test.each(
  SEEDS.flatMap((seed) => [
    ["Postgres", seed, POSTGRES],
    ["MySQL", seed, MYSQL],
  ]),
)("the table equals its source in %s, with seed %i", async (_, seed, database) => {
  const random = seeded(seed);
  const peer = await startDebezium(await database.start());
  for (const statement of database.tables) await peer.sql(statement);
  await peer.sql("CREATE TABLE shop.marks (mark int PRIMARY KEY)");
  await peer.sql("CREATE TABLE shop.signals (id varchar(42) PRIMARY KEY, type varchar(32), data varchar(2048))");
  await playWorkload(peer, database, random);

  const columns = ["id", "n", "price", "born", "seen", ...Object.keys(database.large), "added"];
  const source = (await peer.sql("SELECT * FROM shop.items ORDER BY id")).map((row) =>
    row.map((text, at) => text && database.spell(columns[at], text)),
  );
  const { items } = peer.events;
  const kinds = [
    '"op":"t"',
    '"op":"d"',
    '"snapshot":"incremental"',
    ...(database === POSTGRES ? ["unavailable_value"] : []),
  ];
  expect(kinds.filter((kind) => !items.some((event) => event.includes(kind)))).toEqual([]);
  expect(source.length).toBeGreaterThan(5);

  for (const history of [false, true]) {
    const table = landingTable({ preset: "debezium", keys: ["id"], history });
    for (const batch of scrambled(items, random))
      for (const { reason } of await table.batch(batch)) expect(reason).toBeUndefined();
    expect(await rowsOf(table.location, columns, history ? "_valid_to IS NULL" : undefined)).toEqual(source);
  }
});
