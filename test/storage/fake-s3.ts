import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { openStore } from "../../lib/storage/open.ts";

/** A store whose every request is answered by `reply(response, count, request)`. */
export async function storeServedBy(reply, options = {}) {
  const requests = [];
  const server = createServer((request, response) => {
    request.resume().on("end", () => reply(response, requests.push(request), request));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  return { store: await openStore("s3://lake/t", { endpoint, ...options }), requests, endpoint };
}

export const refusal =
  (status, code, message = "Refused.") =>
  (response) =>
    response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
