import { createHash, randomUUID } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import type { APIGatewayProxyEventV2, SQSEvent } from "aws-lambda";
import { routeList } from "../service/api/routes.ts";
import type { LandedObject } from "../service/landing/landing-bucket.ts";

// The events that AWS would send, so that the handlers run here as they do there.

export function objectCreated({ key, size, etag, versionId, landedAt }: LandedObject): object {
  return notification("ObjectCreated:Put", landedAt, key, { size, eTag: etag, versionId });
}

export function objectRemoved(key: string): object {
  return notification("ObjectRemoved:DeleteMarkerCreated", Date.now(), key, {});
}

function notification(eventName: string, time: number, key: string, details: object): object {
  const encodedKey = key.split("/").map(encodeURIComponent).join("/").replaceAll("%20", "+");
  return {
    Records: [
      {
        eventVersion: "2.1",
        eventSource: "aws:s3",
        eventTime: new Date(time).toISOString(),
        eventName,
        s3: { bucket: { name: "landing" }, object: { key: encodedKey, ...details } },
      },
    ],
  };
}

export function queueEvent(messages: readonly object[]): SQSEvent {
  const now = String(Date.now());
  return {
    Records: messages.map((message) => {
      const body = JSON.stringify(message);
      return {
        messageId: randomUUID(),
        receiptHandle: randomUUID(),
        body,
        attributes: {
          ApproximateReceiveCount: "1",
          SentTimestamp: now,
          SenderId: "local",
          ApproximateFirstReceiveTimestamp: now,
        },
        messageAttributes: {},
        md5OfBody: createHash("md5").update(body).digest("hex"),
        eventSource: "aws:sqs",
        eventSourceARN: "arn:aws:sqs:local:000000000000:local",
        awsRegion: "local",
      };
    }),
  };
}

export interface HttpRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
}

export function httpEvent({ method, url, headers, body }: HttpRequest): APIGatewayProxyEventV2 {
  const [routeKey, pathParameters] = matchRoute(method, url.pathname);
  const now = new Date();
  const isText = /^\s*(text\/|application\/json\s*(;|$))/i.test(headers["content-type"] ?? "");
  return {
    version: "2.0",
    routeKey,
    rawPath: url.pathname,
    rawQueryString: url.search.slice(1),
    headers,
    queryStringParameters: Object.fromEntries(url.searchParams),
    pathParameters,
    body: body.toString(isText ? "utf8" : "base64"),
    isBase64Encoded: !isText,
    requestContext: {
      accountId: "000000000000",
      apiId: "local",
      domainName: url.host,
      domainPrefix: "local",
      http: {
        method,
        path: url.pathname,
        protocol: "HTTP/1.1",
        sourceIp: "127.0.0.1",
        userAgent: headers["user-agent"] ?? "",
      },
      requestId: randomUUID(),
      routeKey,
      stage: "$default",
      time: now.toUTCString(),
      timeEpoch: now.getTime(),
    },
  };
}

function matchRoute(method: string, path: string): [routeKey: string, parameters: Record<string, string>] {
  for (const { key } of routeList) {
    const pattern = key.replaceAll(".", "\\.").replace(/\{(\w+)\}/g, "(?<$1>[^/]+)");
    const match = new RegExp(`^${pattern}$`).exec(`${method} ${path}`);
    if (!match) continue;
    return [
      key,
      Object.fromEntries(Object.entries(match.groups ?? {}).map(([name, value]) => [name, percentDecode(value)])),
    ];
  }
  return ["$default", {}];
}
