/** S3, in memory. It checks the log's own rules at the moment of each put. */

import { AlluviumError } from "../../lib/errors.ts";

const COMMIT = /^lake\/([^/]+)\/_delta_log\/(\d{20})\.json$/;

export const S3_FAULTS = {
  refusals: ["409", "503"],
  failure: (name) => new AlluviumError("STORAGE_FAILED", `S3 answered ${name}.`, { retryable: true }),
};

export class Bucket {
  objects = new Map();
  /** By table: every commit ever made, even one that cleanup has removed. */
  commits = {};
  #puts = 0;

  constructor(world, disk) {
    this.world = world;
    this.disk = disk;
    this.pageSize = world.pick([12, 1000, 1000]);
  }

  write(key, bytes, ifAbsent) {
    if (ifAbsent && this.objects.has(key)) throw new AlluviumError("OBJECT_EXISTS", `${key} already exists.`);
    const [, table, digits] = COMMIT.exec(key) ?? [];
    if (table) this.#noteCommit(table, Number(digits), Buffer.from(bytes).toString());
    const tag = String(++this.#puts);
    this.objects.set(key, { bytes: Uint8Array.from(bytes), modifiedAt: this.world.now, tag });
    return tag;
  }

  #noteCommit(table, version, text) {
    this.commits[table] ??= [];
    const commits = this.commits[table];
    this.world.require(version <= commits.length, `The log of ${table} has a gap before version ${version}.`);
    this.world.require(
      (commits[version]?.text ?? text) === text || text.includes('"erased":'),
      `Version ${version} of ${table} was overwritten.`,
    );
    if (!commits[version]) this.world.count("commits");
    commits[version] ??= { text, at: this.world.now };
  }

  /** An ObjectStore for one host, rooted at a folder. */
  store(host, folder) {
    const root = `${folder}/`;
    const call = (verb, key, effect, resends = true) =>
      this.world.call(host, `${verb} ${root}${key}`, effect, { ...S3_FAULTS, resends });
    const infoOf = (key) => {
      const object = this.objects.get(root + key);
      return object && { key, size: object.bytes.length, modifiedAt: object.modifiedAt, tag: object.tag };
    };
    const page = (prefix, after, shallow) =>
      [...this.objects.keys()]
        .filter((key) => key.startsWith(root + prefix) && key > root + after)
        .filter((key) => !shallow || !key.includes("/", root.length + prefix.length))
        .sort()
        .slice(0, this.pageSize)
        .map((key) => infoOf(key.slice(root.length)));
    const { pageSize } = this;
    const store = {
      location: `s3://bucket/${folder}`,
      get: (key, { range } = {}) =>
        call("GET", key, () => this.objects.get(root + key)?.bytes.slice(range?.start, range?.end)),
      head: (key) => call("HEAD", key, () => infoOf(key)),
      put: (key, bytes, { ifAbsent } = {}) =>
        call("PUT", key, () => this.write(root + key, bytes, ifAbsent), !ifAbsent),
      async *list(prefix, { startAfter = "", shallow } = {}) {
        for (let after = startAfter; after !== undefined; ) {
          const objects = await call("LIST", prefix, () => page(prefix, after, shallow));
          yield* objects;
          after = objects[pageSize - 1]?.key;
        }
      },
      delete: async (keys) => {
        if (keys.length === 0) return;
        await call("DELETE", keys.join(" "), () => {
          for (const key of keys) {
            if (this.objects.delete(root + key)) this.world.count(key.startsWith("_") ? "cleanedFromLog" : "vacuumed");
          }
        });
      },
      download: async (key, file) => {
        const bytes = await store.get(key);
        if (!bytes) throw new AlluviumError("NOT_FOUND", `${root}${key} is gone.`);
        this.disk.write(file, bytes);
      },
      upload: (file, key) => store.put(key, this.disk.take(file)),
      child: (name) => this.store(host, root + name),
    };
    return store;
  }
}
