import { Names, Token } from "aws-cdk-lib";
import type { HttpApi } from "aws-cdk-lib/aws-apigatewayv2";
import { Metric, type MetricOptions } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { EventPattern } from "aws-cdk-lib/aws-events";
import type { Grant, IGrantable } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import type { IStateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { Construct } from "constructs";
import { AlluviumError } from "../errors.ts";
import { METRICS_NAMESPACE, type MetricName } from "../service/environment.ts";
import type { HandlerName } from "../service/handlers.ts";
import { EVENT_SOURCE, type Notice } from "../service/publish/outlets.ts";
import { parseSettings } from "../service/settings/index.ts";
import { isTableName, TABLE_NAME_RULE } from "../service/settings/table-name.ts";
import { Alarms } from "./alarms.ts";
import { Api } from "./api.ts";
import { createDashboard } from "./dashboard.ts";
import { Functions } from "./functions.ts";
import { Outlets } from "./outlets.ts";
import { grantFunctions } from "./permissions.ts";
import type { LakehouseProps } from "./props.ts";
import { Queues } from "./queues.ts";
import { Storage } from "./storage.ts";
import { connectLanding, connectQueues, Schedules } from "./triggers.ts";
import { Workflow, workflowIdentity } from "./workflow.ts";

/** Files put in a bucket become Delta tables, which are kept compact and served by an HTTP API. */
export class Lakehouse extends Construct {
  readonly landingBucket: IBucket;
  readonly lakeBucket: IBucket;
  /** Other writers to the same tables lock through this. */
  readonly lockTable: ITable;
  readonly api: HttpApi;
  readonly apiUrl: string;
  readonly alarmTopic: ITopic;
  readonly functions: Readonly<Record<HandlerName, IFunction>>;
  /** Runs large loads, merges, compactions and exports. */
  readonly stateMachine: IStateMachine;
  readonly glueDatabaseName: string | undefined;
  readonly #api: Api;
  readonly #lakePrefix: string;
  readonly #serviceName = Names.uniqueResourceName(this, { maxLength: 100, separator: "-" });

  constructor(scope: Construct, id: string, props: LakehouseProps = {}) {
    super(scope, id);
    const settings = parseSettings({ tables: props.tables }, this.node.path);
    checkProps(props);

    const storage = new Storage(this, "Storage", props);
    const queues = new Queues(this, "Queues", props.encryptionKey);
    const serviceName = this.#serviceName;
    const outlets = new Outlets(this, "Outlets", props);
    const stateMachineArn = workflowIdentity(this).arn;
    const functions = new Functions(this, "Functions", {
      ...props,
      settings,
      storage,
      queues,
      outlets,
      stateMachineArn,
      serviceName,
    });
    const { ingest, maintain, job } = functions.byName;
    for (const writer of [ingest, maintain, job]) outlets.grantPublish(writer);
    const { stateMachine } = new Workflow(this, "Workflow", { ...props, worker: job, workBucket: storage.workBucket });
    grantFunctions(functions.byName, storage, queues);
    connectLanding(storage.landingBucket, queues.landed);
    connectQueues(functions, queues, props.maxConcurrency ?? 3);
    new Schedules(this, "Schedules", functions, settings);
    this.#api = new Api(this, "Api", functions.byName.api, props.logRetention);
    const alarms = new Alarms(this, "Alarms", {
      topic: props.alarmTopic,
      queues,
      stateMachine,
      metric: (name) => this.metric(name),
    });
    createDashboard(this, "Dashboard", functions, (name) => this.metric(name));

    this.landingBucket = storage.landingBucket;
    this.lakeBucket = storage.lakeBucket;
    this.#lakePrefix = storage.lakePrefix;
    this.lockTable = storage.lockTable;
    this.api = this.#api.httpApi;
    this.apiUrl = this.#api.url;
    this.alarmTopic = alarms.topic;
    this.functions = functions.byName;
    this.stateMachine = stateMachine;
    this.glueDatabaseName = outlets.databaseName;
  }

  /** The URL of a table, for any Delta reader. */
  tableLocation(table: string): string {
    return this.lakeBucket.s3UrlForObject(this.#lakePrefix + patternOf(table));
  }

  /** Allows describing and exporting a table through the API. Without a name, every table. */
  grantRead(grantee: IGrantable, table?: string): Grant {
    return this.#api.grant(grantee, "read", patternOf(table));
  }

  /** Allows posting rows, retrying files and starting operations through the API. Without a name, on every table. */
  grantWrite(grantee: IGrantable, table?: string): Grant {
    return this.#api.grant(grantee, "write", patternOf(table));
  }

  /** Allows putting files in a table's landing folder. Without a name, in any. */
  grantLand(grantee: IGrantable, table?: string): Grant {
    return this.landingBucket.grantPut(grantee, `${patternOf(table)}/*`);
  }

  /** Allows reading a table's files from S3, as a query engine does. Without a name, every table's. */
  grantReadFiles(grantee: IGrantable, table?: string): Grant {
    return this.lakeBucket.grantRead(grantee, `${this.#lakePrefix}${patternOf(table)}/*`);
  }

  /** For a rule on the event bus: this lakehouse's events of one type. Without a name, every table's. */
  eventPattern(type: Notice["type"], table?: string): EventPattern {
    const detail = { lakehouse: [this.#serviceName], ...(table !== undefined && { table: [patternOf(table)] }) };
    return { source: [EVENT_SOURCE], detailType: [type], detail };
  }

  /** `Lag` and `BacklogAge` are the longest in each period, in milliseconds. The others are sums. */
  metric(name: MetricName, options?: MetricOptions): Metric {
    return new Metric({
      namespace: METRICS_NAMESPACE,
      metricName: name,
      dimensionsMap: { service: this.#serviceName },
      statistic: name === "Lag" || name === "BacklogAge" ? "Maximum" : "Sum",
      ...options,
    }).attachTo(this);
  }
}

function patternOf(table?: string): string {
  if (table === undefined || isTableName(table)) return table ?? "*";
  throw new AlluviumError("INVALID_ARGUMENT", `"${table}" is not a table's name. ${TABLE_NAME_RULE}.`);
}

function checkProps({
  tables,
  landingBucket,
  lakeBucket,
  memorySize = 1024,
  taskConcurrency = 1,
}: LakehouseProps): void {
  const refuse = (message: string): never => {
    throw new AlluviumError("INVALID_SETTINGS", message);
  };
  if (Token.isUnresolved(JSON.stringify(tables ?? {}))) {
    refuse("tables holds a token. The settings are packed with the functions, so give plain values.");
  }
  if (landingBucket && landingBucket.bucketName === lakeBucket?.bucketName) {
    refuse("landingBucket and lakeBucket are the same, so each table file would land again. Use two buckets.");
  }
  if (!(memorySize >= 512 && memorySize <= 10_240)) refuse(`memorySize is ${memorySize}. Give 512 to 10240.`);
  // Step Functions reads 0 as no limit.
  if (!(taskConcurrency >= 1 && taskConcurrency <= 10_000))
    refuse(`taskConcurrency is ${taskConcurrency}. Give 1 to 10000.`);
}
