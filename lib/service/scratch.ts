import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";

/** What one invocation may use. Sizes are in bytes. */
export interface Resources {
  readonly memoryLimit: number;
  readonly threads: number;
  readonly scratchFolder: string;
  readonly diskBudget: number;
}

/** Runs `work` with a scratch folder of its own, which is removed however it ends. */
export async function withScratch<T>(resources: Resources, work: (own: Resources) => Promise<T>): Promise<T> {
  await mkdir(resources.scratchFolder, { recursive: true });
  const scratchFolder = await mkdtemp(join(resources.scratchFolder, "work-"));
  try {
    return await work({ ...resources, scratchFolder });
  } finally {
    await rm(scratchFolder, { recursive: true, force: true });
  }
}
