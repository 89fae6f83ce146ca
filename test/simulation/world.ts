/** Virtual time, seeded chance and injected faults. Everything that a seed decides is decided here. */

export const [SECOND, HOUR, DAY] = [1000, 3_600_000, 86_400_000];
const FAULTS = ["crashBefore", "crashAfter", "lostReply", "resent", "late", "refused", "pause", "longPause", "expiry"];

export class Violation extends Error {}

/** A linear congruential counter, mixed so that neighbouring seeds share nothing. */
function generator(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

export class World {
  static current;
  now = Date.UTC(2026, 0, 1);
  faultRate = 0;
  /** When a long pause ends. Undefined while there are none. */
  longPauseEnds;
  /** Deletes the lock's expired items. */
  expire = () => {};
  counts = {};
  trace = [];
  violations = [];
  #events = [];
  #busy = new Set();
  #sleepers = 0;

  constructor(seed, { realEngine }) {
    this.random = generator(seed);
    this.realEngine = realEngine;
    World.current = this;
  }

  between = (low, high) => low + Math.floor(this.random() * (high - low + 1));
  chance = (probability) => this.random() < probability;
  pick = (items) => items[this.between(0, items.length - 1)];

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  note(text) {
    this.trace.push(`${this.now} ${text}`);
  }

  require(holds, message) {
    if (holds) return;
    this.note(`VIOLATION ${message}`);
    this.violations.push(message);
  }

  after(delay, run) {
    const at = this.now + Math.ceil(delay);
    this.#events.splice(this.#events.findLastIndex((event) => event.at > at) + 1, 0, { at, run });
  }

  sleep(delay) {
    this.#sleepers++;
    return new Promise((resolve) => this.after(delay, () => resolve(void this.#sleepers--)));
  }

  /** Runs a task on a host. A killed host's task never settles, so none of its handlers run. */
  start(host, task) {
    this.#busy.add(host);
    return task().finally(() => {
      this.require(host.waiting === 0, `A task on ${host.name} ended with a request still running.`);
      this.#busy.delete(host);
    });
  }

  kill(host) {
    this.note(`${host.name} dies`);
    host.dead = true;
    this.#busy.delete(host);
    host.onDeath?.();
  }

  /**
   * One request. It takes effect at one moment and is answered at a later one. `failure` makes the service's error,
   * and `resends` says that its client library repeats a request whose reply was lost.
   */
  call(host, label, effect, { failure, refusals, resends = true }) {
    if (host.instant) return Promise.resolve().then(effect);
    const drawn = this.chance(this.faultRate) ? this.pick(FAULTS) : undefined;
    const fault = host.spared?.includes(drawn) ? undefined : drawn;
    const apply = () => {
      this.note(`${host.name} ${label}${fault ? ` [${fault}]` : ""}`);
      try {
        return { value: effect() };
      } catch (error) {
        return { error };
      }
    };
    host.waiting++;
    return new Promise((resolve, reject) => {
      const answer = (reply) =>
        this.after(this.#latency(fault), () => {
          host.waiting--;
          if (host.dead) return;
          if (reply.error) reject(reply.error);
          else resolve(reply.value);
        });
      if (host.dead) return;
      if (fault) this.count(fault);
      this.after(this.#latency(fault), () => {
        if (fault === "expiry") this.expire();
        if (fault === "crashBefore") return this.kill(host);
        if (fault === "refused") {
          const refusal = this.pick(refusals);
          this.count(refusal);
          this.note(`${host.name} ${label} [${refusal}]`);
          return answer({ error: failure(refusal) });
        }
        if (fault === "late") {
          this.after(this.between(20, 3 * SECOND), apply);
          return answer({ error: failure("TimeoutError") });
        }
        const reply = apply();
        if (fault === "crashAfter") return this.kill(host);
        if (fault === "resent" && resends) return this.after(this.between(10, 600), () => answer(apply()));
        answer(fault === "lostReply" || fault === "resent" ? { error: failure("TimeoutError") } : reply);
      });
    });
  }

  #latency(fault) {
    if (fault === "longPause" && this.now < this.longPauseEnds && this.chance(0.6))
      return this.longPauseEnds - this.now + this.between(0, 4 * SECOND);
    if (fault === "pause" || fault === "longPause") return this.between(0, this.pick([1, 3, 40]) * SECOND);
    return this.between(1, this.pick([5, 20, 60]));
  }

  /** Runs until nothing is left to happen. */
  async run() {
    for (let steps = 0; ; steps++) {
      await this.#quiet();
      if (this.violations.length > 0) throw new Violation(this.violations[0]);
      if (steps > 200_000) throw new Violation("The work never finishes.");
      const event = this.#events.pop();
      if (!event) return;
      this.now = Math.max(this.now, event.at);
      event.run();
    }
  }

  /** Waits until every task waits for the world. Only the real engine does work that outlasts one turn of the loop. */
  async #quiet() {
    await new Promise(setImmediate);
    const started = performance.now();
    while ([...this.#busy].filter((host) => host.waiting === 0).length > this.#sleepers) {
      if (!this.realEngine || performance.now() - started > 60 * SECOND)
        throw new Violation("A task waits for something outside the simulation.");
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }
}
