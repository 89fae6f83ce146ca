import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { EXPORTS_FOLDER, JOB_RETENTION_DAYS } from "../service/jobs/job.ts";
import { LocalStore } from "../storage/local.ts";

/** The work bucket as a folder, whose links lead to the local gateway. */
export class WorkBucket extends LocalStore {
  gatewayUrl = "";

  async signedUrl(key: string): Promise<string> {
    return `${this.gatewayUrl}/${key}`;
  }

  async open(key: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    return (await this.head(key)) && createReadStream(this.localPath(key));
  }

  /** What a lifecycle rule does on S3. */
  async expireExports(): Promise<void> {
    for await (const { key, modifiedAt } of this.list(EXPORTS_FOLDER)) {
      if (modifiedAt > Date.now() - JOB_RETENTION_DAYS * 86_400_000) continue;
      await rm(dirname(this.localPath(key)), { recursive: true, force: true });
    }
  }
}
