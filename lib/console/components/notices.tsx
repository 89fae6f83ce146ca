import type { ComponentChildren, VNode } from "preact";
import type { Level } from "../health.ts";
import type { Live } from "../live.ts";

export function Badge({ level, children }: { level: Level; children: ComponentChildren }): VNode {
  return <span class={`badge ${level}`}>{children}</span>;
}

export function Notice({ level, children }: { level: Level; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${level}`} role={level === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

/** Whether the service itself did not answer, which the page says once, at its top. */
export function isOffline(error: Error | undefined): boolean {
  return error?.cause instanceof TypeError;
}

export function Failure({ error }: { error?: Error }): VNode | null {
  return error ? <Notice level="bad">{error.message}</Notice> : null;
}

/** Shows the data when it has come, or why it has not. */
export function Loaded<Data>({
  from,
  children,
}: {
  from: Live<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  const { data, error, isCurrent } = from;
  return (
    <div aria-busy={!isCurrent}>
      {!isOffline(error) && <Failure error={error} />}
      {data === undefined ? !error && <p class="faint">Loading…</p> : children(data)}
    </div>
  );
}
