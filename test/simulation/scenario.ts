/** One seed's story: three rounds of trouble, days apart so that vacuum and log cleanup have work, and then calm. */

import { clearOrphanedClaims, finishUnfinishedClaims } from "../../lib/delta/log/lock-repair.ts";
import { hasCode } from "../../lib/errors.ts";
import { repair } from "../../lib/service/inbox/backfill.ts";
import { registerObjects } from "../../lib/service/inbox/register.ts";
import { retryRejected } from "../../lib/service/inbox/retry.ts";
import { sweep } from "../../lib/service/inbox/sweep.ts";
import { resumeTable } from "../../lib/service/ingest/resume.ts";
import { submitJob } from "../../lib/service/jobs/job.ts";
import { maintainTable } from "../../lib/service/maintenance/maintain.ts";
import { Audit, COUNTER_ROW, SHARED_ROW, TABLES } from "./audit.ts";
import { Deployment } from "./deployment.ts";
import { RIVALS, SPARED_FAULTS } from "./rivals.ts";
import { DAY, HOUR, SECOND } from "./world.ts";

/** Longer than a claim or a temporary file is kept. */
const LONG_PAUSE = 25 * HOUR;
const MAX_SWEEPS = 80;
const BAD_CELL = "unknown";

export class Scenario {
  #rows = 0;

  constructor(world, rows) {
    const properties = {
      "delta.checkpointInterval": String(world.pick([5, 10, 100, 100])),
      "delta.logRetentionDuration": "interval 12 days",
      "delta.isolationLevel": world.pick(["Serializable", "WriteSerializable"]),
    };
    const appended = { columns: { id: "bigint", n: "bigint" }, properties };
    const merged = { ...appended, mode: "merge", keys: ["id"] };
    const events = { sequenceBy: "n", deleteWhen: "op = 'D'", exclude: ["op"], badRows: "quarantine" };
    const tables = { appended, merged, streamed: { ...merged, ...events }, copied: { from: "appended" } };
    this.world = world;
    this.deployment = new Deployment(world, rows, { tables });
    this.audit = new Audit(this.deployment);
    // The two kinds of rival are unsafe beside each other, so a seed has at most one.
    this.rival = rows.realEngine ? undefined : world.pick([undefined, "conditionalPut", "lockOnly"]);
    this.faultRate = world.pick([0.01, 0.04, 0.08, 0.15]);
    this.poisonRate = world.pick([0, 0, 0.12]);
    world.expire = () => this.deployment.dynamodb.expire(this.rival !== "lockOnly");
  }

  async play() {
    const { world, audit } = this;
    await repair(this.deployment.inspector(), { allowsMore: () => true });
    await this.#round();
    await this.#wait(8 * DAY);
    await this.#round();
    // A batch cannot stay open for longer than the log keeps its commit.
    await this.#calm();
    await this.#wait(8 * DAY);
    if (world.chance(0.5)) this.#fixSettings();
    await this.#round();
    await this.#calm();
    this.#fixSettings();
    for (const table of TABLES) this.deployment.spawn(0, "retry", (service) => retryRejected(service, table, {}));
    await this.#calm();
    this.deployment.drain(0, "copied");
    await world.run();
    await audit.readRetainedVersions();
    await audit.checkOutcomes();
    await audit.checkStream();
    await audit.checkCopy();
    await world.run();
  }

