import { Duration } from "aws-cdk-lib";
import {
  Alarm,
  type AlarmProps,
  ComparisonOperator,
  type IMetric,
  MathExpression,
  type Metric,
  TreatMissingData,
} from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { type ITopic, Topic } from "aws-cdk-lib/aws-sns";
import type { IStateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { Construct } from "constructs";
import type { MetricName } from "../service/environment.ts";
import type { Queues } from "./queues.ts";

export interface AlarmsProps {
  readonly topic?: ITopic;
  /** For a new topic. */
  readonly key?: IKey;
  readonly queues: Queues;
  readonly hasDeliveries: boolean;
  readonly functions: Readonly<Record<string, IFunction>>;
  readonly stateMachine: IStateMachine;
  readonly metric: (name: MetricName) => Metric;
}

export class Alarms extends Construct {
  readonly topic: ITopic;

  constructor(
    scope: Construct,
    id: string,
    { topic, key, queues, functions, stateMachine, metric, hasDeliveries }: AlarmsProps,
  ) {
    super(scope, id);
    this.topic = topic ?? this.#createTopic(key);
    const alarm = (
      name: string,
      watched: IMetric,
      threshold: number,
      periods: number,
      description: string,
      more: Partial<AlarmProps> = {},
    ): void =>
      new Alarm(this, name, {
        alarmDescription: description,
        metric: watched,
        threshold,
        evaluationPeriods: periods,
        comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
        treatMissingData: TreatMissingData.NOT_BREACHING,
        ...more,
      }).addAlarmAction(new SnsAction(this.topic));

    alarm(
      "FilesRejected",
      metric("FilesRejected"),
      0,
      1,
      "A file was rejected. GET /tables/{table}/files?state=rejected says why.",
    );
    alarm(
      "Backlog",
      metric("BacklogAge"),
      Duration.minutes(30).toMilliseconds(),
      3,
      "A file has waited for 30 minutes. GET /tables shows each backlog and its problem.",
    );
    alarm(
      "Failures",
      metric("Failures").with({ period: Duration.hours(1) }),
      0,
      2,
      'Work has failed two hours running. Search the logs for "Work failed".',
    );
    alarm(
      "LargeJobFailed",
      new MathExpression({
        expression: "FILL(failed, 0) + FILL(late, 0)",
        usingMetrics: { failed: stateMachine.metricFailed(), late: stateMachine.metricTimedOut() },
      }),
      0,
      1,
      "A large job failed. The execution's input has its id, and GET /jobs/{id} says why.",
    );
    alarm(
      "Heartbeat",
      metric("Sweeps"),
      1,
      3,
      "No sweep has finished for 15 minutes, so the Backlog, Stale and Stopped alarms are blind. Check its schedule and the register function.",
      { comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD, treatMissingData: TreatMissingData.BREACHING },
    );
    alarm(
      "Stale",
      metric("TablesStale"),
      0,
      1,
      "A table has had no load within its freshness setting. GET /tables shows which.",
    );
    alarm(
      "Stopped",
      metric("TablesStopped"),
      0,
      2,
      "A table's refresh keeps failing, or its loading is halted or held. GET /tables shows which, and why.",
    );
    alarm(
      "ChecksFailed",
      metric("ChecksFailed"),
      0,
      1,
      "A check has rejected a file or stopped a refresh. GET /tables names the check.",
    );
    if (hasDeliveries)
      alarm(
        "DeliveryOverdue",
        metric("DeliveriesOverdue"),
        0,
        1,
        "Files have waited for a marker past their delivery's timeout. GET /tables shows their folders.",
      );
    for (const [name, handler] of Object.entries(functions)) {
      const label = name.replace(/^./, (first) => first.toUpperCase());
      alarm(
        `${label}Errors`,
        handler.metricErrors(),
        0,
        1,
        `The ${name} function failed, or ran out of memory or time. Read its logs.`,
      );
      alarm(
        `${label}Throttles`,
        handler.metricThrottles(),
        0,
        3,
        `Lambda has throttled the ${name} function for 15 minutes. Raise the account's concurrency quota.`,
      );
    }
    for (const [queue, minutes] of [
      [queues.landed, 15],
      [queues.wake, 45],
      [queues.smallWake, 45],
      [queues.jobs, 60],
      [queues.reads, 60],
      [queues.maintenance, 180],
    ] as const) {
      const description = `A message has waited for ${minutes} minutes. Check that its function runs, and keeps up.`;
      alarm(`${queue.node.id}Age`, queue.metricApproximateAgeOfOldestMessage(), minutes * 60, 1, description);
    }
    for (const queue of queues.deadLetters) {
      alarm(
        queue.node.id,
        queue.metricApproximateNumberOfMessagesVisible(),
        0,
        1,
        "Messages were given up on. Fix the cause in the logs, then redrive them.",
      );
    }
  }

  #createTopic(masterKey?: IKey): Topic {
    const topic = new Topic(this, "Topic", { enforceSSL: true, masterKey });
    const principals = [new ServicePrincipal("cloudwatch.amazonaws.com")];
    const conditions = { StringEquals: { "aws:SourceAccount": topic.stack.account } };
    masterKey?.addToResourcePolicy(
      new PolicyStatement({
        principals,
        actions: ["kms:Decrypt", "kms:GenerateDataKey*"],
        resources: ["*"],
        conditions,
      }),
    );
    // Enforcing TLS replaces the topic's default policy, which is what lets alarms publish.
    topic.addToResourcePolicy(
      new PolicyStatement({
        principals,
        actions: ["sns:Publish"],
        resources: [topic.topicArn],
        conditions,
      }),
    );
    return topic;
  }
}
