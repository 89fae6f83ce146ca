/**
 * The real handlers over a folder, with queues and a state machine that run one invocation at a time.
 *
 * A worker that is killed never gets an answer to its next call to a store or DynamoDB, so none of its cleanup runs. Its
 * message comes again, to a new worker with nothing cached.
 *
 * In a story that is `cached`, the lake is remote, and a worker keeps its copies of files as it does on AWS.
 */

import { join } from "node:path";
import { handlers } from "../../../functions/handlers/index.ts";
import { FileCache } from "../../../lib/delta/data/file-cache.ts";
import { httpEvent, queueEvent } from "../../../lib/local/events.ts";
import { sweep } from "../../../lib/service/inbox/sweep.ts";
import { usualSizeOf } from "../../../lib/service/ingest/function-size.ts";
import { Lake } from "../../../lib/service/lake.ts";
import { RecordTable } from "../../../lib/service/records/record-table.ts";
import { parseSettings } from "../../../lib/service/settings/index.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { MemoryBucket } from "./bucket.ts";
import { MemoryDynamoDb } from "./dynamodb.ts";

const CONTEXT = { getRemainingTimeInMillis: () => 900_000 };
const STORE_CALLS = ["get", "head", "put", "putStream", "delete", "download", "upload"];
const MAX_INVOCATIONS = 1000;
const ATTEMPTS = 3;
const DIED = Symbol("died");

export class Deployment {
  /** What the service has reported as failed, to explain a violation. */
  errors = [];
  counts = { kills: 0, tasks: 0, "cache hits": 0 };
  /** How many more calls succeed. */
  killIn = Infinity;
  #time = 0;
  now = () => {
    this.#time = Math.max(this.#time + 1, Date.now());
    return this.#time;
  };
  bucket = new MemoryBucket(this.now);
  #dynamodb = new MemoryDynamoDb();
  #messages = [];
  #started = new Set();
  #settings;
  #worker;

  constructor(folder, { tasks, cached }) {
    this.cached = cached;
    this.folder = folder;
    this.tasks = tasks;
    this.engine = { memoryLimit: 2 ** 28, threads: 1, scratchFolder: join(folder, "scratch"), diskBudget: 2 ** 30 };
  }

  location(table) {
    return join(this.folder, "lake", table);
  }

  configure(tables) {
    this.#settings = parseSettings({ tables }, "The story's settings");
  }

