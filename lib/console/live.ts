/** Data from the API that keeps itself up to date. */

import { useEffect, useState } from "preact/hooks";

const POLL_MS = 2000;
/** After a slow reply the wait is this many times as long, so that an open page never keeps a service busy. */
const REST_FACTOR = 5;

const refreshes = new EventTarget();

/** Has everything on the page load again now, as after an action. */
export function refreshAll(): void {
  refreshes.dispatchEvent(new Event("refresh"));
}

export interface Live<Data> {
  /** The last that loaded, which stays while the next loads. */
  readonly data?: Data;
  readonly error?: Error;
  /** Whether `data` and `error` are for the present inputs. */
  readonly isCurrent: boolean;
}

/** Loads when `inputs` change. With `polls`, it loads again every few seconds while the page is visible. */
export function useLive<Data>(load: () => Promise<Data>, inputs: readonly unknown[], polls = true): Live<Data> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; data?: Data; error?: Error }>({});
  useEffect(() => {
    let [turn, timer] = [0, 0];
    const run = async (): Promise<void> => {
      clearTimeout(timer);
      const [own, startedAt] = [++turn, Date.now()];
      const outcome = await load().then(
        (data) => ({ data, error: undefined }),
        (error: Error & { retryable?: boolean }) => ({ error }),
      );
      if (own !== turn) return;
      setState((last) => ({ data: last.key === key ? last.data : undefined, ...outcome, key }));
      const wait = Math.max(POLL_MS, (Date.now() - startedAt) * REST_FACTOR);
      if (polls || outcome.error?.retryable) timer = window.setTimeout(runIfVisible, Math.min(wait, 60_000));
    };
    const runIfVisible = (): void => void (document.hidden || run());
    const listening = new AbortController();
    refreshes.addEventListener("refresh", run, listening);
    if (polls) document.addEventListener("visibilitychange", runIfVisible, listening);
    void run();
    return () => {
      turn++;
      clearTimeout(timer);
      listening.abort();
    };
  }, [key]);
  return { data: state.data, error: state.key === key ? state.error : undefined, isCurrent: state.key === key };
}

export interface Pages<Data> extends Live<Data> {
  /** How many items the pages before this one had. */
  readonly offset: number;
  readonly count: number;
  readonly previous?: () => void;
  readonly next?: () => void;
}

export interface PageSource<Data> {
  load(next: string | undefined): Promise<Data>;
  count(page: Data): number;
  /** A change returns to the first page. */
  readonly inputs: readonly unknown[];
  /** If given, the first page loads again when this changes, and nothing polls. */
  readonly revision?: unknown;
}

export function usePages<Data extends { readonly next?: string }>(source: PageSource<Data>): Pages<Data> {
  const key = JSON.stringify(source.inputs);
  const [visited, setVisited] = useState({ key, starts: [] as { token: string; offset: number }[] });
  const starts = visited.key === key ? visited.starts : [];
  const { token, offset = 0 } = starts.at(-1) ?? {};
  const live = useLive(() => source.load(token), [key, token ?? source.revision], source.revision === undefined);
  const count = live.data ? source.count(live.data) : 0;
  const following = live.isCurrent ? live.data?.next : undefined;
  return {
    ...live,
    offset,
    count,
    previous: starts.length > 0 ? () => setVisited({ key, starts: starts.slice(0, -1) }) : undefined,
    next: following
      ? () => setVisited({ key, starts: [...starts, { token: following, offset: offset + count }] })
      : undefined,
  };
}

export interface Task<Result> {
  readonly isRunning: boolean;
  readonly result?: Result;
  readonly error?: Error;
  /** Does nothing while the last work is running. */
  start(work: () => Promise<Result>): void;
  clear(): void;
}

/** Work that the user starts. */
export function useTask<Result>(): Task<Result> {
  const [state, setState] = useState<Omit<Task<Result>, "start" | "clear">>({ isRunning: false });
  return {
    ...state,
    start(work) {
      if (state.isRunning) return;
      setState({ isRunning: true });
      work().then(
        (result) => setState({ isRunning: false, result }),
        (error: Error) => setState({ isRunning: false, error }),
      );
    },
    clear: () => setState(({ isRunning }) => ({ isRunning })),
  };
}
