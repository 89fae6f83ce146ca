import { Annotations, Names, Token } from "aws-cdk-lib";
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
import { asPolicyPatterns, prefixOf } from "../patterns.ts";
import { METRICS_NAMESPACE, type MetricName } from "../service/environment.ts";
import { folderOf } from "../service/landing/routing.ts";
import { EVENT_SOURCE, type Notice } from "../service/publish/bus-and-catalog.ts";
import { allSettings, parseSettings, type Settings, settingsOf } from "../service/settings/index.ts";
import { isTableName, TABLE_NAME_RULE } from "../service/settings/table-name.ts";
import { Alarms } from "./alarms.ts";
import { Api } from "./api.ts";
import { BusAndCatalog } from "./bus-and-catalog.ts";
import { createDashboard } from "./dashboard.ts";
import { type FunctionName, Functions } from "./functions.ts";
import { allowLogsToUseKey, keyForLogs } from "./logs.ts";
import { checkBucketGrant, isInOtherAccount } from "./other-accounts.ts";
import { grantFunctions } from "./permissions.ts";
import { denyPrivateFolders } from "./private-folders.ts";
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
  /** What has loaded. Keep it, with `workBucket`, to go on in another stack. */
  readonly inboxTable: ITable;
  readonly workBucket: IBucket;
  readonly api: HttpApi;
  readonly apiUrl: string;
  readonly alarmTopic: ITopic;
  readonly functions: Readonly<Record<FunctionName, IFunction>>;
  /** Runs large loads, merges, compactions and exports. */
  readonly stateMachine: IStateMachine;
  readonly glueDatabaseName: string | undefined;
  readonly #settings: Settings;
  readonly #api: Api;
  readonly #busAndCatalog: BusAndCatalog;
  readonly #lakePrefix: string;
  readonly #measuredTables = new Set<string>();
  readonly #serviceName = Names.uniqueResourceName(this, { maxLength: 100, separator: "-" });

  constructor(scope: Construct, id: string, props: LakehouseProps = {}) {
    super(scope, id);
    const settings = parseSettings(
      { tables: props.tables, defaults: props.defaults, autoCreate: props.autoCreate },
      this.node.path,
    );
    this.#settings = settings;
    checkProps(props);
    allowLogsToUseKey(this, props);

    const storage = new Storage(this, "Storage", props);
    const queues = new Queues(this, "Queues", props.encryptionKey);
    const serviceName = this.#serviceName;
    const busAndCatalog = new BusAndCatalog(this, "Outlets", props);
    const stateMachineArn = workflowIdentity(this).arn;
    const functions = new Functions(this, "Functions", {
      ...props,
      settings,
      storage,
      queues,
      busAndCatalog,
      stateMachineArn,
      serviceName,
      measuredTables: this.#measuredTables,
    });
    const { ingest, maintain, job } = functions.byName;
    for (const writer of [ingest, maintain, job]) busAndCatalog.grantPublish(writer);
    busAndCatalog.grantDrop(ingest);
    const { stateMachine } = new Workflow(this, "Workflow", { ...props, worker: job, workBucket: storage.workBucket });
    grantFunctions(functions.byName, storage, queues, settings);
    connectLanding(this, storage.landingBucket, queues.landed, props.landingEvents, settings);
    connectQueues(functions, queues, props.maxConcurrency ?? 3);
    new Schedules(this, "Schedules", functions, settings);
    this.#api = new Api(this, "Api", functions.byName.api, props);
    const alarms = new Alarms(this, "Alarms", {
      topic: props.alarmTopic,
      hasDeliveries: allSettings(settings).some(({ delivery }) => delivery),
      key: keyForLogs(props),
      functions: functions.byName,
      queues,
      stateMachine,
      metric: (name) => this.metric(name),
    });
    createDashboard(this, "Dashboard", functions, (name) => this.metric(name));

    this.landingBucket = storage.landingBucket;
    this.lakeBucket = storage.lakeBucket;
    this.#lakePrefix = storage.lakePrefix;
    this.lockTable = storage.lockTable;
    this.inboxTable = storage.inboxTable;
    this.workBucket = storage.workBucket;
    this.#busAndCatalog = busAndCatalog;
    this.api = this.#api.httpApi;
    this.apiUrl = this.#api.url;
    this.alarmTopic = alarms.topic;
    this.functions = functions.byName;
    this.stateMachine = stateMachine;
    this.glueDatabaseName = busAndCatalog.databaseName;
  }

  /** The URL of a table, for any Delta reader. */
  tableLocation(table: string): string {
    return this.lakeBucket.s3UrlForObject(this.#lakePrefix + patternOf(table));
  }

  /** Allows describing, querying and exporting a table through the API. Without a name, every table. */
  grantRead(grantee: IGrantable, table?: string): Grant {
    return this.#api.grant(grantee, "read", patternOf(table));
  }

  /** Allows posting rows, retrying files and starting operations through the API. Without a name, on every table. */
  grantWrite(grantee: IGrantable, table?: string): Grant {
    return this.#api.grant(grantee, "write", patternOf(table));
  }

  /** Allows erase, unload, rebuild, apply and drop through the API. Without a name, on every table. */
  grantUndo(grantee: IGrantable, table?: string): Grant {
    return this.#api.grant(grantee, "undo", patternOf(table));
  }

  /** Allows putting files in a table's landing folder, or where its source matches. Without a name, any table's. */
  grantLand(grantee: IGrantable, table?: string): Grant {
    const tables = table === undefined ? allSettings(this.#settings) : [settingsOf(this.#settings, table)];
    const patterns = tables.flatMap(({ source, delivery }) =>
      source
        ? [...source, ...source.flatMap((each) => markerPatterns(each, delivery?.marker))]
        : `${patternOf(table)}/*`,
    );
    const grant = [...new Set(patterns.flatMap(asPolicyPatterns))]
      .map((pattern) => this.landingBucket.grantPut(grantee, pattern))
      .reduce((all, each) => all.combine(each));
    checkBucketGrant(grantee, this.landingBucket, this.#needsBucketPolicy(grantee, grant));
    return grant;
  }

  /**
   * Allows reading a table's files from S3 and its entry in Glue, as Athena does. Without a name, every table's. It
   * denies reading the quarantine and the other side tables, whatever else the grantee is allowed.
   */
  grantReadFiles(grantee: IGrantable, table?: string): Grant {
    const folder = `${this.#lakePrefix}${patternOf(table)}/`;
    const files = this.lakeBucket.grantRead(grantee, `${folder}*`);
    denyPrivateFolders(grantee.grantPrincipal, files, this.lakeBucket, folder, Object.values(this.functions));
    const isOutsider = this.#needsBucketPolicy(grantee, files);
    checkBucketGrant(grantee, this.lakeBucket, isOutsider);
    if (isOutsider && this.glueDatabaseName) {
      const warning = `${grantee.grantPrincipal} can read the files but not the Glue database. Share that through Lake Formation.`;
      Annotations.of(this).addWarningV2("alluvium:glueAcrossAccounts", warning);
    }
    const entry = isOutsider ? undefined : this.#busAndCatalog.grantLookUp(grantee, patternOf(table));
    return entry ? files.combine(entry) : files;
  }

  #needsBucketPolicy(grantee: IGrantable, { principalStatements }: Grant): boolean {
    return isInOtherAccount(grantee, this) || principalStatements.length === 0;
  }

  /** For a rule on the event bus: this lakehouse's events of one type. Without a name, every table's. */
  eventPattern(type: Notice["type"], table?: string): EventPattern {
    const detail = { lakehouse: [this.#serviceName], ...(table !== undefined && { table: [patternOf(table)] }) };
    return { source: [EVENT_SOURCE], detailType: [type], detail };
  }

  /** The longest time from landing to commit of one table's files, in milliseconds. */
  metricLag(table: string, options?: MetricOptions): Metric {
    return this.metric("Lag", { dimensionsMap: { service: this.#serviceName, table: patternOf(table) }, ...options });
  }

  /** `Lag` and `BacklogAge`, in milliseconds, `TablesStopped`, `TablesStale` and `DeliveriesOverdue` are the highest in each period. The others are sums. */
  metric(name: MetricName, options?: MetricOptions): Metric {
    if (options?.dimensionsMap?.table) this.#measuredTables.add(options.dimensionsMap.table);
    return new Metric({
      namespace: METRICS_NAMESPACE,
      metricName: name,
      dimensionsMap: { service: this.#serviceName },
      statistic: ["Lag", "BacklogAge", "TablesStopped", "TablesStale", "DeliveriesOverdue"].includes(name)
        ? "Maximum"
        : "Sum",
      ...options,
    }).attachTo(this);
  }
}

/** A marker may be in the folder of a pattern's files, or in any above that which the pattern leaves open. */
function markerPatterns(source: string, marker: string | undefined): string[] {
  const folder = folderOf(prefixOf(source));
  return marker ? [folder + marker, `${folder}*/${marker}`] : [];
}

function patternOf(table?: string): string {
  if (table === undefined || isTableName(table)) return table ?? "*";
  throw new AlluviumError("INVALID_ARGUMENT", `"${table}" is not a table's name. ${TABLE_NAME_RULE}.`);
}

function checkProps({
  tables,
  defaults,
  landingBucket,
  lakeBucket,
  inboxTable,
  workBucket,
  memorySize = 1024,
  taskConcurrency = 1,
}: LakehouseProps): void {
  const refuse = (message: string): never => {
    throw new AlluviumError("INVALID_SETTINGS", message);
  };
  if (Token.isUnresolved(JSON.stringify([tables, defaults]))) {
    refuse("tables holds a token. The settings are packed with the functions, so give plain values.");
  }
  if (landingBucket && landingBucket.bucketName === lakeBucket?.bucketName) {
    refuse("landingBucket and lakeBucket are the same, so each table file would land again. Use two buckets.");
  }
  if (inboxTable && !workBucket)
    refuse("inboxTable needs the workBucket of the same stack, which holds its open batches.");
  if (!(memorySize >= 512 && memorySize <= 10_240)) refuse(`memorySize is ${memorySize}. Give 512 to 10240.`);
  // Step Functions reads 0 as no limit.
  if (!(taskConcurrency >= 1 && taskConcurrency <= 10_000))
    refuse(`taskConcurrency is ${taskConcurrency}. Give 1 to 10000.`);
}
