// Lets `npm start` and `npm test` run in a fresh clone, before anything is installed.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  execSync("npm ci --ignore-scripts --no-audit --no-fund --include=dev", { stdio: "inherit" });
}
