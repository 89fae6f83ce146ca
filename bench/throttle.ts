import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

/** About what one Lambda function gets from S3. All connections and both directions share it. */
export const BYTES_PER_SECOND = 78_000_000;
const REQUEST_MS = 20;
/** Timers are coarse, so bytes may pass this far ahead of their time. */
const SLACK_MS = 4;

export interface PassedRequest {
  readonly method: string;
  readonly url: string;
  /** The operation, where the protocol names it in a header. */
  readonly target?: string;
  /** By `performance.now()`. */
  readonly start: number;
  readonly end: number;
}

/** The most requests of which each began after the one before had ended. */
export function inSequence(requests: readonly Pick<PassedRequest, "start" | "end">[]): number {
  let [count, freeAt] = [0, -Infinity];
  for (const { start, end } of requests.toSorted((a, b) => a.end - b.end))
    if (start >= freeAt) [count, freeAt] = [count + 1, end];
  return count;
}

/** A slow way to an HTTP server. */
export interface Link {
  readonly endpoint: string;
  /** The bytes of all the bodies that have passed. */
  bytes(): number;
  /** Those that have ended since the last call. */
  takeRequests(): PassedRequest[];
  stop(): void;
}

export async function throttle(target: string, requestMs = REQUEST_MS): Promise<Link> {
  const passed: PassedRequest[] = [];
  const { hostname, port } = new URL(target);
  const agent = new Agent({ keepAlive: true });
  let [bytes, freeAt] = [0, 0];
  async function* paced(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      const now = performance.now();
      bytes += chunk.length;
      freeAt = Math.max(freeAt, now) + (chunk.length / BYTES_PER_SECOND) * 1000;
      if (freeAt - now > SLACK_MS) await sleep(freeAt - now - SLACK_MS / 2);
      yield chunk;
    }
  }
  const server = createServer(async (incoming, outgoing) => {
    const start = performance.now();
    const { method = "", url = "" } = incoming;
    outgoing.on("close", () =>
      passed.push({ method, url, target: incoming.headers["x-amz-target"] as string, start, end: performance.now() }),
    );
    await sleep(requestMs);
    const fail = (): void => void outgoing.destroy();
    // The Host header is signed, so it passes unchanged.
    const onward = request({ hostname, port, agent, method, path: url, headers: incoming.headers }, (answer) => {
      outgoing.writeHead(answer.statusCode as number, answer.rawHeaders);
      pipeline(answer, paced, outgoing).catch(fail);
    });
    onward.on("error", fail);
    pipeline(incoming, paced, onward).catch(fail);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    bytes: () => bytes,
    takeRequests: () => passed.splice(0),
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