  async #wait(time) {
    await this.audit.readRetainedVersions();
    this.world.now += time;
  }

  /** Two bursts of work. Whatever takes a long pause in the first wakes in the middle of the second. */
  async #round() {
    const { world } = this;
    world.faultRate = this.faultRate;
    world.longPauseEnds = world.now + LONG_PAUSE;
    for (const start of [0, LONG_PAUSE]) {
      const length = world.pick([0.5, 2, 4]) * SECOND;
      for (let left = world.between(3, 9); left > 0; left--) this.#act(start + world.between(0, length));
    }
    await world.run();
  }

  #act(delay) {
    const { world, deployment } = this;
    const table = world.pick(["appended", "appended", "merged", "streamed", "streamed"]);
    const spawn = (name, task) => deployment.spawn(delay, name, task);
    const land = () => world.after(delay, () => this.#land(table));
    const write = (name, row, commit, options) => () => this.#write(delay, name, row, commit, options);
    const append = write("append", ++this.#rows, deployment.rows.append);
    const byRival = (log, row) => RIVALS[this.rival](log, row, world);
    world.pick([
      ...[land, land, land, land, land, land, append, append],
      this.rival ? write(this.rival, this.#rows, byRival, { spared: SPARED_FAULTS }) : append,
      this.rival ? write(this.rival, this.#rows, byRival, { spared: SPARED_FAULTS }) : append,
      write("merge", COUNTER_ROW, deployment.rows.increment),
      write("merge", COUNTER_ROW, deployment.rows.increment),
      () => spawn("sweep", sweep),
      () => spawn("repair", repair),
      () => spawn("retry", (service) => retryRejected(service, table, {})),
      () => spawn("maintain", (service, deadline) => maintainTable(service, table, deadline)),
      () => spawn("maintain", (service, deadline) => maintainTable(service, table, deadline)),
      () => spawn("compact", (service) => this.#compact(service, table)),
      () => spawn("meddle", (service) => this.#meddle(service, table)),
    ])();
  }

  /** An operator tries the remedies for a deleted table on a sound one. They must refuse. */
  async #meddle(service, table) {
    const { world } = this;
    const log = service.lake.log(table);
    world.require((await clearOrphanedClaims(log)) === 0, `A sound lock of ${table} was cleared.`);
    await finishUnfinishedClaims(log);
    await resumeTable(service, table).then(
      () => world.require(false, `${table} was resumed, though it was not halted.`),
      (error) => hasCode(error, "INVALID_ARGUMENT") || Promise.reject(error),
    );
  }

  async #compact(service, table) {
    if (this.deployment.bucket.commits[table]) await submitJob(service, table, { type: "compact" });
  }

  #textOf(table, row) {
    const { world } = this;
    if (table === "streamed")
      return `id,n,op\n${world.between(1, 2)},${world.between(1, 9) * 1000 + row},${world.pick(["U", "D"])}\nbad,1,U\n`;
    return `id,n\n${row},${world.chance(0.15) ? BAD_CELL : 1}\n${table === "merged" ? `${SHARED_ROW},${row}\n` : ""}`;
  }

  #land(table) {
    const { world, deployment } = this;
    const { landed } = deployment;
    const row = ++this.#rows;
    const earlier = world.chance(0.5) ? landed.findLast(({ key }) => key.startsWith(table)) : undefined;
    const text = this.#textOf(table, row);
    const content = earlier && world.chance(0.3) ? earlier : { text, row, poison: world.chance(this.poisonRate) };
    const key = earlier?.key ?? `${table}/${row}.csv`;
    // Two versions of a key never share a moment, so that "the latest" has one meaning.
    const landedAt = Math.max(world.now, (landed.at(-1)?.landedAt ?? 0) + 1);
    const object = { ...content, key, versionId: `v${row}`, etag: "", size: content.text.length, landedAt };
    landed.push(object);
    world.note(`${key} lands as ${object.versionId} with row ${object.row}`);
    for (const delay of deployment.deliveries())
      deployment.spawn(delay, "register", (service) => registerObjects(service, [object]));
  }

  #write(delay, name, row, commit, options) {
    const task = async ({ lake }) => {
      if (!this.deployment.bucket.commits.appended) return;
      const write = { row };
      this.audit.writes.push(write);
      try {
        write.version = (await commit(lake.log("appended"), row)).version;
        this.world.count(name);
      } catch (error) {
        // Any other error promises that nothing was committed.
        write.failed = !hasCode(error, "COMMIT_UNKNOWN");
        throw error;
      }
    };
    this.deployment.spawn(delay, `${name} of row ${row}`, task, options);
  }

  #fixSettings() {
    const tables = Object.entries(this.deployment.settings.tables);
    const csv = { nullValues: [BAD_CELL] };
    this.deployment.settings = { tables: Object.fromEntries(tables.map(([name, each]) => [name, { ...each, csv }])) };
  }

  /** With no more faults, the timers alone must finish all the work. */
  async #calm() {
    const { world, deployment } = this;
    world.faultRate = 0;
    await world.run();
    for (const table of TABLES) deployment.spawn(0, "finish", ({ lake }) => lake.log(table).finishClaims());
    await world.run();
    for (let sweeps = 0; !(await this.audit.isIdle()); sweeps++) {
      world.require(sweeps < MAX_SWEEPS, "The work does not finish once faults stop.");
      deployment.spawn(60 * SECOND, sweeps === 0 ? "repair" : "sweep", sweeps === 0 ? repair : sweep);
      await world.run();
    }
  }
}