  /** Queues a message, unless the same one is waiting. */
  send(handler, ...bodies) {
    const message = JSON.stringify({ handler, bodies });
    if (!this.#messages.includes(message)) this.#messages.push(message);
  }

  /** A request is never killed, since its caller would have to guess whether to repeat it. */
  async api(method, path, body) {
    const { killIn } = this;
    this.killIn = Infinity;
    const headers = { "content-type": "application/json" };
    const request = {
      method,
      url: new URL(path, "http://localhost"),
      headers,
      body: Buffer.from(JSON.stringify(body) ?? ""),
    };
    const reply = await this.#invoke("api", httpEvent(request));
    this.killIn = killIn;
    return { status: reply.statusCode, ...JSON.parse(reply.body) };
  }

  /** The job that a reply names, if any. */
  async job(reply) {
    return reply?.id ? this.api("GET", `/jobs/${encodeURIComponent(reply.id)}`) : undefined;
  }

  /** What the first timer after a deploy does. */
  deploy() {
    return this.#deliver("register", { task: "sweep" });
  }

  /** Runs until nothing is queued, and the sweep that follows has been served. */
  async work() {
    await this.drain();
    this.killIn = Infinity;
    for (let sweeps = 0, errors = -1; sweeps < ATTEMPTS && errors < this.errors.length; sweeps++) {
      errors = this.errors.length;
      // The handler would also apply new settings, and stories must be able to leave that to a load.
      this.#worker ??= this.#newWorker();
      await sweep({ ...this.#worker.service, settings: this.#settings });
      await this.drain();
    }
  }

  async drain() {
    for (let count = 0; this.#messages.length > 0; count++) {
      if (count > MAX_INVOCATIONS) throw new Error(`The queues never empty: ${this.#messages[0]}`);
      const { handler, bodies } = JSON.parse(this.#messages.shift());
      if (handler === "workflow") await this.#runWorkflow(bodies[0]);
      else await this.#deliver(handler, queueEvent(bodies));
    }
  }

  /** Undefined if every attempt fails. */
  async #deliver(handler, event) {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      try {
        const reply = await this.#invoke(handler, event);
        if (reply !== DIED && !reply?.batchItemFailures?.length) return reply ?? {};
      } catch (error) {
        this.errors.push(error);
        if (error.name === "JobFailed") break;
      }
    }
  }

  async #runWorkflow({ id, items }) {
    for (let round = { items }; round.items; ) {
      const list = JSON.parse(Buffer.from(await new LocalStore(join(this.folder, "work")).get(round.items)));
      let isSound = true;
      // Backwards, since nothing may depend on their order.
      for (const { task } of list.reverse())
        isSound &&= await this.#deliver("job", { step: "task", id, items: round.items, task });
      this.counts.tasks += list.length;
      round = isSound && (await this.#deliver("job", { step: "commit", id, items: round.items }));
      if (!round) return void (await this.#deliver("job", { step: "fail", id }));
    }
  }

  async #invoke(handler, event) {
    this.#worker ??= this.#newWorker();
    const { service, inFlight } = this.#worker;
    await service.resources.cache?.tidy();
    const ingestSize = { smallIngest: "small", ingest: "large" }[handler];
    const death = new Promise((resolve) => {
      this.#worker.die = () => resolve(DIED);
    });
    const reply = await Promise.race([
      handlers[ingestSize ? "ingest" : handler]({ ...service, settings: this.#settings, ingestSize }, event, CONTEXT),
      death,
    ]);
    if (reply === DIED) await Promise.allSettled(inFlight);
    return reply;
  }

  /** It has room for a few files, so that some are evicted. */
  #newCache() {
    const cache = new FileCache(join(this.folder, "cache"), 2 ** 17);
    const open = cache.open.bind(cache);
    cache.open = (location) => {
      const files = open(location);
      const take = files?.take;
      const counted = (ranges) => {
        if (ranges) this.counts["cache hits"]++;
        return ranges;
      };
      return files && Object.assign(files, { take: (...args) => take(...args).then(counted) });
    };
    return cache;
  }

  #newWorker() {
    const worker = { inFlight: new Set() };
    const around = (call) => {
      if (this.#worker === worker && --this.killIn <= 0) {
        this.#worker = undefined;
        this.killIn = Infinity;
        this.counts.kills++;
        worker.die();
      }
      if (this.#worker !== worker) return new Promise(() => {});
      const answer = call().finally(() => worker.inFlight.delete(answer));
      worker.inFlight.add(answer);
      return answer;
    };
    const mortal = (store, isRemote) =>
      new Proxy(store, {
        get(_, name) {
          if (name === "localPath" && isRemote) return undefined;
          if (name === "child") return (...args) => mortal(store.child(...args), isRemote);
          if (STORE_CALLS.includes(name)) return (...args) => around(() => store[name](...args));
          return typeof store[name] === "function" ? store[name].bind(store) : store[name];
        },
      });
    const send = (handler, body) => around(async () => this.send(handler, body));
    const start = (input) =>
      around(async () => {
        if (!this.#started.has(input.id)) this.send("workflow", input);
        this.#started.add(input.id);
      });
    const cache = this.cached && this.#newCache();
    worker.service = {
      landing: this.bucket,
      lake: new Lake(mortal(new LocalStore(join(this.folder, "lake")), this.cached), undefined, undefined, cache),
      work: mortal(new LocalStore(join(this.folder, "work"))),
      records: new RecordTable(this.#dynamodb.client(around), "inbox"),
      queues: {
        wake: (table, size = usualSizeOf(this.#settings, table)) =>
          send(size === "small" ? "smallIngest" : "ingest", { table }),
        maintain: (table) => send("maintain", { table }),
        runJob: (id) => send("job", { id }),
      },
      resources: { ...this.engine, cache },
      workflow: { start },
      ...(this.tasks && { taskBytes: 1 }),
      now: this.now,
      observe: (event) => void (event.kind === "failed" && this.errors.push(event.error)),
    };
    return worker;
  }
}
