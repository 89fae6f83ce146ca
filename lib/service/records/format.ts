import { AlluviumError } from "../../errors.ts";

/** Stamped on everything the service stores, so that an older release stops rather than misreads it. */
export const FORMAT = 1;

export function checkFormat({ format }: { readonly format?: unknown }, subject: string): void {
  if (format === FORMAT) return;
  throw new AlluviumError(
    "UNSUPPORTED",
    `${subject} is stored in format ${format}, and this release reads format ${FORMAT}. Upgrade Alluvium.`,
  );
}
