/** Random write operations, each as a statement or a library call, beside its effect on a plain array of rows. */

import { tableFromJSON } from "apache-arrow";
import fc from "fast-check";
import { DeltaTable, writeDelta } from "../../lib/index.ts";
import { sql } from "./tables.ts";

const PROPERTIES = {
  vectors: "'delta.enableDeletionVectors' = 'true'",
  mapping: "'delta.columnMapping.mode' = 'name'",
  mappingById: "'delta.columnMapping.mode' = 'id'",
  tracking: "'delta.enableRowTracking' = 'true'",
  feed: "'delta.enableChangeDataFeed' = 'true'",
  commitTimes: "'delta.enableInCommitTimestamps' = 'true'",
  v2: "'delta.checkpointPolicy' = 'v2'",
  structStats: "'delta.checkpoint.writeStatsAsStruct' = 'true', 'delta.checkpoint.writeStatsAsJson' = 'false'",
};

export function createStatement(features) {
  const properties = ["'delta.checkpointInterval' = '7'", ...features.flatMap((name) => PROPERTIES[name] ?? [])];
  const layout = features.includes("partitions")
    ? "PARTITIONED BY (part)"
    : features.includes("clustering")
      ? "CLUSTER BY (n, id)"
      : "";
  return `CREATE TABLE t (id BIGINT NOT NULL, part STRING, n INT) USING DELTA ${layout} TBLPROPERTIES (${properties.join(", ")})`;
}

const PARTS = ["a", "A", "b c", "x:y/é%20+", null];
const literal = (value) => (value === null ? "NULL" : typeof value === "string" ? `'${value}'` : String(value));
const values = (rows) =>
  `VALUES ${rows.map(({ id, part, n }) => `(${id}L, CAST(${literal(part)} AS STRING), CAST(${literal(n)} AS INT))`).join(", ")}`;
const plus = (left, right) => (left === null || right === null ? null : left + right);

export class Model {
  /** The rows and the added columns of each version. */
  versions = [{ rows: [], extras: [] }];
  #draws;
  #lastId = 0n;
  #names = 0;

  constructor(
    readonly features,
    seed,
  ) {
    this.#draws = fc.sample(fc.noBias(fc.nat(2 ** 20)), { seed, numRuns: 20_000 });
  }

  get now() {
    return this.versions.at(-1);
  }

