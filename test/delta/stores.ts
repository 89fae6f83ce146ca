import { open, readFile } from "node:fs/promises";
import { LocalStore } from "../../lib/storage/local.ts";

/**
 * A folder that behaves as a remote store: it has no `localPath`, and a ranged download leaves the rest of the file
 * empty. `overrides` gets the plain store, and gives the methods to replace.
 */
export function remoteStore(folder, overrides = (_plain) => ({})) {
  const local = new LocalStore(folder);
  const methods = ["get", "head", "put", "list", "delete", "upload", "child", "sibling"];
  const plain = {
    ...Object.fromEntries(methods.map((name) => [name, local[name].bind(local)])),
    location: local.location,
    async download(key, path, { ranges, size } = {}) {
      store.downloaded += ranges?.reduce((sum, { start, end }) => sum + end - start, 0) ?? size ?? 0;
      if (!ranges) return local.download(key, path);
      const bytes = await readFile(local.localPath(key));
      await using file = await open(path, "w");
      await file.truncate(size);
      for (const { start, end } of ranges) await file.write(bytes, start, end - start, start);
    },
  };
  const store = { ...plain, downloaded: 0, ...overrides(plain) };
  return store;
}

/** A store that runs `interfere` once, just before its first try at a commit. */
export function racedStore(folder, interfere) {
  let raced = false;
  return remoteStore(folder, (plain) => ({
    async put(key, bytes, options) {
      if (!raced && /^_delta_log\/\d+\.json$/.test(key)) {
        raced = true;
        await interfere();
      }
      return plain.put(key, bytes, options);
    },
  }));
}
