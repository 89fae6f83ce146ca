import { execSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";

/** Oldest first. */
export const RELEASES = ["5049f05", "8d80c8d"];

/** Builds a commit from the repository's history, with its own dependencies, and gives its folder. */
export function buildRelease(commit: string) {
  const folder = resolve(".peers", `alluvium-${commit}`);
  if (existsSync(join(folder, "built"))) return folder;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  execSync(`set -o pipefail; git archive ${commit} | tar -x -C "$INTO"`, {
    shell: "bash",
    env: { ...process.env, INTO: folder },
  });
  execSync("npm ci --no-audit --no-fund --include=dev --prefer-offline && touch built", { cwd: folder, stdio: "pipe" });
  return folder;
}
