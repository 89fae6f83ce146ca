// Files of AWS's products, written from their documentation. `at` numbers a record, so that many can be made.
import { gzipSync } from "node:zlib";

const START = Date.UTC(2026, 4, 9, 23, 30);
const timeOf = (at: number) => new Date(START + at * 1000).toISOString();
const addressOf = (at: number) => `198.51.100.${at % 250}`;

export const many = <Each>(count: number, record: (at: number) => Each) =>
  Array.from({ length: count }, (_, at) => record(at));
export const lines = (records: readonly unknown[]) => records.map((each) => `${each}\n`).join("");

export function albLine(at = 0, changes = {}) {
  const time = timeOf(at).replace("Z", "250Z");
  return Object.values({
    type: "h2",
    time,
    elb: "app/store/0f1e2d3c4b5a6978",
    client: `${addressOf(at)}:${40000 + (at % 20000)}`,
    target: "10.0.3.7:8080",
    timings: `0.001 0.${String(at % 1000).padStart(3, "0")} 0.000`,
    statuses: at % 50 === 49 ? "404 404" : "200 200",
    sizes: `${120 + (at % 700)} ${2048 + at}`,
    request: `"GET https://store.example.org:443/items/${at}?lang=en HTTP/2.0"`,
    agent: '"Mozilla/5.0 (Macintosh; Intel Mac OS X 14_4) Safari/605.1.15"',
    tls: "TLS_AES_128_GCM_SHA256 TLSv1.3",
    group: "arn:aws:elasticloadbalancing:eu-west-1:012345678901:targetgroup/web/1a2b3c4d5e6f7a8b",
    trace: `"Root=1-69ffc378-${at.toString(16).padStart(24, "0")}"`,
    later: `"store.example.org" "session-reused" 3 ${time} "waf,forward" "-" "-" "10.0.3.7:8080" "200" "-" "-"`,
    latest: `TID_${at.toString(16)} "-" "-" "-"`,
    ...changes,
  })
    .filter(Boolean)
    .join(" ");
}

export function s3AccessLine(at = 0, changes = {}) {
  const time = new Date(START + at * 1000).toUTCString().replace(/^\w+, (\d+) (\w+) (\d+) (\S+).*/, "$1/$2/$3:$4");
  return Object.values({
    start: `${"5d".repeat(32)} photos [${time} +0000] ${addressOf(at)} arn:aws:iam::012345678901:user/ana R${at}`,
    operation: `REST.GET.OBJECT cats/a%2520${at}.jpg`,
    uri: `"GET /cats/a%20${at}.jpg HTTP/1.1"`,
    response: "200 - 5120 5120 31 30",
    referer: '"-"',
    agent: '"aws-cli/2.17.0 md/awscrt#0.20.11"',
    version: "-",
    later: "aG9zdA+/= SigV4 TLS_AES_128_GCM_SHA256 AuthHeader photos.s3.eu-west-1.amazonaws.com TLSv1.3 - -",
    ...changes,
  })
    .filter(Boolean)
    .join(" ");
}

export const cloudfrontFields = (at = 0, changes = {}) => ({
  date: timeOf(at).slice(0, 10),
  time: timeOf(at).slice(11, 19),
  "x-edge-location": "DUB56-P1",
  "sc-bytes": String(900 + at),
  "c-ip": addressOf(at),
  "cs-uri-stem": `/img/a%2520${at}.png`,
  "sc-status": "200",
  "cs(Referer)": "-",
  "cs(User-Agent)": "Mozilla/5.0%20(X11)",
  "time-taken": "0.012",
  ...changes,
});

export const cloudfrontLog = (records: readonly object[]) =>
  lines([
    "#Version: 1.0",
    `#Fields: ${Object.keys(records[0] ?? {}).join(" ")}`,
    ...records.map((each) => Object.values(each).join("\t")),
  ]);

export const FLOW_HEADER =
  "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action log-status";

export const flowLine = (at = 0) =>
  `2 012345678901 eni-7c ${addressOf(at)} 10.0.3.7 ${1024 + (at % 60000)} 443 6 9 ${700 + at} ${START / 1000 + at} ${START / 1000 + at + 60} ACCEPT OK`;

export const trailEvent = (at = 0, changes = {}) => ({
  eventVersion: "1.10",
  userIdentity: { type: "IAMUser", accountId: "012345678901" },
  eventTime: timeOf(at).replace(".000", ""),
  eventSource: "sqs.amazonaws.com",
  eventName: "CreateQueue",
  requestParameters: { queueName: `jobs-${at}` },
  responseElements: null,
  eventID: `event-${at}`,
  readOnly: false,
  recipientAccountId: "012345678901",
  ...changes,
});

export const trailLog = (events: readonly object[]) => JSON.stringify({ Records: events });

export const logEvent = (at = 0) => ({
  id: `39${String(at).padStart(54, "0")}`,
  timestamp: START + at * 1000 + 7,
  message: `request ${at}\n`,
});

export const subscriptionMessage = (logEvents: readonly object[], changes = {}) => ({
  messageType: "DATA_MESSAGE",
  owner: "012345678901",
  logGroup: "/app/web",
  logStream: "2026-05-09",
  subscriptionFilters: ["all"],
  logEvents,
  ...changes,
});

/** Firehose joins the messages as it got them, each with its own gzip. */
export const firehoseObject = (messages: readonly object[]) =>
  Buffer.concat(messages.map((each) => gzipSync(JSON.stringify(each))));

export const dynamoItem = (at = 0) => ({
  id: { S: `user-${at}` },
  visits: { N: String(at) },
  address: { M: { city: { S: "Cork" } } },
});

export const fullExport = (items: readonly object[]) => lines(items.map((Item) => JSON.stringify({ Item })));

/** Each change is its time, its key, and its new image unless it is a delete. */
export const incrementalExport = (changes: readonly [number, object, object?][]) =>
  lines(
    changes.map(([micros, Keys, image]) =>
      JSON.stringify({
        Metadata: { WriteTimestampMicros: { N: String(micros) } },
        Keys,
        ...(image ? { NewImage: { ...Keys, ...image } } : { OldImage: Keys }),
      }),
    ),
  );
