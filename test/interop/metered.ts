import { inSequence, throttle } from "../../bench/throttle.ts";
import { queueEvent } from "../../lib/local/events.ts";
import { deploy } from "./deployed.ts";

const SERVICES = { DynamoDB_20120810: "dynamodb", AmazonSQS: "sqs", AWSEvents: "events", AWSGlue: "glue" };

function kindOf({ method, url, target }) {
  if (!target)
    return url.includes("list-type") ? "listings" : ({ PUT: "s3Writes", POST: "s3Writes" }[method] ?? "s3Reads");
  const [service, operation] = target.split(".");
  return SERVICES[service] === "dynamodb" ? (/Get|Query/.test(operation) ? "itemReads" : "itemWrites") : "others";
}

/** The synthesized functions, with a slow link before every server, and a count of what passes. */
export async function deployMetered(tables, requestMs) {
  const links = [];
  const stack = await deploy(tables, {}, async (endpoint) => {
    links.push(await throttle(endpoint, requestMs));
    return links.at(-1).endpoint;
  });
  const bytes = () => links.reduce((sum, link) => sum + link.bytes(), 0);
  const take = () => links.flatMap((link) => link.takeRequests());

  const meter = async (work) => {
    take();
    const [bytesBefore, start] = [bytes(), performance.now()];
    await work();
    const [seconds, requests] = [(performance.now() - start) / 1000, take()];
    const kinds = { listings: 0, s3Writes: 0, s3Reads: 0, itemReads: 0, itemWrites: 0, others: 0 };
    for (const request of requests) kinds[kindOf(request)]++;
    return {
      seconds,
      requests: requests.length,
      inSequence: inSequence(requests),
      bytes: bytes() - bytesBefore,
      ...kinds,
    };
  };
  /** Invokes some functions in turn with one event. */
  const run = async (names, event) => {
    let gigabyteSeconds = 0;
    const measured = await meter(async () => {
      for (const name of names) {
        const start = performance.now();
        await stack.invokeAlone(name, event);
        gigabyteSeconds += (((performance.now() - start) / 1000) * stack.megabytesOf(name)) / 1024;
      }
    });
    return { ...measured, gigabyteSeconds };
  };
  return {
    ...stack,
    meter,
    run,
    /** Lands a file, and wakes its table in each of `functions`. Returns what registering and loading took. */
    async load(key, body, functions) {
      const register = await run(["register"], queueEvent([await stack.put(key, body)]));
      return { register, ingest: await run(functions, queueEvent([{ table: key.split("/")[0] }])) };
    },
    async destroy() {
      await stack.destroy();
      for (const link of links) link.stop();
    },
  };
}
