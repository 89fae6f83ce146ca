let controller: AbortController | undefined;

/** Aborts at the first Ctrl-C, so that work can stop cleanly. A second one ends the process at once. */
export function interruption(): AbortSignal {
  if (!controller) {
    controller = new AbortController();
    for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => controller?.abort());
  }
  return controller.signal;
}
