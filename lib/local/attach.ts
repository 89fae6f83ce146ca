import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../errors.ts";
import type { LandedObject } from "../service/landing/landing-bucket.ts";
import { openDataFolder, publishedAddress } from "./data-folder.ts";
import { type EmbeddedOptions, startEmbedded } from "./embedded.ts";
import { FolderBucket } from "./folder-bucket.ts";

export interface Attachment {
  readonly url: string;
  readonly landing: FolderBucket;
  /** Whether the service is a running `alluvium dev`, which has its own settings. */
  readonly isShared: boolean;
  /** Makes sure that the service learns of files that were just landed. */
  announce(objects: readonly LandedObject[]): void;
  /** Waits a while for the service to get on. */
  pause(): Promise<void>;
  close(): Promise<void>;
}

const POLL_MS = 100;

/** The service of a data folder: the `alluvium dev` that runs on it, or else one started for the caller alone. */
export async function attach(options: EmbeddedOptions, onWait: () => void): Promise<Attachment> {
  const folder = await openDataFolder(options.data);
  for (let tries = 0; ; tries++) {
    try {
      const { url, landing, announce, idle, close } = await startEmbedded(options);
      return { url, landing, isShared: false, announce, pause: idle, close: () => idle().then(close) };
    } catch (error) {
      if (!hasCode(error, "DATA_FOLDER_BUSY")) throw error;
    }
    const url = await publishedAddress(folder);
    const landing = new FolderBucket(folder.landing);
    // Its watcher sees each file land.
    if (url)
      return { url, landing, isShared: true, announce: () => {}, pause: () => sleep(POLL_MS), close: async () => {} };
    if (tries === 10) onWait();
    await sleep(POLL_MS);
  }
}
