import { cursorAddress } from "../inbox/cursor.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { isUnfinished, type Job, jobAddress } from "./job.ts";

/** A large job's claim on its table, which keeps vacuum from the files that it reads and writes. */
export interface Hold {
  readonly id: string;
  readonly type: Job["request"]["type"];
  /** Epoch milliseconds. A job that is stopped from outside never lets go. */
  readonly until: number;
}

const address = (table: string): Address<{ holds: readonly Hold[] }> => ({ pk: `holds#${table}`, sk: "holds" });

export async function holdsOn({ records, now }: Service, table: string): Promise<Hold[]> {
  const holds = ((await records.get(address(table)))?.holds ?? []).filter(({ until }) => until > now());
  // A worker can die between ending its job and letting go.
  const jobs = await Promise.all(holds.map(({ id }) => records.get(jobAddress(id))));
  const { folds } = (await records.get(cursorAddress(table)))?.open ?? {};
  const rebuilding: Hold[] = folds ? [{ id: `${table}~rebuild`, type: "rebuild", until: Infinity }] : [];
  return [...holds.filter((_, at) => isUnfinished(jobs[at])), ...rebuilding];
}

/** Holds the job's table until a time, or lets go of it given none. */
export async function setHold({ records, now }: Service, { id, table, request }: Job, until?: number): Promise<void> {
  await records.update(address(table), (current) => {
    const others = (current?.holds ?? []).filter((hold) => hold.id !== id && hold.until > now());
    return { holds: until === undefined ? others : [...others, { id, type: request.type, until }] };
  });
}