  pick(choices) {
    return choices[this.#draws.pop() % choices.length];
  }

  /** A step has `statement` or `run`, and the state that follows it. */
  step(kind) {
    return { kind, ...this.now, ...this[kind]() };
  }

  get kinds() {
    const has = (name) => this.features.includes(name);
    return [
      ...["insert", "overwrite", "replaceWhere", "update", "delete", "merge", "upsert", "truncate", "restore"],
      ...["optimize", "purge", "checkpoint", "vacuum", "addColumn", "appendColumn"],
      ...(has("partitions") ? ["replacePartitions"] : []),
      ...(has("clustering") ? [] : ["zOrder"]),
      ...(has("mapping") || has("mappingById") ? ["renameColumn", "dropColumn"] : []),
    ];
  }

  /** Every kind once and `more` changes of rows, in random order. A table that runs low is filled first. */
  *steps(more) {
    const left = [...this.kinds, ...Array.from({ length: more }, () => this.pick(["update", "delete", "merge"]))];
    while (left.length > 0) {
      if (this.now.rows.length < 8) yield this.step("insert");
      yield this.step(left.splice(this.pick([...left.keys()]), 1)[0]);
    }
  }

  #row(given = {}) {
    const extras = Object.fromEntries(this.now.extras.map((name) => [name, null]));
    return { id: ++this.#lastId, part: this.pick(PARTS), n: this.pick([null, 0, 1, 2, 3, 5, 8]), ...extras, ...given };
  }

  #rows(count, given) {
    return Array.from({ length: count }, () => this.#row(given));
  }

  /** Some rows for keys that the table has, and some for new keys. */
  #source() {
    const known = this.now.rows.filter(() => this.pick([true, false])).map(({ id }) => this.#row({ id }));
    return [...known, ...this.#rows(3)];
  }

  #predicate() {
    const [part, n, id] = [this.pick(PARTS.slice(0, -1)), this.pick([1, 2, 3, 5]), this.pick([2n, 3n, 4n])];
    return this.pick([
      [`part = '${part}'`, (row) => row.part === part],
      ["part IS NULL", (row) => row.part === null],
      [`n > ${n}`, (row) => row.n !== null && row.n > n],
      [`NOT (n >= ${n})`, (row) => row.n !== null && row.n < n],
      [`id % ${id} = 0`, (row) => row.id % id === 0n],
      [
        `n IS NULL OR part != '${part}' AND n = ${n}`,
        (r) => r.n === null || (r.part !== null && r.part !== part && r.n === n),
      ],
    ]);
  }

  insert() {
    const rows = this.#rows(12);
    return { statement: `INSERT INTO t (id, part, n) ${values(rows)}`, rows: [...this.now.rows, ...rows] };
  }

  overwrite() {
    const rows = this.#rows(10);
    return { statement: `INSERT OVERWRITE t (id, part, n) ${values(rows)}`, rows };
  }

  replaceWhere() {
    const [name, value] = this.pick([
      ["part", "a"],
      ["n", 2],
    ]);
    const rows = this.#rows(3, { [name]: value });
    return {
      statement: `INSERT INTO t (id, part, n) REPLACE WHERE ${name} = ${literal(value)} ${values(rows)}`,
      rows: [...this.now.rows.filter((row) => row[name] !== value), ...rows],
    };
  }

  replacePartitions() {
    const rows = this.#rows(3);
    return {
      run: (location) => writeDelta(location, tableFromJSON(rows), { mode: "overwrite-partitions" }),
      rows: [...this.now.rows.filter((row) => !rows.some(({ part }) => part === row.part)), ...rows],
    };
  }

  update() {
    const [where, holds] = this.#predicate();
    const [part, extra] = [this.pick(PARTS), this.now.extras[0]];
    const [set, change] = this.pick([
      ["n = n + 1", (row) => ({ n: plus(row.n, 1) })],
      [`part = ${literal(part)}, n = 1`, () => ({ part, n: 1 })],
      ...(extra ? [[`${extra} = part`, (row) => ({ [extra]: row.part })]] : []),
    ]);
    return {
      statement: `UPDATE t SET ${set} WHERE ${where}`,
      rows: this.now.rows.map((row) => (holds(row) ? { ...row, ...change(row) } : row)),
    };
  }

  delete() {
    const [where, holds] = this.#predicate();
    return { statement: `DELETE FROM t WHERE ${where}`, rows: this.now.rows.filter((row) => !holds(row)) };
  }

  truncate() {
    return { statement: "TRUNCATE TABLE t", rows: [] };
  }

  merge() {
    const source = this.#source();
    const some = (clauses) => clauses.filter(() => this.pick([true, true, false]));
    const matched = some([
      ["AND s.n = 0 THEN DELETE", (_, from) => from.n === 0 && []],
      [
        "AND x.n > s.n THEN UPDATE SET n = x.n + s.n",
        (row, { n }) => n !== null && row.n > n && [{ ...row, n: row.n + n }],
      ],
      ["THEN UPDATE SET part = s.part, n = s.n", (row, { part, n }) => [{ ...row, part, n }]],
    ]);
    const unmatched = [
      ...some([
        [
          "AND s.n IS NULL THEN INSERT (id, n) VALUES (s.id, 7)",
          (row) => row.n === null && [{ ...row, part: null, n: 7 }],
        ],
      ]),
      [
        "AND s.n != 3 THEN INSERT (id, part, n) VALUES (s.id, s.part, s.n)",
        (row) => row.n !== null && row.n !== 3 && [row],
      ],
    ];
    const bySource = some([
      ["AND x.n = 1 THEN DELETE", (row) => row.n === 1 && []],
      ["AND x.part = 'a' THEN UPDATE SET n = 0", (row) => row.part === "a" && [{ ...row, n: 0 }]],
    ]);
    const first = (clauses, ...rows) => clauses.map(([, act]) => act(...rows)).find(Boolean);
    const clauses = Object.entries({ MATCHED: matched, "NOT MATCHED": unmatched, "NOT MATCHED BY SOURCE": bySource });
    const when = clauses.flatMap(([kind, each]) => each.map(([text]) => `WHEN ${kind} ${text}`)).join(" ");
    const kept = this.now.rows.flatMap((row) => {
      const from = source.find(({ id }) => id === row.id);
      return (from ? first(matched, row, from) : first(bySource, row)) ?? [row];
    });
    const fresh = source.filter(({ id }) => !this.now.rows.some((row) => row.id === id));
    return {
      statement: `MERGE INTO t x USING (SELECT * FROM ${values(source)} AS v(id, part, n)) s ON x.id = s.id ${when}`,
      rows: [...kept, ...fresh.flatMap((row) => first(unmatched, row) ?? [])],
    };
  }

  upsert() {
    const source = [...this.#source(), ...this.#rows(1, { part: "a", n: 1 })];
    return {
      run: async (location) =>
        (await DeltaTable.open(location))
          .merge(tableFromJSON(source.map(({ id, part, n }) => ({ id, part, n }))), { on: "target.id = source.id" })
          .whenMatchedUpdateAll()
          .whenNotMatchedInsertAll()
          .execute(),
      rows: [
        ...this.now.rows.filter((row) => !source.some(({ id }) => id === row.id)),
        ...source.map((row) => ({
          ...(this.now.rows.find(({ id }) => id === row.id) ?? row),
          part: row.part,
          n: row.n,
        })),
      ],
    };
  }

  restore() {
    const version = this.pick([...this.versions.keys()]);
    return { statement: `RESTORE TABLE t TO VERSION AS OF ${version}`, ...this.versions[version] };
  }

  optimize() {
    return { statement: "OPTIMIZE t" };
  }

  zOrder() {
    return { statement: "OPTIMIZE t ZORDER BY (n, id)" };
  }

  purge() {
    return { statement: "REORG TABLE t APPLY (PURGE)" };
  }

  vacuum() {
    return { statement: "VACUUM t" };
  }

  checkpoint() {
    return { run: async (location) => (await DeltaTable.open(location)).checkpoint() };
  }

  #withColumn() {
    const name = `extra${this.#names++}`;
    return [name, { extras: [...this.now.extras, name], rows: this.now.rows.map((row) => ({ ...row, [name]: null })) }];
  }

  addColumn() {
    const [name, state] = this.#withColumn();
    return { statement: `ALTER TABLE t ADD COLUMNS (${name} STRING)`, ...state };
  }

  appendColumn() {
    const [name, state] = this.#withColumn();
    const rows = this.#rows(4, { [name]: "new" });
    return {
      run: (location) => writeDelta(location, tableFromJSON(rows), { mode: "append", schemaMode: "merge" }),
      extras: state.extras,
      rows: [...state.rows, ...rows],
    };
  }

  renameColumn() {
    const [[from, ...others], to] = [this.now.extras, `extra${this.#names++}`];
    if (!from) return this.appendColumn();
    return {
      statement: `ALTER TABLE t RENAME COLUMN ${from} TO ${to}`,
      extras: [to, ...others],
      rows: this.now.rows.map(({ [from]: value, ...rest }) => ({ ...rest, [to]: value })),
    };
  }

  dropColumn() {
    const [name, ...extras] = this.now.extras;
    if (!name) return this.appendColumn();
    const rows = this.now.rows.map(({ [name]: _, ...rest }) => rest);
    return { statement: `ALTER TABLE t DROP COLUMNS (${name})`, extras, rows };
  }

  /** Notes that the table is at `version` after a step. Any versions between hold the same rows as it. */
  record({ rows, extras }, version) {
    this.versions[version] ??= { rows, extras };
    for (let at = 0; at < version; at++) this.versions[at] ??= { rows, extras };
    return this.versions[version];
  }

  /** Runs a step through the library. A step that commits nothing must leave the model as it was. */
  async apply(location, step) {
    const { version } = await (step.run?.(location) ?? sql(location, step.statement)).catch((cause) => {
      throw new Error(`${step.statement ?? step.kind} failed: ${cause.message}`, { cause });
    });
    return this.record(step, version);
  }
}

/** Replays changes onto rows, and fails on a delete of a row that is not there. */
export function replay(rows, changes) {
  const key = ({ id, part, n }) => JSON.stringify([String(id), part, n]);
  const isLoss = ({ _change_type }) => _change_type === "delete" || _change_type === "update_preimage";
  const left = rows.map(({ id, part, n }) => ({ id, part, n }));
  for (const change of changes.filter(isLoss)) {
    const at = left.findIndex((row) => key(row) === key(change));
    if (at < 0) throw new Error(`The feed removes ${key(change)}, which the table did not hold.`);
    left.splice(at, 1);
  }
  return [...left, ...changes.filter((change) => !isLoss(change)).map(({ id, part, n }) => ({ id, part, n }))];
}
