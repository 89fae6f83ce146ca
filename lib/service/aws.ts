import { join } from "node:path";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { SendMessageCommand, type SendMessageCommandInput, SQSClient } from "@aws-sdk/client-sqs";
import { FileCache } from "../delta/data/file-cache.ts";
import { AlluviumError, messageOf } from "../errors.ts";
import { awsClientConfig } from "../storage/aws-config.ts";
import { connectS3, S3Store } from "../storage/s3.ts";
import type { Environment } from "./environment.ts";
import { singleWakeUps } from "./inbox/wake-ups.ts";
import { usualSizeOf } from "./ingest/function-size.ts";
import { isReadJob } from "./jobs/job.ts";
import { stepFunctionsWorkflow } from "./jobs/step-functions.ts";
import { Lake } from "./lake.ts";
import { removablePatterns } from "./landing/removable-keys.ts";
import { S3Landing } from "./landing/s3-landing.ts";
import { eventBridgeBus } from "./publish/eventbridge.ts";
import { glueCatalog } from "./publish/glue.ts";
import { RecordTable } from "./records/record-table.ts";
import type { Resources } from "./scratch.ts";
import type { IngestSize, Queues, Service } from "./service.ts";
import { loadDeployedSettings, type Settings } from "./settings/index.ts";

const MEBIBYTE = 2 ** 20;
const MEGABYTES_PER_CPU = 1769;

/** The service on AWS. `variables` holds the SDK's own, such as its endpoints. */
export function awsService(
  environment: Environment,
  variables: NodeJS.ProcessEnv,
  observe: Service["observe"],
): Service {
  const s3 = connectS3({}, variables);
  const dynamodb = new DynamoDBClient(awsClientConfig({}, "dynamodb", variables));
  const lock = {
    client: dynamodb,
    tableName: environment.ALLUVIUM_LOCK_TABLE,
    scheme: environment.ALLUVIUM_LOCK_SCHEME,
  };
  const records = new RecordTable(dynamodb, environment.ALLUVIUM_INBOX_TABLE);
  const { ALLUVIUM_GLUE_DATABASE: database, POWERTOOLS_SERVICE_NAME: lakehouse } = environment;
  const settings = loadDeployedSettings(environment.ALLUVIUM_SETTINGS_FILE);
  const removable = environment.ALLUVIUM_ERASES_LANDED ? removablePatterns(settings) : [];
  const resources = resourcesOf(environment);
  return {
    settings,
    landing: new S3Landing(s3, environment.ALLUVIUM_LANDING_BUCKET, removable),
    lake: new Lake(
      new S3Store(s3, environment.ALLUVIUM_LAKE),
      lock,
      (table, code) => observe({ kind: "conflict", table, code }),
      resources.cache,
    ),
    work: new S3Store(s3, `s3://${environment.ALLUVIUM_WORK_BUCKET}`),
    records,
    queues: sqsQueues(new SQSClient(awsClientConfig({}, "sqs", variables)), environment, records, settings),
    ingestSize: environment.ALLUVIUM_INGEST_SIZE,
    resources,
    catalog: database === undefined ? undefined : glueCatalog(awsClientConfig({}, "glue", variables), database),
    bus: eventBridgeBus(awsClientConfig({}, "eventbridge", variables), environment.ALLUVIUM_EVENT_BUS, lakehouse),
    workflow: stepFunctionsWorkflow(awsClientConfig({}, "sfn", variables), environment.ALLUVIUM_STATE_MACHINE),
    taskBytes: environment.ALLUVIUM_TASK_BYTES,
    now: Date.now,
    observe,
  };
}

function sqsQueues(client: SQSClient, environment: Environment, records: RecordTable, settings: Settings): Queues {
  const send = async (QueueUrl: string, body: object, fifo?: Partial<SendMessageCommandInput>): Promise<void> => {
    await client
      .send(new SendMessageCommand({ ...fifo, QueueUrl, MessageBody: JSON.stringify(body) }))
      .catch((cause) => {
        const message = `Could not send to the queue ${QueueUrl}: ${messageOf(cause)}`;
        throw new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
      });
  };
  const inGroup = (queue: string, table: string, id: string): Promise<void> =>
    send(queue, { table }, { MessageGroupId: table, MessageDeduplicationId: id });
  const wakeUpsOf = (size: IngestSize): ReturnType<typeof singleWakeUps> => {
    const queue = size === "small" ? environment.ALLUVIUM_SMALL_WAKE_QUEUE : environment.ALLUVIUM_WAKE_QUEUE;
    return singleWakeUps(records, (table, id) => inGroup(queue, table, id), Date.now, size);
  };
  return {
    wake: (table, size = usualSizeOf(settings, table)) => wakeUpsOf(size).wake(table),
    woken: wakeUpsOf(environment.ALLUVIUM_INGEST_SIZE ?? "large").woken,
    // SQS drops a repeated id for five minutes, so the id names the second as well as the table.
    maintain: (table) =>
      inGroup(environment.ALLUVIUM_MAINTENANCE_QUEUE, table, `${table}:${Math.floor(Date.now() / 1000)}`),
    runJob: (id) => send(isReadJob(id) ? environment.ALLUVIUM_READ_QUEUE : environment.ALLUVIUM_JOB_QUEUE, { id }),
  };
}

function resourcesOf(environment: Environment): Resources {
  const megabytes = environment.AWS_LAMBDA_FUNCTION_MEMORY_SIZE;
  const { ALLUVIUM_SCRATCH_FOLDER: folder, ALLUVIUM_INGEST_SIZE: ingestSize } = environment;
  const disk = environment.ALLUVIUM_DISK_MEGABYTES * MEBIBYTE;
  return {
    // The other half is for Node, the file list, uploads and what the engine does not count.
    memoryLimit: (megabytes * MEBIBYTE) / 2,
    threads: Math.ceil(megabytes / MEGABYTES_PER_CPU),
    scratchFolder: join(folder, "scratch"),
    diskBudget: Math.floor(disk * 0.9),
    // Only the large function's loads read a table's rows.
    ...(ingestSize === "large" && { cache: new FileCache(join(folder, "cache"), disk * 0.05) }),
  };
}
