import { mkdir, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Level } from "level";
import { AlluviumError, messageOf } from "../errors.ts";

/** Users read and write `landing` and `lake`. The rest is the service's own. */
export interface DataFolder {
  readonly landing: string;
  readonly lake: string;
  /** Every version of a landed file that has been read. */
  readonly versions: string;
  /** Which version each file in `landing` is. */
  readonly versionIds: string;
  readonly work: string;
  readonly dynamodb: string;
  readonly jobs: string;
  readonly executions: string;
  readonly scratch: string;
  readonly lock: string;
  readonly address: string;
}

export async function openDataFolder(path: string): Promise<DataFolder> {
  try {
    await Promise.all(["landing", "lake", "state"].map((name) => mkdir(join(path, name), { recursive: true })));
  } catch (cause) {
    const message = `Could not use ${path} as the data folder: ${messageOf(cause)}. Choose another with --data.`;
    throw new AlluviumError("INVALID_ARGUMENT", message, { cause });
  }
  // A table's path is its lock's name, so every spelling of the folder must give the same one.
  const root = await realpath(path);
  const state = (name: string): string => join(root, "state", name);
  return {
    landing: join(root, "landing"),
    lake: join(root, "lake"),
    versions: state("versions"),
    versionIds: state("version-ids"),
    work: state("work"),
    dynamodb: state("dynamodb"),
    jobs: state("jobs"),
    executions: state("executions"),
    scratch: state("scratch"),
    lock: state("lock"),
    address: state("address"),
  };
}

/** Takes the folder for this process, and returns what releases it. */
export async function lockDataFolder(folder: DataFolder): Promise<() => Promise<void>> {
  // LevelDB takes a lock from the operating system, which a killed process cannot leave behind.
  const lock = new Level(folder.lock);
  await lock.open().catch((cause: Error & { cause?: { code?: string } }) => {
    if (cause.cause?.code !== "LEVEL_LOCKED") throw cause;
    const message = `Another alluvium is using ${join(folder.lake, "..")}. Stop it, or choose another folder with --data.`;
    throw new AlluviumError("DATA_FOLDER_BUSY", message, { retryable: true, cause });
  });
  await Promise.all([rm(folder.address, { force: true }), rm(folder.scratch, { recursive: true, force: true })]);
  return async () => {
    await rm(folder.address, { force: true });
    await lock.close();
  };
}

/** Tells other commands where the folder's holder serves. */
export function publishAddress(folder: DataFolder, url: string): Promise<void> {
  return writeFile(folder.address, url);
}

export async function publishedAddress(folder: DataFolder): Promise<string | undefined> {
  const url = await readFile(folder.address, "utf8").catch(() => "");
  return /^http:\/\/127\.0\.0\.1:\d+$/.test(url) ? url : undefined;
}
