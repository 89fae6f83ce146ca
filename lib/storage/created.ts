import { hasCode } from "../errors.ts";

/** Awaits a put with `ifAbsent`. False if there is such an object already. */
export function created(put: Promise<unknown>): Promise<boolean> {
  return put.then(
    () => true,
    (error: unknown) => (hasCode(error, "OBJECT_EXISTS") ? false : Promise.reject(error)),
  );
}
