import { createRequire } from "node:module";
import type { SingleBar } from "cli-progress";

let bar: SingleBar | undefined;

/** Shows on standard error how far the engine is with a long step. A step's end clears the bar. */
export function showProgress(share: number): void {
  if (share >= 1) {
    bar?.stop();
    bar = undefined;
    return;
  }
  if (!bar) {
    const { SingleBar, Presets } = createRequire(import.meta.url)("cli-progress") as typeof import("cli-progress");
    bar = new SingleBar(
      {
        format: "{bar} {percentage}% {duration_formatted}",
        clearOnComplete: true,
        gracefulExit: false,
        linewrap: true,
      },
      Presets.shades_classic,
    );
    bar.start(1, share);
  }
  bar.update(share);
}
