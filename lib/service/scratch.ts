import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { asOutage } from "./failure-cause.ts";

/** What one invocation may use. Sizes are in bytes. */
export interface Resources {
  readonly memoryLimit: number;
  readonly threads: number;
  readonly scratchFolder: string;
  readonly diskBudget: number;
  /** Whether other programs use the disk too, so that a lack of room says nothing about the work. */
  readonly sharesDisk?: boolean;
}

/** Runs `work` with a scratch folder of its own, which is removed however it ends. */
export async function withScratch<T>(resources: Resources, work: (own: Resources) => Promise<T>): Promise<T> {
  try {
    await mkdir(resources.scratchFolder, { recursive: true });
    const scratchFolder = await mkdtemp(join(resources.scratchFolder, "work-"));
    return await work({ ...resources, scratchFolder }).finally(() =>
      rm(scratchFolder, { recursive: true, force: true }),
    );
  } catch (error) {
    throw await asOutage(error, resources);
  }
}
