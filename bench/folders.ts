import { createHash } from "node:crypto";
import { resolve } from "node:path";

export const INPUTS = resolve(".peers/bench");

/** Checkouts may share the inputs, but each bundles its own code. */
export const CODE = `${INPUTS}/code-${createHash("sha256").update(resolve()).digest("hex").slice(0, 8)}`;
