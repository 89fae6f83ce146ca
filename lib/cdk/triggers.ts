import { createHash } from "node:crypto";
import { Duration, Resource, Stack } from "aws-cdk-lib";
import { Rule } from "aws-cdk-lib/aws-events";
import { type AddToResourcePolicyResult, PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { Bucket, BucketNotificationDestinationType, EventType, type IBucket } from "aws-cdk-lib/aws-s3";
import { Schedule, ScheduleExpression, ScheduleTargetInput } from "aws-cdk-lib/aws-scheduler";
import { LambdaInvoke } from "aws-cdk-lib/aws-scheduler-targets";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { AlluviumError } from "../errors.ts";
import { timersOf } from "../service/maintenance/schedules.ts";
import { allSettings, type Settings } from "../service/settings/index.ts";
import type { Functions } from "./functions.ts";
import type { LakehouseProps } from "./props.ts";
import type { Queues } from "./queues.ts";
import { allowServiceToUseKey } from "./service-keys.ts";

export function connectLanding(
  scope: Construct,
  landing: IBucket,
  queue: IQueue,
  by: LakehouseProps["landingEvents"],
  settings: Settings,
): void {
  const withDeletions = allSettings(settings).some(({ onDelete }) => onDelete === "unload");
  if (![undefined, "notification", "eventbridge"].includes(by))
    throw new AlluviumError("INVALID_ARGUMENT", `landingEvents is ${by}. Choose "notification" or "eventbridge".`);
  // A notification is made in its bucket's stack, which would then depend on the stack that depends on it.
  const isOfOtherStack = Resource.isOwnedResource(landing) && Stack.of(landing) !== Stack.of(scope);
  const { bucketArn, bucketName } = landing;
  const bucket = isOfOtherStack
    ? Bucket.fromBucketAttributes(scope, "LandingBucket", { bucketArn, bucketName })
    : landing;
  if (by !== "eventbridge") {
    notifyQueue(bucket, queue, [EventType.OBJECT_CREATED, ...(withDeletions ? [EventType.OBJECT_REMOVED] : [])]);
    return;
  }
  // The stack that owns the bucket may manage its notifications, and would then undo a change made from another.
  landing.enableEventBridgeNotification();
  const rule = new Rule(scope, "LandedFiles", {
    description: "Alluvium: files that land",
    eventPattern: {
      source: ["aws.s3"],
      detailType: ["Object Created", ...(withDeletions ? ["Object Deleted"] : [])],
      detail: { bucket: { name: [bucketName] } },
    },
    // CDK's SqsQueue target lets any account's rules send to an encrypted queue.
    targets: [{ bind: () => ({ arn: queue.queueArn, targetResource: queue }) }],
  });
  allowSending(queue, "events.amazonaws.com", rule.env.account, { ArnEquals: { "aws:SourceArn": rule.ruleArn } });
}

function allowSending(
  queue: IQueue,
  service: string,
  account: string,
  conditions: Record<string, unknown>,
): AddToResourcePolicyResult {
  allowServiceToUseKey(queue.encryptionMasterKey, service, ["kms:GenerateDataKey", "kms:Decrypt"], account);
  const principals = [new ServicePrincipal(service)];
  return queue.addToResourcePolicy(
    new PolicyStatement({ principals, actions: ["sqs:SendMessage"], resources: [queue.queueArn], conditions }),
  );
}

/** CDK's SqsDestination names the bucket in the key's policy, which is a cycle when that key encrypts the bucket. */
function notifyQueue(bucket: IBucket, queue: IQueue, events: readonly EventType[]): void {
  const { account } = bucket.env;
  const { policyDependable } = allowSending(queue, "s3.amazonaws.com", account, {
    ArnLike: { "aws:SourceArn": bucket.bucketArn },
    // A bucket's ARN names no account, and another could take the name of a deleted bucket.
    StringEquals: { "aws:SourceAccount": account },
  });
  for (const event of events)
    bucket.addEventNotification(event, {
      // S3 sends a test message when the notification is made, so the queue's policy must come first.
      bind: () => ({
        type: BucketNotificationDestinationType.QUEUE,
        arn: queue.queueArn,
        dependencies: policyDependable && [policyDependable],
      }),
    });
}

export function connectQueues({ byName }: Functions, queues: Queues, maxConcurrency: number): void {
  const least = { reportBatchItemFailures: true, maxConcurrency: 2 };
  // A larger batch needs a window, and with one Lambda may hold a quiet queue's message for 20 seconds.
  byName.register.addEventSource(
    new SqsEventSource(queues.landed, { ...least, batchSize: 10, maxBatchingWindow: Duration.seconds(0) }),
  );
  // One message at a time, so that a table whose work kills the function takes no other with it.
  byName.ingest.addEventSource(new SqsEventSource(queues.wake, { ...least, batchSize: 1, maxConcurrency }));
  byName.smallIngest.addEventSource(new SqsEventSource(queues.smallWake, { ...least, batchSize: 1, maxConcurrency }));
  byName.maintain.addEventSource(new SqsEventSource(queues.maintenance, { ...least, batchSize: 1 }));
  for (const queue of [queues.jobs, queues.reads])
    byName.job.addEventSource(new SqsEventSource(queue, { ...least, batchSize: 1 }));
}

export class Schedules extends Construct {
  constructor(scope: Construct, id: string, { byName }: Functions, settings: Settings) {
    super(scope, id);
    for (const { schedule, handler, input } of timersOf(settings)) {
      const suffix =
        input.task === "maintain" ? `-${createHash("sha256").update(schedule).digest("hex").slice(0, 8)}` : "";
      new Schedule(this, input.task + suffix, {
        description: `Alluvium: ${input.task}`,
        schedule: ScheduleExpression.expression(schedule),
        // The default of 185 retries would pile up behind an outage, though the next run does the same work.
        target: new LambdaInvoke(byName[handler], { input: ScheduleTargetInput.fromObject(input), retryAttempts: 2 }),
      });
    }
  }
}
