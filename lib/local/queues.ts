import type { SQSBatchResponse } from "aws-lambda";
import type { HandlerName } from "../service/handlers.ts";
import type { LandedObject } from "../service/landing/landing-bucket.ts";
import type { Queues } from "../service/service.ts";
import type { ObjectStore } from "../storage/object-store.ts";
import { objectCreated, objectRemoved, queueEvent } from "./events.ts";
import { LocalQueue } from "./queue.ts";

export type Invoke = (handler: HandlerName, event: object) => Promise<unknown>;

const NOTIFICATIONS_PER_EVENT = 200;

/** The four queues. Only jobs are kept on disk: the sweep and the watcher find all other work again. */
export class LocalQueues implements Queues {
  readonly #jobStore: ObjectStore;
  readonly #landed: LocalQueue<readonly object[]>;
  readonly #wake: LocalQueue<string>;
  readonly #maintenance: LocalQueue<string>;
  readonly #jobs: LocalQueue<string>;

  /** A resident service outlasts an outage, and nothing but a restart would send a notification or a job again. */
  constructor(invoke: Invoke, jobStore: ObjectStore, signal: AbortSignal, isResident = false) {
    const deliveries = isResident ? Infinity : undefined;
    const deliver = (handler: HandlerName, messages: readonly object[]): Promise<boolean> =>
      invoke(handler, queueEvent(messages)).then(
        (reply) => (reply as SQSBatchResponse).batchItemFailures.length === 0,
        () => false,
      );
    const deliverJob = async (id: string): Promise<boolean> =>
      (await deliver("job", [{ id }])) &&
      jobStore.delete([id]).then(
        () => true,
        () => false,
      );
    this.#jobStore = jobStore;
    this.#landed = new LocalQueue((events) => deliver("register", events), {
      concurrency: 1,
      deliveries,
      signal,
    });
    this.#wake = new LocalQueue((table) => deliver("ingest", [{ table }]), { concurrency: 2, signal });
    this.#maintenance = new LocalQueue((table) => deliver("maintain", [{ table }]), { concurrency: 1, signal });
    this.#jobs = new LocalQueue(deliverJob, { concurrency: 2, deliveries, signal });
  }

  announce(objects: readonly LandedObject[]): void {
    this.#notify(objects.map(objectCreated));
  }

  announceDeleted(keys: readonly string[]): void {
    this.#notify(keys.map(objectRemoved));
  }

  #notify(events: readonly object[]): void {
    for (let start = 0; start < events.length; start += NOTIFICATIONS_PER_EVENT) {
      this.#landed.send("landed", events.slice(start, start + NOTIFICATIONS_PER_EVENT));
    }
  }

  async wake(table: string): Promise<void> {
    this.#wake.send(table, table);
  }

  async maintain(table: string): Promise<void> {
    this.#maintenance.send(table, table);
  }

  async runJob(id: string): Promise<void> {
    await this.#jobStore.put(id, new Uint8Array());
    this.#jobs.send(id, id);
  }

  async resumeJobs(isWanted: (id: string) => Promise<boolean>): Promise<void> {
    for await (const { key } of this.#jobStore.list("")) if (await isWanted(key)) this.#jobs.send(key, key);
  }

  /** Resolves when no queue has work, nor any of `others`, including the work that one sends to another. */
  async idle(...others: readonly Pick<LocalQueue<never>, "drained">[]): Promise<void> {
    const queues = [this.#landed, this.#wake, this.#maintenance, this.#jobs, ...others];
    while ((await Promise.all(queues.map((queue) => queue.drained()))).includes(true));
  }
}
