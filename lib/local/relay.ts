import { randomUUID } from "node:crypto";
import type { Server } from "node:http";
import { posix } from "node:path";
import type { Send } from "../service/api/client.ts";
import { JsonText, jsonResponse } from "../service/api/problem.ts";
import { EXPORTS_FOLDER } from "../service/jobs/job.ts";
import { createGateway } from "./gateway.ts";

const LINKS_KEPT = 10_000;

/** A gateway to a deployed API. It signs for the page, and fetches exports for it, so the page needs no credentials. */
export function createRelay(baseUrl: string, send: Send): Server {
  const links = new Map<string, string>();
  const relink = (name: string, value: unknown): unknown => {
    if (name !== "url" || typeof value !== "string") return value;
    const key = `${EXPORTS_FOLDER}${randomUUID()}/${posix.basename(new URL(value).pathname)}`;
    links.set(decodeURIComponent(key), value);
    if (links.size > LINKS_KEPT) links.delete(links.keys().next().value as string);
    return `http://127.0.0.1/${key}`;
  };
  return createGateway(
    async ({ rawPath, rawQueryString, requestContext, body, isBase64Encoded, headers }) => {
      const url = new URL(`${baseUrl.replace(/\/$/, "")}${rawPath}${rawQueryString && `?${rawQueryString}`}`);
      const passed = Object.entries(headers).filter(([name]) => /^(content-type|idempotency-key)$/.test(name)) as [
        string,
        string,
      ][];
      const bytes = body ? Buffer.from(body, isBase64Encoded ? "base64" : "utf8") : undefined;
      const reply = await send(url, { method: requestContext.http.method, headers: passed, body: bytes });
      const text = await reply.text();
      return jsonResponse(reply.status, rawPath.startsWith("/jobs/") ? JSON.parse(text, relink) : new JsonText(text));
    },
    async (key) => {
      const reply = links.has(key) ? await fetch(links.get(key) as string) : undefined;
      return reply?.ok ? (reply.body as unknown as AsyncIterable<Uint8Array>) : undefined;
    },
  );
}
