import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { GetObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import pLimit from "p-limit";
import { startDynamoDb } from "../../lib/local/dynamodb.ts";
import { httpEvent, objectCreated, queueEvent } from "../../lib/local/events.ts";
import { execute } from "../cdk/states.ts";
import { permissionsFor } from "./iam.ts";
import { createInMoto } from "./moto-resources.ts";
import { startMinio } from "./peers/minio.ts";
import { startMoto } from "./peers/moto.ts";
import { functionNameOf, propertiesOf, resolverOf, synthesize } from "./template.ts";

/**
 * Synthesizes the app outside the checkout, and runs each function's bundle under Node 24, in a process of its own
 * with the template's environment, against MinIO, dynalite and moto. `via` may put a proxy before each of those.
 */
export async function deploy(tables, context = {}, via = async (endpoint, _peer) => endpoint) {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-stack-"));
  const { file, resources: Resources } = synthesize(folder, tables, context);
  const [minio, dynamodb, moto] = await Promise.all([startMinio(), startDynamoDb(), startMoto()]);
  for (const name of ["landing", "lake", "work"]) await minio.createBucket(name, { versioned: name !== "work" });
  const endpoints = {
    s3: await via(minio.options.AWS_ENDPOINT_URL, "s3"),
    dynamodb: await via(dynamodb.endpoint, "dynamodb"),
    others: await via(moto.endpoint, "others"),
  };
  const resolved = resolverOf(Resources, moto.endpoint);
  const aws = await createInMoto(moto.endpoint, Resources, resolved);

  const statementsOf = (role) =>
    Object.values(Resources)
      .filter(
        ({ Type, Properties }) => Type === "AWS::IAM::Policy" && Properties.Roles[0].Ref === role["Fn::GetAtt"][0],
      )
      .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
      .map(({ Action, Resource }) => ({ actions: [Action].flat(), resources: [Resource].flat().map(resolved) }));
  const [calls, routes] = [[], new Set()];
  const policies = { machine: statementsOf(propertiesOf(Resources, "AWS::StepFunctions::StateMachine")[0].RoleArn) };
  const output = [];
  const processes = new Map();
  const functions = new Map(
    propertiesOf(Resources, "AWS::Lambda::Function")
      .filter(({ Runtime }) => Runtime.startsWith("nodejs"))
      .map((each) => [functionNameOf(each), each]),
  );
  const start = (name) => {
    const Properties = functions.get(name);
    const child = fork(resolve("test/interop/peers/lambda.mjs"), [Properties.Handler, Properties.Timeout], {
      cwd: join(folder, `asset.${Properties.Code.S3Key.replace(".zip", "")}`),
      execPath: resolve(".peers/node/bin/node"),
      execArgv: [],
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      env: {
        ...Object.fromEntries(
          Object.entries(Properties.Environment.Variables).map(([key, value]) => [key, resolved(value)]),
        ),
        ...minio.options,
        ALLUVIUM_SCRATCH_FOLDER: join(folder, "tmp", name),
        AWS_LAMBDA_FUNCTION_NAME: name,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(Properties.MemorySize),
        AWS_ENDPOINT_URL: endpoints.s3,
        AWS_ENDPOINT_URL_DYNAMODB: endpoints.dynamodb,
        ...Object.fromEntries(
          ["SQS", "GLUE", "SFN", "EVENTBRIDGE"].map((each) => [`AWS_ENDPOINT_URL_${each}`, endpoints.others]),
        ),
        AWS_REQUEST_CHECKSUM_CALCULATION: "WHEN_SUPPORTED",
        AWS_RESPONSE_CHECKSUM_VALIDATION: "WHEN_SUPPORTED",
        AWS_EC2_METADATA_DISABLED: "true",
        AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
      },
    });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
    processes.set(name, { child, exited: once(child, "exit"), inTurn: pLimit(1) });
    policies[name] = statementsOf(Properties.Role);
  };
  for (const name of functions.keys()) start(name);

  const invokeAlone = (name, event) =>
    processes.get(name).inTurn(async () => {
      const { child, exited } = processes.get(name);
      if (event.routeKey) routes.add(event.routeKey);
      child.send(event);
      const [{ reply, error, requests = [] }] = await Promise.race([
        once(child, "message"),
        exited.then(() => [{ error: { message: `${name} exited` } }]),
      ]);
      for (const call of requests.flatMap(permissionsFor)) calls.push({ name, ...call });
      if (error) throw Object.assign(new Error(), error);
      if (reply?.batchItemFailures?.length) throw new Error(Buffer.concat(output).toString());
      return reply;
    });

  const machine = {
    invoke(name, step) {
      calls.push({ name: "machine", action: "lambda:InvokeFunction", resource: name });
      return invokeAlone(name, step);
    },
    async read(Bucket, Key) {
      calls.push({ name: "machine", action: "s3:GetObject", resource: `${Bucket}/${Key}` });
      return (await minio.clients.retrying.send(new GetObjectCommand({ Bucket, Key }))).Body.transformToString();
    },
  };

  /** Invokes a function, and then delivers messages and runs executions until none is left. */
  const invoke = async (name, event) => {
    let before = calls.length;
    const reply = await invokeAlone(name, event);
    while (calls.slice(before).some(({ action }) => /SendMessage|StartExecution/.test(action))) {
      before = calls.length;
      for (const trigger of aws.triggers) {
        for (const body of await aws.receive(trigger.url)) await invokeAlone(trigger.name, queueEvent([body]));
      }
      for (const input of await aws.executions()) await execute(aws.definition, input, machine);
    }
    return reply;
  };

  return {
    minio,
    aws,
    templateFile: file,
    /** For the library. */
    storageOptions: { ...minio.options, AWS_ENDPOINT_URL_GLUE: moto.endpoint },
    invoke,
    invokeAlone,
    endpoints,
    megabytesOf: (name) => functions.get(name).MemorySize,
    /** Gives a function a new process and an empty disk, as a cold start does. */
    async restart(name) {
      const { child, exited } = processes.get(name);
      child.kill("SIGKILL");
      await exited;
      rmSync(join(folder, "tmp", name), { recursive: true, force: true });
      start(name);
    },
    /** Each permission that a function or the state machine has used. */
    calls,
    /** The API's routes that have been called. */
    routes,
    /** The synthesized statements of each. */
    policies,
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
        moto.stop(),
      ]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
