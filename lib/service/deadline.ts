export interface Deadline {
  /** Aborts while there is still time to clean up. */
  readonly signal: AbortSignal;
  /** Whether to begin another unit of work. Each unit gets at least half of the time, so an overrun is its own. */
  allowsMore(): boolean;
}

const MAX_CLEANUP_MS = 15_000;

export function deadlineOf(context: { getRemainingTimeInMillis(): number }): Deadline {
  const total = context.getRemainingTimeInMillis();
  return {
    signal: AbortSignal.timeout(Math.floor(total - Math.min(MAX_CLEANUP_MS, total / 10))),
    allowsMore: () => context.getRemainingTimeInMillis() > total / 2,
  };
}
