import { Duration } from "aws-cdk-lib";
import {
  Alarm,
  ComparisonOperator,
  type IMetric,
  MathExpression,
  type Metric,
  TreatMissingData,
} from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { type ITopic, Topic } from "aws-cdk-lib/aws-sns";
import type { IStateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { Construct } from "constructs";
import type { MetricName } from "../service/environment.ts";
import type { Queues } from "./queues.ts";

export interface AlarmsProps {
  readonly topic?: ITopic;
  readonly queues: Queues;
  readonly stateMachine: IStateMachine;
  readonly metric: (name: MetricName) => Metric;
}

export class Alarms extends Construct {
  readonly topic: ITopic;

  constructor(scope: Construct, id: string, { topic, queues, stateMachine, metric }: AlarmsProps) {
    super(scope, id);
    this.topic = topic ?? this.#createTopic();
    const alarm = (name: string, watched: IMetric, threshold: number, periods: number, description: string): void =>
      new Alarm(this, name, {
        alarmDescription: description,
        metric: watched,
        threshold,
        evaluationPeriods: periods,
        comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
        treatMissingData: TreatMissingData.NOT_BREACHING,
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
      "A large compaction or export failed. The execution's input has its id, and GET /jobs/{id} says why.",
    );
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

  #createTopic(): Topic {
    const topic = new Topic(this, "Topic", { enforceSSL: true });
    // Enforcing TLS replaces the topic's default policy, which is what lets alarms publish.
    topic.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal("cloudwatch.amazonaws.com")],
        actions: ["sns:Publish"],
        resources: [topic.topicArn],
        conditions: { StringEquals: { "aws:SourceAccount": topic.stack.account } },
      }),
    );
    return topic;
  }
}
