import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";

export const REDELIVERY_MS = 1000;

export interface QueueOptions {
  readonly concurrency: number;
  /** How often a message is tried. @default 5 */
  readonly deliveries?: number;
  /** Nothing more is delivered once it aborts. */
  readonly signal: AbortSignal;
}

/** Stands in for a FIFO queue and its trigger: one delivery at a time in each group, and repeats after a failure. */
export class LocalQueue<Message> {
  readonly #deliver: (message: Message) => Promise<boolean>;
  readonly #signal: AbortSignal;
  readonly #deliveries: number;
  readonly #limit: LimitFunction;
  readonly #tails = new Map<string, Promise<void>>();
  readonly #waiting = new Set<Message>();

  /** `deliver` says whether it succeeded, and never throws. */
  constructor(deliver: (message: Message) => Promise<boolean>, { concurrency, deliveries = 5, signal }: QueueOptions) {
    this.#deliveries = deliveries;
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
    for (let count = 1; !(await this.#limit(deliver)) && count < this.#deliveries; count++) await sleep(REDELIVERY_MS);
  }
}
