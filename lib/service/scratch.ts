import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { FileCache } from "../delta/data/file-cache.ts";
import { asOutage } from "./failure-cause.ts";

/** What one invocation may use. Sizes are in bytes. */
export interface Resources {
  readonly memoryLimit: number;
  readonly threads: number;
  readonly scratchFolder: string;
  readonly diskBudget: number;
  /** Whether other programs use the disk too, so that a lack of room says nothing about the work. */
  readonly sharesDisk?: boolean;
  /** What loads keep of their tables between invocations, outside `diskBudget`. The lake must be given it too. */
  readonly cache?: FileCache;
}

/** A DuckDB is confined to the folder that it starts with, so the next work gets the same name, and can use it again. */
let lastFolder: string | undefined;

async function newFolderIn(parent: string): Promise<string> {
  const name = lastFolder;
  lastFolder = undefined;
  await mkdir(parent, { recursive: true });
  const fresh = (): Promise<string> => mkdtemp(join(parent, "work-"));
  return name && dirname(name) === parent ? mkdir(name, { mode: 0o700 }).then(() => name, fresh) : fresh();
}

/** Runs `work` with a scratch folder of its own, which is removed however it ends. */
export async function withScratch<T>(resources: Resources, work: (own: Resources) => Promise<T>): Promise<T> {
  try {
    const scratchFolder = await newFolderIn(resources.scratchFolder);
    return await work({ ...resources, scratchFolder }).finally(async () => {
      await rm(scratchFolder, { recursive: true, force: true });
      lastFolder = scratchFolder;
    });
  } catch (error) {
    throw await asOutage(error, resources);
  }
}
