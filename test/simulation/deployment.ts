/** The service on simulated hosts. A host runs one task at a time and stays warm until it dies, as a Lambda does. */

import { AlluviumError } from "../../lib/errors.ts";
import { drainTable } from "../../lib/service/ingest/drain.ts";
import { usualSizeOf } from "../../lib/service/ingest/function-size.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { Lake } from "../../lib/service/lake.ts";
import { RecordTable } from "../../lib/service/records/record-table.ts";
import { Bucket, S3_FAULTS } from "./bucket.ts";
import { DynamoDb } from "./dynamodb.ts";
import { SECOND } from "./world.ts";

/** What a fault may cause. Anything else, such as a halt or a lock mismatch, would need an operator. */
const PASSING =
  /^(STORAGE_FAILED|COMMIT_UNKNOWN|COMMIT_TIMED_OUT|CANCELLED|CONCURRENT_\w+|Throttling\w+|InternalSer\w+)$/;
const TIME_LIMIT = 900 * SECOND;

export class Deployment {
  /** Every version in the landing bucket, with its `text`, the `row` that only it has, and whether it is `poison`. */
  landed = [];
  #idle = [];
  #hosts = 0;

  constructor(world, rows, settings) {
    Object.assign(this, { world, rows, settings, bucket: new Bucket(world, rows.disk), dynamodb: new DynamoDb(world) });
  }

  /** Sees the present state at once, with no faults and no cache. */
  inspector() {
    return this.#serviceOn({ instant: true });
  }

  /** Starts a task after a delay. Its failure is a violation unless a fault explains it. */
  spawn(delay, name, task, { spared } = {}) {
    const { world } = this;
    world.after(delay, () => {
      const warm = world.chance(0.7) && this.#idle.splice(world.between(0, this.#idle.length - 1), 1)[0];
      const host = warm || { name: `host${this.#hosts++}`, waiting: 0 };
      host.service ??= this.#serviceOn(host);
      host.spared = spared;
      world.note(`${host.name} starts ${name}`);
      world
        .start(host, async () => task({ ...host.service, settings: this.settings }, this.#deadline()))
        .catch((error) => this.#failed(host, error))
        .then(() => host.dead || this.#idle.push(host));
    });
  }

  /** Without a size, the worker takes every batch. */
  drain(delay, table, ingestSize) {
    this.spawn(delay, `ingest ${table}`, (service, deadline) =>
      drainTable({ ...service, ingestSize }, table, deadline),
    );
  }

  /** How a queue may deliver a message: not at all, once or twice, and out of order. */
  deliveries() {
    const { world } = this;
    const copies = world.faultRate > 0 ? world.pick([0, 1, 1, 1, 2, 2]) : 1;
    if (copies !== 1) world.count(copies === 0 ? "droppedMessages" : "repeatedMessages");
    return Array.from({ length: copies }, () => world.between(1, world.pick([0.1, 0.5, 2]) * SECOND));
  }

  #deadline() {
    const { world } = this;
    const started = world.now;
    // A paused host's timer fires only when it wakes, so the signal looks at the clock when it is asked.
    const signal = Object.defineProperties(new AbortController().signal, {
      aborted: { get: () => world.now - started > TIME_LIMIT },
      throwIfAborted: {
        value() {
          if (signal.aborted) throw new AlluviumError("CANCELLED", "The time is up.");
        },
      },
    });
    return { signal, allowsMore: () => world.now - started < TIME_LIMIT / 2 };
  }

  #failed(host, error) {
    this.world.note(`${host.name} fails: ${error.message}`);
    const kind = error instanceof AlluviumError ? error.code : error.name;
    const explained = this.world.faultRate > 0 ? PASSING.test(kind) : kind.startsWith("CONCURRENT_");
    this.world.require(explained, `No fault explains this ${kind}: ${error.stack}`);
  }

  #serviceOn(host) {
    const { world, bucket, landed, rows } = this;
    const client = this.dynamodb.client(host);
    const call = (label, effect) => world.call(host, label, effect, S3_FAULTS);
    return {
      settings: this.settings,
      lake: new Lake(bucket.store(host, "lake"), { client, tableName: "lock" }),
      work: bucket.store(host, "work"),
      records: new RecordTable(client, "inbox"),
      landing: {
        async *versions(prefix) {
          const byKey = (a, b) => (a.key < b.key ? -1 : Number(a.key > b.key));
          yield* await call("LIST landing", () =>
            landed
              .filter(({ key }) => key.startsWith(prefix))
              .reverse()
              .sort(byKey),
          );
        },
        has: (key) => call(`HEAD ${key}`, () => landed.some((each) => each.key === key)),
        async download({ key, versionId }, file) {
          const object = await call(`GET ${key}`, () => landed.find((each) => each.versionId === versionId));
          // As in a folder, which keeps only a key's last version.
          if (key.startsWith("streamed") && landed.findLast((each) => each.key === key) !== object)
            throw new AlluviumError("NOT_FOUND", `${key} was replaced.`);
          if (object.poison) await new Promise(() => world.kill(host));
          rows.disk.write(file, Buffer.from(object.text));
        },
      },
      queues: {
        runJob: (id) =>
          call(`JOB ${id}`, () => {
            for (const delay of this.deliveries())
              this.spawn(delay, `job ${id}`, (service, deadline) => runJob(service, id, deadline));
          }),
        wake: (table, size = usualSizeOf(this.settings, table)) =>
          call(`WAKE ${table}`, () => {
            for (const delay of this.deliveries()) this.drain(delay, table, size);
          }),
      },
      resources: { memoryLimit: 2 ** 28, threads: 1, scratchFolder: rows.scratchFolder, diskBudget: 2 ** 30 },
      now: Date.now,
      observe: (event) => (event.kind === "failed" ? this.#failed(host, event.error) : world.count(event.kind)),
    };
  }
}
