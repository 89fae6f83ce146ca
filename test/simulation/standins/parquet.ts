/** The real decoder, remembering its results: every host decodes the same few checkpoints. */

import { createHash } from "node:crypto";
import { decodeByRowGroup as decode } from "../../../lib/delta/arrow/parquet.ts";

export * from "../../../lib/delta/arrow/parquet.ts";

const KEPT_FILES = 64;
const files = new Map();

export async function decodeByRowGroup(bytes) {
  const digest = createHash("sha1").update(bytes).digest("hex");
  if (files.size > KEPT_FILES) files.clear();
  const batches = files.get(digest) ?? (await decode(bytes));
  files.set(digest, batches);
  return batches;
}
