import { execFileSync, fork } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { PutObjectCommand } from "@aws-sdk/client-s3";
import { INBOX_TABLE, LOCK_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { httpEvent, objectCreated, queueEvent } from "../../lib/local/events.ts";
import { listen, stopListening } from "../../lib/local/loopback.ts";
import { allows, permissionsFor } from "./iam.ts";
import { startMinio } from "./peers/minio.ts";

/** What each resource of the template is called here, by its construct's path. */
const NAMES = {
  "Storage/Landing": "landing",
  "Storage/Lake": "lake",
  "Storage/Work": "work",
  "Storage/Inbox": INBOX_TABLE,
  "Storage/Lock": LOCK_TABLE,
};
const CONSUMERS = { "Queues/Wake": "ingest", "Queues/Maintenance": "maintain", "Queues/Jobs": "job" };

/**
 * Synthesizes the app outside the checkout, and runs each function's bundle in a process of its own with the
 * template's environment, against MinIO, dynalite and a queue that keeps what it is sent.
 */
export async function deploy(tables) {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-stack-"));
  const config = join(folder, "alluvium.yaml");
  writeFileSync(config, JSON.stringify({ tables }));
  const context = {
    ...JSON.parse(readFileSync("cdk.json", "utf8")).context,
    config,
    "aws:cdk:enable-path-metadata": true,
  };
  execFileSync(process.execPath, ["--import", "tsx", "bin/app.ts"], {
    env: { ...process.env, CDK_OUTDIR: folder, CDK_CONTEXT_JSON: JSON.stringify(context) },
    stdio: "pipe",
  });
  const { Resources } = JSON.parse(readFileSync(join(folder, "Alluvium.template.json"), "utf8"));

  const [minio, dynamodb] = await Promise.all([startMinio(), startDynamoDb()]);
  for (const name of ["landing", "lake", "work"]) await minio.createBucket(name, { versioned: name !== "work" });
  const queued = [];
  const sqs = createServer(async (request, response) => {
    const message = await json(request);
    queued.push(message);
    response.end(JSON.stringify({ MD5OfMessageBody: createHash("md5").update(message.MessageBody).digest("hex") }));
  });
  const sqsUrl = await listen(sqs, 0);

  const resolved = (value) => {
    if (value["Fn::Join"]) return value["Fn::Join"][1].map(resolved).join("");
    const id = value.Ref ?? value["Fn::GetAtt"]?.[0];
    if (!id) return value;
    const path = Resources[id].Metadata["aws:cdk:path"].split("/").slice(2, 4).join("/");
    return NAMES[path] ?? `${sqsUrl}/${CONSUMERS[path]}`;
  };
  const statementsOf = (role) =>
    Object.values(Resources)
      .filter(
        ({ Type, Properties }) => Type === "AWS::IAM::Policy" && Properties.Roles[0].Ref === role["Fn::GetAtt"][0],
      )
      .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
      .map(({ Action, Resource }) => ({ actions: [Action].flat(), resources: [Resource].flat().map(resolved) }));
  const calls = [];
  const output = [];
  const processes = new Map();
  for (const { Type, Properties } of Object.values(Resources)) {
    if (Type !== "AWS::Lambda::Function" || !Properties.Runtime.startsWith("nodejs")) continue;
    const [name] = Properties.Handler.split(".");
    const child = fork(resolve("test/interop/peers/lambda.mjs"), [Properties.Handler, Properties.Timeout], {
      cwd: join(folder, `asset.${Properties.Code.S3Key.replace(".zip", "")}`),
      execArgv: [],
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      env: {
        ...Object.fromEntries(
          Object.entries(Properties.Environment.Variables).map(([key, value]) => [key, resolved(value)]),
        ),
        ...minio.options,
        ALLUVIUM_SCRATCH_FOLDER: join(folder, "tmp", name),
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(Properties.MemorySize),
        AWS_ENDPOINT_URL_DYNAMODB: dynamodb.endpoint,
        AWS_ENDPOINT_URL_SQS: sqsUrl,
        AWS_EC2_METADATA_DISABLED: "true",
        AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
      },
    });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
    processes.set(name, { child, exited: once(child, "exit"), statements: statementsOf(Properties.Role) });
  }

  /** Invokes a function, and then those that consume what it queued. */
  const invoke = async (name, event) => {
    const { child, exited, statements } = processes.get(name);
    child.send(event);
    const [{ reply, error, requests }] = await Promise.race([
      once(child, "message"),
      exited.then(() => [{ error: `${name} exited` }]),
    ]);
    if (error || reply?.batchItemFailures?.length) throw new Error(error ?? Buffer.concat(output).toString());
    for (const call of requests.flatMap(permissionsFor))
      calls.push({ name, ...call, allowed: allows(statements, call) });
    for (const { QueueUrl, MessageBody } of queued.splice(0))
      await invoke(QueueUrl.split("/").at(-1), queueEvent([JSON.parse(MessageBody)]));
    return reply;
  };

  return {
    minio,
    invoke,
    /** Each permission that a function has used, and whether its synthesized policy grants it. */
    calls,
    /** The JSON lines that the functions have logged. */
    logs: () =>
      Buffer.concat(output)
        .toString()
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    /** Puts an object in the landing bucket, and returns the notification that S3 would queue. */
    async put(key, body) {
      const { VersionId, ETag } = await minio.clients.retrying.send(
        new PutObjectCommand({ Bucket: "landing", Key: key, Body: body }),
      );
      return objectCreated({
        key,
        versionId: VersionId,
        etag: ETag.replaceAll('"', ""),
        size: Buffer.byteLength(body),
        landedAt: Date.now(),
      });
    },
    notify: (...notifications) => invoke("register", queueEvent(notifications)),
    async call(request, body = "", headers = {}) {
      const [method, path] = request.split(" ");
      const bytes = Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
      return JSON.parse(
        (await invoke("api", httpEvent({ method, url: new URL(path, "http://127.0.0.1"), headers, body: bytes }))).body,
      );
    },
    async destroy() {
      for (const { child } of processes.values()) child.kill("SIGKILL");
      await Promise.all([
        ...[...processes.values()].map(({ exited }) => exited),
        minio.stop(),
        dynamodb.close(),
        stopListening(sqs),
      ]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
