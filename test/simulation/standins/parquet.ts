/** The real decoder, remembering its results: every host decodes the same few checkpoints. */

import { createHash } from "node:crypto";
import { decodeColumns as decode } from "../../../lib/delta/arrow/parquet.ts";

export * from "../../../lib/delta/arrow/parquet.ts";

const KEPT_FILES = 64;
const files = new Map();

export async function decodeColumns(bytes, choose) {
  const digest = createHash("sha1").update(bytes).digest("hex");
  if (files.size > KEPT_FILES) files.clear();
  const file = files.get(digest) ?? { decoded: new Map() };
  files.set(digest, file);
  const known = file.schema && file.decoded.get(String(choose(file.schema)));
  if (known) return known;
  const batches = await decode(bytes, (schema) => choose(Object.assign(file, { schema }).schema));
  file.decoded.set(String(choose(file.schema)), batches);
  return batches;
}
