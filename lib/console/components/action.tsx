import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { refreshAll, useTask } from "../live.ts";
import { submitted } from "../place.ts";
import { Dialog } from "./dialog.tsx";
import { Failure, Notice } from "./notices.tsx";

interface ActionProps {
  readonly label: string;
  readonly title: string;
  /** What it will do, and any fields that it needs. */
  readonly children: ComponentChildren;
  /** Gives a sentence about what was done. */
  readonly run: (fields: Record<string, string>) => Promise<string>;
  readonly removesRows?: boolean;
  /** False hides the button, and leaves an open dialog to show its result. @default true */
  readonly applies?: boolean;
}

/** A button for a change. It first says what it will do, and afterwards what it did. */
export function Action({ label, title, children, run, removesRows, applies = true }: ActionProps): VNode {
  const [isOpen, setOpen] = useState(false);
  const task = useTask<string>();
  const close = (): void => {
    setOpen(false);
    task.clear();
  };
  const submit = (event: Event): void => {
    const fields = submitted(event);
    task.start(() => run(fields).finally(refreshAll));
  };
  return (
    <>
      {applies && (
        <button type="button" onClick={() => setOpen(true)}>
          {label}
        </button>
      )}
      {isOpen && (
        <Dialog title={title} onClose={close}>
          <form onSubmit={submit}>
            {task.result ? <Notice level="good">{task.result}</Notice> : children}
            <Failure error={task.error} />
            <div class="bar">
              <button type="button" onClick={close}>
                {task.result || task.isRunning ? "Close" : "Cancel"}
              </button>
              {!task.result && (
                <button type="submit" class={removesRows ? "danger" : "primary"} aria-disabled={task.isRunning}>
                  {task.isRunning ? "Working…" : label}
                </button>
              )}
            </div>
          </form>
        </Dialog>
      )}
    </>
  );
}
