import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";

export const OURS = [process.execPath, "--no-warnings", "test/interop/peers/appender.mjs"];
export const DELTALAKE = [".peers/python/bin/python", "test/interop/peers/appender.py"];
export const LOCKING_DELTALAKE = ["env", "PYTHONPATH=.peers/deltalake-locking", ...DELTALAKE];

/** Starts a writer. Returns a function that has it append ids, and gives its `{ id, version }` for each. */
export async function startWriter([command, ...args], location, how) {
  const task = JSON.stringify({ location, connection: how });
  const child = spawn(command, [...args, task], { stdio: ["pipe", "pipe", "inherit"] });
  const kill = () => void child.kill("SIGKILL");
  onTestFinished(kill);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  expect((await lines.next()).value).toBe("ready");
  const begin = (ids) => child.stdin.write(`${ids.join("\n")}\n`);
  const append = async (ids) => {
    begin(ids);
    const replies = [];
    for (const id of ids) {
      const { value } = await lines.next();
      expect(value, `The writer failed on row ${id}.`).toBeDefined();
      replies.push(JSON.parse(value));
    }
    return replies;
  };
  return Object.assign(append, { begin, kill });
}

/** A proxy that shows `passes` each request's method and URL, and drops those that it refuses. Returns its URL. */
export async function startProxy(target, passes) {
  const server = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    if (!passes(`${method} ${url}`)) return void outgoing.destroy();
    const onward = request(target + url, { method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
