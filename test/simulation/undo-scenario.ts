/** A seed's story of taking loads back, under faults and beside loading. The table must end as the files that count say. */

import { listTags } from "../../lib/delta/log/tags.ts";
import { repair } from "../../lib/service/inbox/backfill.ts";
import { versionsOfKey } from "../../lib/service/inbox/file-records.ts";
import { afterRestores } from "../../lib/service/inbox/file-state.ts";
import { restoresOf } from "../../lib/service/inbox/log-notes.ts";
import { registerObjects } from "../../lib/service/inbox/register.ts";
import { sweep } from "../../lib/service/inbox/sweep.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { submitCorrection, submitErase } from "../../lib/service/jobs/corrections.ts";
import { jobAddress, submitJob } from "../../lib/service/jobs/job.ts";
import { maintainTable } from "../../lib/service/maintenance/maintain.ts";
import { Audit } from "./audit.ts";
import { Deployment } from "./deployment.ts";
import { DAY, HOUR, SECOND } from "./world.ts";

const TABLE = "corrected";
const LONG_PAUSE = 25 * HOUR;
const MAX_SWEEPS = 80;

export class UndoScenario {
  #rows = 0;
  /** `{ id, request }`. One whose submission failed has no id, and may have run all the same. */
  #jobs = [];

  constructor(world, rows) {
    this.replaces = world.chance(0.5);
    const settings = {
      columns: { id: "bigint", n: "bigint" },
      onReplace: this.replaces ? "replace" : "append",
      // Lineage, the quarantine and erasing take the engine.
      lineage: rows.realEngine && world.chance(0.5),
      badRows: "quarantine",
      properties: { "delta.checkpointInterval": String(world.pick([5, 100])) },
    };
    this.world = world;
    this.deployment = new Deployment(world, rows, { tables: { [TABLE]: settings } });
    this.audit = new Audit(this.deployment);
    this.faultRate = world.pick([0.002, 0.01, 0.04]);
    world.expire = () => this.deployment.dynamodb.expire(true);
  }

  async play() {
    const { world, deployment } = this;
    await repair(deployment.inspector(), { allowsMore: () => true });
    this.#land();
    await this.#calm();
    for (const wait of [8 * DAY, 0]) {
      world.faultRate = this.faultRate;
      world.longPauseEnds = world.now + LONG_PAUSE;
      for (const start of [0, LONG_PAUSE]) {
        const length = world.pick([2, 8, 20]) * SECOND;
        for (let left = world.between(3, 7); left > 0; left--) this.#act(start + world.between(0, length));
      }
      await world.run();
      await this.#calm();
      // The queue delivers a job again whose worker has died. Nothing else would finish an erase.
      for (const { id } of this.#jobs.filter(({ id, request }) => id && request.where)) {
        deployment.spawn(0, `job ${id}`, (service, deadline) => runJob(service, id, deadline));
        await world.run();
        await this.#calm();
      }
      await this.#check();
      world.now += wait;
    }
  }

  #act(delay) {
    const { world, deployment } = this;
    const land = () => world.after(delay, () => this.#land());
    const job = (submit, requestOf) => () =>
      deployment.spawn(delay, "submit", async (service) => {
        const entry = { request: requestOf() };
        this.#jobs.push(entry);
        entry.id = (await submit(service, TABLE, entry.request)).id;
      });
    const anyFile = () => world.pick(deployment.landed);
    const anyVersion = () => world.between(0, deployment.bucket.commits[TABLE].length - 1);
    const withEngine = [
      job(submitCorrection, () => ({ type: "replay" })),
      job(submitErase, () => ({ where: `id = ${anyFile().row}`, force: true })),
    ];
    world.pick([
      ...[land, land, land, land, land],
      job(submitCorrection, () => ({ type: "unload", key: anyFile().key })),
      job(submitCorrection, () => ({ type: "rebuild" })),
      job(submitJob, () => ({ type: "restore", version: anyVersion() })),
      job(submitJob, () => ({ type: "tag", tag: `tag${this.#jobs.length}` })),
      () => deployment.spawn(delay, "sweep", sweep),
      () => deployment.spawn(delay, "maintain", (service, deadline) => maintainTable(service, TABLE, deadline)),
      ...(deployment.rows.realEngine ? [...withEngine, ...withEngine] : []),
    ])();
  }

