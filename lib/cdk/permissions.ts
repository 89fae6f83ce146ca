import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { Grant, type IGrantable } from "aws-cdk-lib/aws-iam";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import { BATCHES_FOLDER, DELETED_WORK_FOLDERS, REDACTED_FOLDER } from "../service/copies.ts";
import type { HandlerName } from "../service/handlers.ts";
import { ERASES_FOLDER, EXPORTS_FOLDER, TASKS_FOLDER } from "../service/jobs/job.ts";
import { removablePatterns } from "../service/landing/removable-keys.ts";
import { INBOX_LAYOUT } from "../service/records/layout.ts";
import type { Settings } from "../service/settings/index.ts";
import type { Queues } from "./queues.ts";
import type { Storage } from "./storage.ts";

const REGISTER = ["PutItem", "BatchGetItem", "BatchWriteItem"];
const WRITE = ["PutObject", "AbortMultipartUpload"];

function allow(grantee: IGrantable, service: string, actions: readonly string[], ...resourceArns: string[]): void {
  Grant.addToPrincipal({ grantee, actions: actions.map((action) => `${service}:${action}`), resourceArns });
}

function allowObjects(grantee: IGrantable, bucket: IBucket, pattern: string, actions: readonly string[]): void {
  allow(grantee, "s3", actions, bucket.arnForObjects(pattern));
  // Without this, S3 answers a read of a missing key with 403 instead of 404.
  allow(grantee, "s3", ["ListBucket"], bucket.bucketArn);
  bucket.encryptionKey?.grant(
    grantee,
    "kms:Decrypt",
    ...(actions.includes("PutObject") ? ["kms:GenerateDataKey"] : []),
  );
}

function allowItems(grantee: IGrantable, table: ITable, actions: readonly string[]): void {
  allow(grantee, "dynamodb", ["GetItem", "Query", ...actions], table.tableArn);
  table.encryptionKey?.grantDecrypt(grantee);
}

function allowCommits(grantee: IGrantable, { lakeBucket, lakePrefix, lockTable }: Storage): void {
  allowObjects(grantee, lakeBucket, `${lakePrefix}*`, ["GetObject", "DeleteObject", ...WRITE]);
  allowItems(grantee, lockTable, ["PutItem"]);
}

/** No other function can delete a version of an object. */
function grantErasing(job: IGrantable, storage: Storage, settings: Settings): void {
  const { landingBucket, lakeBucket, lakePrefix, workBucket } = storage;
  allow(job, "s3", ["ListBucketVersions"], lakeBucket.bucketArn);
  allow(job, "s3", ["DeleteObjectVersion"], lakeBucket.arnForObjects(`${lakePrefix}*`));
  allowObjects(job, workBucket, `${REDACTED_FOLDER}*`, ["GetObject", "DeleteObject", ...WRITE]);
  allow(job, "s3", ["DeleteObject"], ...DELETED_WORK_FOLDERS.map((folder) => workBucket.arnForObjects(`${folder}*`)));
  allow(job, "s3", ["DeleteObject"], workBucket.arnForObjects(`${BATCHES_FOLDER}*.rewrite.*`));
  const landed = storage.canEraseLandedFiles ? removablePatterns(settings) : [];
  // DeleteObject is for the marker that keeps an older version from becoming current.
  if (landed.length > 0)
    allow(
      job,
      "s3",
      ["DeleteObject", "DeleteObjectVersion"],
      ...landed.map((each) => landingBucket.arnForObjects(each)),
    );
}

/** Gives each function the calls that it makes and no others. Its trigger grants the receiving of messages. */
export function grantFunctions(
  functions: Record<HandlerName, IGrantable>,
  storage: Storage,
  queues: Queues,
  settings: Settings,
): void {
  const { register, ingest, maintain, api, job } = functions;
  const { landingBucket, lakeBucket, lakePrefix, workBucket, inboxTable, lockTable } = storage;

  const reports = `${inboxTable.tableArn}/index/${INBOX_LAYOUT.index.name}`;

  for (const waker of [register, ingest, api, job])
    for (const queue of [queues.wake, queues.smallWake]) queue.grantSendMessages(waker);

  allow(register, "s3", ["ListBucketVersions"], landingBucket.bucketArn);
  allowItems(register, inboxTable, REGISTER);

  // To learn which of two versions of a key is the newer.
  allow(ingest, "s3", ["ListBucketVersions"], landingBucket.bucketArn);
  allowObjects(ingest, landingBucket, "*", ["GetObject", "GetObjectVersion"]);
  allowObjects(ingest, workBucket, `${BATCHES_FOLDER}*`, ["GetObject", "PutObject"]);
  allowObjects(ingest, workBucket, `${REDACTED_FOLDER}*`, ["GetObject"]);
  allowItems(ingest, inboxTable, ["PutItem", "BatchGetItem", "BatchWriteItem"]);
  // A rebuild lists the table's files.
  allow(ingest, "dynamodb", ["Query"], reports);
  allowCommits(ingest, storage);
  // A drop clears the table's claims.
  allowItems(ingest, lockTable, ["DeleteItem"]);
  queues.jobs.grantSendMessages(ingest);

  allowObjects(maintain, workBucket, `${BATCHES_FOLDER}*`, ["DeleteObject"]);
  // To move the redacted copies that are still under a table.
  allowObjects(maintain, workBucket, `${REDACTED_FOLDER}*`, ["GetObject", ...WRITE]);
  allowItems(maintain, inboxTable, ["PutItem"]);
  allowCommits(maintain, storage);
  queues.maintenance.grantSendMessages(maintain);
  queues.jobs.grantSendMessages(maintain);

  // To find the files that no table takes.
  allow(api, "s3", ["ListBucketVersions"], landingBucket.bucketArn);
  allowObjects(api, landingBucket, "*/posted/*", ["GetObject", "PutObject"]);
  allowObjects(api, lakeBucket, `${lakePrefix}*`, ["GetObject"]);
  allowObjects(api, workBucket, `${EXPORTS_FOLDER}*`, ["GetObject"]);
  allowItems(api, inboxTable, REGISTER);
  allow(api, "dynamodb", ["Query"], reports);
  allowObjects(api, workBucket, `${ERASES_FOLDER}*`, ["PutObject"]);
  // Resuming a table that was deleted clears the claims that it left.
  allowItems(api, lockTable, ["DeleteItem"]);
  queues.jobs.grantSendMessages(api);
  queues.reads.grantSendMessages(api);

  allow(job, "s3", ["ListBucketVersions"], landingBucket.bucketArn);
  allowObjects(job, workBucket, `${EXPORTS_FOLDER}*`, WRITE);
  allowObjects(job, workBucket, `${TASKS_FOLDER}*`, ["GetObject", ...WRITE]);
  allowObjects(job, landingBucket, "*", ["GetObject", "GetObjectVersion"]);
  allowObjects(job, workBucket, `${BATCHES_FOLDER}*`, ["GetObject", "PutObject"]);
  allowItems(job, inboxTable, REGISTER);
  allowCommits(job, storage);
  grantErasing(job, storage, settings);
  allow(job, "dynamodb", ["Query"], reports);
}
