import { execFile } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { open } from "node:fs/promises";
import { mapConcurrently } from "../concurrently.ts";

/** Which of `paths` some process has open for writing, as far as this user is allowed to see. */
export async function openForWriting(paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  if (process.platform === "win32") {
    return new Set((await mapConcurrently(paths, 16, async (path) => ((await isLocked(path)) ? [path] : []))).flat());
  }
  const written = process.platform === "linux" ? fromProc() : await fromLsof();
  return new Set(paths.filter((path) => written.has(orElse(() => realpathSync(path), path))));
}

/** Processes and their descriptors come and go during the scan, and those of other users are hidden. */
function orElse<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}

function fromProc(): Set<string> {
  const paths = new Set<string>();
  for (const pid of orElse(() => readdirSync("/proc"), []).filter((name) => /^\d+$/.test(name))) {
    for (const descriptor of orElse(() => readdirSync(`/proc/${pid}/fd`), [])) {
      const path = orElse(() => readlinkSync(`/proc/${pid}/fd/${descriptor}`), "");
      if (!path.startsWith("/")) continue;
      const info = orElse(() => readFileSync(`/proc/${pid}/fdinfo/${descriptor}`, "utf8"), "");
      // The flags are octal, and their last two bits are the access mode.
      if (/^flags:\s*\d*[1256]$/m.test(info)) paths.add(path);
    }
  }
  return paths;
}

function fromLsof(): Promise<Set<string>> {
  return new Promise((resolve) => {
    // lsof exits with 1 whenever it is denied some process, and still prints the rest.
    execFile("lsof", ["-nPw", "-d", "0-9999", "-F", "an"], { maxBuffer: 2 ** 28 }, (_, output) =>
      resolve(new Set([...output.matchAll(/^a[wu]\nn(.*)$/gm)].map(([, path = ""]) => path))),
    );
  });
}

/** Windows refuses a second writer while a copy is under way. */
function isLocked(path: string): Promise<boolean> {
  return open(path, "r+").then(
    (file) => file.close().then(() => false),
    (error: NodeJS.ErrnoException) => error.code === "EBUSY",
  );
}