  /** Each file has one row of its own, and with the engine a bad one too. */
  #land() {
    const { world, deployment } = this;
    const { landed, rows } = deployment;
    const row = ++this.#rows;
    const key = landed.length > 0 && world.chance(0.4) ? world.pick(landed).key : `${TABLE}/${row}.csv`;
    const text = `id,n\n${row},1\n${rows.realEngine ? `${row},bad\n` : ""}`;
    const landedAt = Math.max(world.now, (landed.at(-1)?.landedAt ?? 0) + 1);
    const object = { text, row, key, versionId: `v${row}`, etag: "", size: text.length, landedAt };
    landed.push(object);
    world.note(`${key} lands with row ${row}`);
    for (const delay of deployment.deliveries())
      deployment.spawn(delay, "register", (service) => registerObjects(service, [object]));
  }

  async #calm() {
    const { world, deployment } = this;
    world.faultRate = 0;
    await world.run();
    deployment.spawn(0, "finish", ({ lake }) => lake.log(TABLE).finishClaims());
    await world.run();
    for (let sweeps = 0; !(await this.audit.isIdle()); sweeps++) {
      world.require(sweeps < MAX_SWEEPS, "The work does not finish once faults stop.");
      deployment.spawn(60 * SECOND, "sweep", sweeps === 0 ? repair : sweep);
      await world.run();
    }
  }

  async #check() {
    const { world, deployment } = this;
    const service = deployment.inspector();
    const [log, restores] = [service.lake.log(TABLE), await restoresOf(service, TABLE)];
    const jobs = [];
    for (const job of this.#jobs)
      jobs.push({ ...(job.id && (await service.records.get(jobAddress(job.id)))), request: job.request, id: job.id });
    const idsIn = async (snapshot) => (await deployment.rows.read(log, snapshot)).map(({ id }) => id).sort();
    const erases = jobs.filter(({ request }) => request.where);
    const erasing = (row) => erases.filter(({ request }) => request.where === `id = ${row}`);

    const found = await idsIn(await log.snapshot());
    const loadedKeys = new Set();
    for (const { key, versionId, row } of deployment.landed) {
      const record = (await versionsOfKey(service.records, { table: key.split("/")[0], key })).find(
        (each) => each.versionId === versionId,
      );
      const { state, reason } = afterRestores(record, restores);
      world.count(state);
      const times = found.filter((id) => id === row).length;
      const isErased = erasing(row).some((job) => job.state === "succeeded");
      world.require(
        times <= Number(state === "loaded" && !isErased),
        `Row ${row} is once too often: its file is ${state}.`,
      );
      world.require(
        times > 0 || state !== "loaded" || erasing(row).length > 0,
        `Row ${row} is lost, though its file is loaded.`,
      );

      const isExplained = {
        loaded: !(this.replaces && loadedKeys.has(key)),
        replaced: this.replaces,
        duplicate: this.replaces,
        rejected:
          /Its worker died|times. The load ran out of time/.test(reason) ||
          (restores.length > 0 && /a restore has undone/.test(reason)),
        unloaded: jobs.some(({ request }) => request.key === key),
        undone: restores.length > 0,
      };
      world.require(isExplained[state], `${key} with row ${row} ended ${state}: ${reason}`);
      if (state === "loaded") loadedKeys.add(key);
    }
    for (const { id, request, state, error } of jobs.filter((job) => job.state)) {
      const type = request.type ?? "erase";
      if (state === "succeeded") world.count(`${type}Succeeded`);
      if (!["rebuild", "unload", "replay"].includes(type)) continue;
      world.require(
        state === "succeeded" || /No such version|died/.test(error?.message),
        `${id} is ${state}: ${error?.message}`,
      );
    }
    for (const { name, version } of await listTags(log, await log.snapshot())) {
      const ids = await idsIn(await log.snapshot(version));
      world.require(new Set(ids).size === ids.length, `A row is once too often in ${name}.`);
    }
  }
}
