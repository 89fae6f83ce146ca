import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { unescape as percentDecode } from "node:querystring";
import { pipeline } from "node:stream/promises";
import type { APIGatewayProxyEventV2 } from "aws-lambda";
import { AlluviumError } from "../errors.ts";
import { MAX_BODY_BYTES } from "../service/api/limits.ts";
import { type ApiResponse, problemResponse } from "../service/api/problem.ts";
import { EXPORTS_FOLDER } from "../service/jobs/job.ts";
import { consoleFile } from "./console-files.ts";
import { httpEvent } from "./events.ts";
import { RETRIES_PATH } from "./retries.ts";

type OpenExport = (key: string) => Promise<AsyncIterable<Uint8Array> | undefined>;

/** Stands in for API Gateway, and for the links that S3 would serve from the work bucket. It also serves the console. */
export function createGateway(
  invoke: (event: APIGatewayProxyEventV2) => Promise<ApiResponse>,
  openExport: OpenExport,
  isStillRetrying: () => Promise<boolean> = async () => false,
): Server {
  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { method = "GET" } = request;
    const url = ownUrlOf(request);
    if (method === "GET" && url.pathname.startsWith(`/${EXPORTS_FOLDER}`)) return download(openExport, url, response);
    if (method === "GET" && url.pathname === RETRIES_PATH) return void response.end(String(await isStillRetrying()));
    const page = method === "GET" ? await consoleFile(url.pathname) : undefined;
    if (page) return send(response, page);
    const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
    send(response, await invoke(httpEvent({ method, url, headers, body: await bodyOf(request) })));
  };
  return createServer((request, response) => {
    serve(request, response).catch((error: unknown) =>
      response.headersSent ? response.destroy() : send(response, problemResponse(error)),
    );
  });
}

/** Loopback is open to every page in the user's browser, by a cross-site request or a rebound domain name. */
function ownUrlOf({
  headers: { host = "", origin, "sec-fetch-site": site, "sec-fetch-dest": use },
  url = "/",
}: IncomingMessage): URL {
  const own = `http://${host}`;
  // A script or an image tag sends no origin. A link to the console is harmless.
  const embedded = (site === "cross-site" || site === "same-site") && !(use === "document" && url === "/");
  if (/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (origin ?? own) === own && !embedded) return new URL(url, own);
  throw new AlluviumError(
    "FORBIDDEN",
    "This server answers only at 127.0.0.1 or localhost, and no other site's pages.",
  );
}

async function bodyOf(request: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  // The rest of a long body is read and dropped, so that its sender gets the handler's refusal and not a reset.
  for await (const chunk of request) {
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
    size += chunk.length;
  }
  return Buffer.concat(chunks);
}

function send(response: ServerResponse, { statusCode, headers, body }: ApiResponse): void {
  response.writeHead(statusCode, headers).end(body);
}

async function download(open: OpenExport, url: URL, response: ServerResponse): Promise<void> {
  const bytes = await open(percentDecode(url.pathname.slice(1)));
  if (!bytes) throw new AlluviumError("NOT_FOUND", "There is no such export. It may have expired.");
  await pipeline(
    bytes,
    response.writeHead(200, { "content-type": "application/octet-stream", "x-content-type-options": "nosniff" }),
  );
}
