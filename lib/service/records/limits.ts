/** How many requests one invocation keeps in flight. */
export const PARALLEL_CALLS = 16;
