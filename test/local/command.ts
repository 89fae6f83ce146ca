import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";

const COMMAND = resolve("dist/bin/alluvium.js");

/** Runs the built command in `cwd`. */
export function alluvium(cwd: string, ...args: string[]) {
  return runCommand(COMMAND, cwd, args);
}

export function runCommand(command: string, cwd: string, args: string[]) {
  return new Promise((done) =>
    execFile(process.execPath, [command, ...args], { cwd }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

/** Starts `alluvium dev` in `cwd`, on the folder `data`. */
export async function startDev(cwd: string, command = COMMAND) {
  const child = spawn(process.execPath, [command, "dev", "--data", "data", "--port", "0"], { cwd });
  child.stderr.resume();
  const exited = once(child, "exit");
  const stop = (signal) => {
    child.kill(signal);
    return exited.then(([code]) => code);
  };
  onTestFinished(() => stop("SIGKILL"));
  const [url] = await once(createInterface({ input: child.stdout }), "line");
  const states = async (key = undefined) => {
    const { files } = await (await fetch(`${url}/tables/t/files?${key ? `key=${key}` : "limit=500"}`)).json();
    return files.map(({ state }) => state);
  };
  return { url, stop, states };
}
