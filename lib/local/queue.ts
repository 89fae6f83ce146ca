import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";

const DELIVERIES = 5;
const REDELIVERY_MS = 1000;

/** Stands in for a FIFO queue and its trigger: one delivery at a time in each group, and repeats after a failure. */
export class LocalQueue<Message> {
  readonly #deliver: (message: Message) => Promise<boolean>;
  readonly #signal: AbortSignal;
  readonly #limit: LimitFunction;
  readonly #tails = new Map<string, Promise<void>>();
  readonly #waiting = new Set<Message>();

  /** `deliver` says whether it succeeded, and never throws. Nothing more is delivered once `signal` aborts. */
  constructor(deliver: (message: Message) => Promise<boolean>, concurrency: number, signal: AbortSignal) {
    this.#deliver = deliver;
    this.#limit = pLimit(concurrency);
    this.#signal = signal;
  }

  /** A message that equals one still waiting is dropped. */
  send(group: string, message: Message): void {
    if (this.#waiting.has(message)) return;
    this.#waiting.add(message);
    const tail: Promise<void> = (this.#tails.get(group) ?? Promise.resolve()).then(async () => {
      await this.#deliverUntilDone(message);
      if (this.#tails.get(group) === tail) this.#tails.delete(group);
    });
    this.#tails.set(group, tail);
  }

  /** Resolves once nothing is waiting or running, to whether anything was. */
  async drained(): Promise<boolean> {
    const wasBusy = this.#tails.size > 0;
    while (this.#tails.size > 0) await Promise.all(this.#tails.values());
    return wasBusy;
  }

  async #deliverUntilDone(message: Message): Promise<void> {
    const deliver = async (): Promise<boolean> => {
      this.#waiting.delete(message);
      return this.#signal.aborted || this.#deliver(message);
    };
    for (let count = 1; !(await this.#limit(deliver)) && count < DELIVERIES; count++) await sleep(REDELIVERY_MS);
  }
}
