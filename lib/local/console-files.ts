import { readFile } from "node:fs/promises";
import type { ApiResponse } from "../service/api/problem.ts";

const FILES = new Map([
  ["/", ["index.html", "text/html"]],
  ["/console/main.js", ["main.js", "text/javascript"]],
  ["/console/style.css", ["style.css", "text/css"]],
]);

/** The page may load and call nothing but its own origin, and no other page may frame it. */
const POLICY =
  "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/** Undefined for a path that is not the console's. The build puts its files beside the folder of this code. */
export async function consoleFile(path: string): Promise<ApiResponse | undefined> {
  const [name, type] = FILES.get(path) ?? [];
  if (!name) return undefined;
  const headers = {
    "content-type": `${type}; charset=utf-8`,
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
  };
  return { statusCode: 200, headers, body: await readFile(new URL(`../console/${name}`, import.meta.url), "utf8") };
}
