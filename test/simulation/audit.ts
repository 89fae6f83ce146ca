/** What must be true of the tables, given what was acknowledged. */

import { allCursors } from "../../lib/service/inbox/cursor.ts";
import { versionsOfKey } from "../../lib/service/inbox/file-records.ts";
import { oldestEntries } from "../../lib/service/inbox/queue.ts";
import { DAY } from "./world.ts";

export const TABLES = ["appended", "merged", "streamed"];
/** The row that every file of the merged table updates, and the row that direct merges count in. */
export const [SHARED_ROW, COUNTER_ROW] = [0, -1];
const RETENTION = 7 * DAY;

const actionsOf = ({ text }) => text.trim().split("\n").map(JSON.parse);

const spelt = (rows) => rows.map(({ id, n }) => `${id}:${n}`).sort();

export class Audit {
  /** Direct writes, as `{ row, version?, failed? }`. One with neither may or may not have been committed. */
  writes = [];
  #readings = [];

  constructor(deployment) {
    this.deployment = deployment;
    this.world = deployment.world;
  }

  /** Reads each version that was current within vacuum's retention, and compares it with a plain replay. */
  async readRetainedVersions() {
    const { bucket, rows } = this.deployment;
    const cutoff = this.world.now - RETENTION;
    for (const [table, commits] of Object.entries(bucket.commits)) {
      const log = this.deployment.inspector().lake.log(table);
      // A removal is dated by its plan, which a dead writer's claim can make far older than its commit.
      const oldest = commits.findLastIndex(
        (commit) => commit.at <= cutoff || actionsOf(commit).some(({ remove }) => remove?.deletionTimestamp <= cutoff),
      );
      const live = new Set();
      for (const [version, commit] of commits.entries()) {
        for (const { add, remove } of actionsOf(commit)) {
          if (add) live.add(add.path);
          if (remove) this.world.require(live.delete(remove.path), `${table} removed ${remove.path} twice.`);
        }
        if (version < oldest) continue;
        const snapshot = await log.snapshot(version);
        const paths = [...(await snapshot.files())].map(({ path }) => path).sort();
        this.world.require(`${paths}` === `${[...live].sort()}`, `Version ${version} of ${table} has the wrong files.`);
        this.#readings.push({ table, version, rows: await rows.read(log, snapshot) });
        this.world.count("versionsRead");
      }
    }
  }

  /** Each landed version with its record. */
  async files() {
    const { records } = this.deployment.inspector();
    const files = [];
    for (const object of this.deployment.landed) {
      const record = (await versionsOfKey(records, { table: object.key.split("/")[0], key: object.key })).find(
        (each) => each.versionId === object.versionId,
      );
      files.push({ ...object, ...record });
    }
    return files;
  }

  async isIdle() {
    const { records } = this.deployment.inspector();
    for (const { table, open } of await allCursors(records))
      if (open || (await oldestEntries(records, { table }, 1)).length > 0) return false;
    return (await this.files()).every(({ state }) => state && state !== "pending");
  }

  async checkOutcomes() {
    const { world } = this;
    const files = await this.files();
    const loaded = files.filter(({ state }) => state === "loaded");
    for (const file of files) {
      const { key, state, poison, row } = file;
      world.count(state);
      const replaced = files.findLast((each) => each.key === key) !== file;
      const isRetriedLate = file.table === "merged" && file.reason?.includes("Newer files have loaded");
      const right = poison ? state === "rejected" : state !== "rejected" || replaced || isRetriedLate;
      world.require(right, `${key} ended ${state}: ${file.reason}`);
      if (state === "duplicate")
        world.require(
          loaded.some((each) => each.row === row),
          `${key} is a duplicate of a file that never loaded.`,
        );
    }
    const acknowledged = [...loaded, ...this.writes.map((write) => ({ ...write, table: "appended" }))];
    for (const { table, version, key, row } of acknowledged.filter((each) => each.version !== undefined)) {
      const logged = version < (this.deployment.bucket.commits[table]?.length ?? 0);
      world.require(logged, `${key ?? `Row ${row}`} was acknowledged in version ${version}, which the log lacks.`);
    }
    for (const reading of this.#readings.filter(({ table }) => table === "appended" || table === "merged"))
      this.#checkRows(
        reading,
        acknowledged.filter(({ table }) => table === reading.table),
      );
  }

  async #latestRows(table) {
    const log = this.deployment.inspector().lake.log(table);
    const snapshot = await log.latest();
    return snapshot ? this.deployment.rows.read(log, snapshot) : [];
  }

  /** The stream's table and its side tables hold what its loaded files say, and nothing of any other. */
  async checkStream() {
    const { world } = this;
    const events = (await this.files())
      .filter(({ table, state }) => table === "streamed" && state === "loaded")
      .map(({ text }) => text.split("\n")[1].split(","))
      .map(([id, n, op]) => ({ id: Number(id), n: Number(n), op }))
      .sort((a, b) => a.n - b.n);
    const last = [...new Map(events.map((each) => [each.id, each])).values()];
    const [rows, deletes, rejects] = await Promise.all(
      ["", "/_alluvium/deletes", "/_alluvium/rejects"].map((side) => this.#latestRows(`streamed${side}`)),
    );
    const distinct = (list) => [...new Set(spelt(list))].join();
    world.require(
      distinct(deletes) === distinct(events.filter(({ op }) => op === "D")),
      "A side table has the wrong deletes.",
    );
    world.require(rejects.length === events.length, `A side table has ${rejects.length} bad rows of ${events.length}.`);
    world.require(
      `${spelt(rows)}` === `${spelt(last.filter(({ op }) => op !== "D"))}`,
      "The stream's table has the wrong rows.",
    );
    if (deletes.length > 0) world.count("remembered");
    if (rejects.length > 0) world.count("quarantined");
  }

  async checkCopy() {
    const [source, copy] = [await this.#latestRows("appended"), await this.#latestRows("copied")];
    this.world.require(`${spelt(source)}` === `${spelt(copy)}`, "The copy differs from its source.");
    if (copy.length > 0) this.world.count("copied");
  }

  #checkRows({ table, version, rows }, writes) {
    const tally = (into, row, amount) => into.set(row, (into.get(row) ?? 0) + amount);
    const [found, sure, doubtful] = [new Map(), new Map(), new Map()];
    for (const { id, n } of rows) tally(found, id, id === COUNTER_ROW ? n : 1);
    for (const write of writes) {
      if (write.version <= version) tally(sure, write.row, 1);
      else if (write.version === undefined && !write.failed) tally(doubtful, write.row, 1);
    }
    if (table === "merged" && sure.size > 0) for (const row of [SHARED_ROW, ...sure.keys()]) sure.set(row, 1);
    const place = `version ${version} of ${table}`;
    this.world.require(rows.filter(({ id }) => id === COUNTER_ROW).length <= 1, `The counter is doubled in ${place}.`);
    for (const row of new Set([...found.keys(), ...sure.keys()])) {
      const [times, least] = [found.get(row) ?? 0, sure.get(row) ?? 0];
      this.world.require(times >= least, `Row ${row} is lost from ${place}.`);
      this.world.require(times <= least + (doubtful.get(row) ?? 0), `Row ${row} is once too often in ${place}.`);
    }
  }
}
