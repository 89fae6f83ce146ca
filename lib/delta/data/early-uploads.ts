/** Uploads the engine's large files while it writes them, so that the processor and the network are busy together. */

import { createReadStream } from "node:fs";
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { AlluviumError } from "../../errors.ts";
import { GrowingFile } from "../../storage/growing-file.ts";
import type { ObjectStore } from "../../storage/object-store.ts";

const POLL_MS = 25;
/** A smaller file goes up in one request. */
const MIN_BYTES = 8 * 2 ** 20;

interface Upload {
  readonly key: string;
  readonly file: GrowingFile;
  readonly done: Promise<void>;
}

/** No object appears unless the whole write succeeds. Once this is disposed of, nothing is still being sent. */
export class EarlyUploads implements AsyncDisposable {
  readonly #uploads = new Map<string, Upload>();
  readonly #timer = setInterval(() => (this.#looking ??= this.#look()), POLL_MS);
  #looking: Promise<void> | undefined;
  #isWriting = true;

  /** `writing` fills `output`, which becomes a file or a folder of files. */
  constructor(
    private readonly store: Required<Pick<ObjectStore, "putStream">>,
    private readonly output: string,
    private readonly writing: Promise<unknown>,
    private readonly newKey: () => string,
  ) {
    const stop = (): void => {
      this.#isWriting = false;
      clearInterval(this.#timer);
    };
    writing.then(stop, stop);
  }

  /** Undefined if that file is not being uploaded. */
  keyOf(path: string): string | undefined {
    return this.#uploads.get(path)?.key;
  }

  /** As after `upload`, the file is then gone. */
  async finish(path: string): Promise<void> {
    await this.#uploads.get(path)?.done;
    await rm(path);
  }

  async #look(): Promise<void> {
    const paths = await readdir(this.output).then(
      (names) => names.map((name) => join(this.output, name)),
      () => [this.output],
    );
    for (const path of paths) {
      const size = (await stat(path).catch(() => undefined))?.size ?? 0;
      if (this.#isWriting && size >= MIN_BYTES) (this.#uploads.get(path) ?? this.#start(path)).file.grewTo(size);
    }
    this.#looking = undefined;
  }

  #start(path: string): Upload {
    const [key, file] = [this.newKey(), new GrowingFile(path)];
    const upload = { key, file, done: this.store.putStream(key, unlessRewritten(file, this.writing)) };
    upload.done.catch(() => {});
    this.#uploads.set(path, upload);
    return upload;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled([...this.#uploads.values()].map(({ done }) => done));
  }
}

/** DuckDB only appends to a file, but does not promise to. */
async function* unlessRewritten(file: GrowingFile, writing: Promise<unknown>): AsyncGenerator<Buffer> {
  let sent = 0;
  let kept = 0;
  for await (const chunk of file.chunks(writing)) {
    sent = crc32(chunk, sent);
    yield chunk;
  }
  for await (const chunk of createReadStream(file.path, { highWaterMark: 2 ** 20 })) kept = crc32(chunk, kept);
  if (sent !== kept) throw new AlluviumError("INTERNAL", "DuckDB changed a part of a file that had been uploaded.");
}
