import { Duration, Lazy, Size } from "aws-cdk-lib";
import { Grant, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { Architecture, Function as LambdaFunction, RecursiveLoop, Runtime } from "aws-cdk-lib/aws-lambda";
import { Construct } from "constructs";
import type { Environment } from "../service/environment.ts";
import { type HandlerName, TIMEOUT_SECONDS } from "../service/handlers.ts";
import { DEFAULT_TASK_BYTES } from "../service/jobs/split-job.ts";
import type { Settings } from "../service/settings/index.ts";
import type { BusAndCatalog } from "./bus-and-catalog.ts";
import { functionCode, SETTINGS_FILE } from "./code.ts";
import { createLogGroup } from "./logs.ts";
import type { LakehouseProps } from "./props.ts";
import type { Queues } from "./queues.ts";
import type { Storage } from "./storage.ts";

export interface FunctionsProps extends LakehouseProps {
  readonly settings: Settings;
  readonly storage: Storage;
  readonly queues: Queues;
  readonly busAndCatalog: BusAndCatalog;
  readonly stateMachineArn: string;
  /** The `service` dimension of the metrics, which keeps two lakehouses in an account apart. */
  readonly serviceName: string;
  /** The tables whose own metrics have been asked for. It is read at synthesis. */
  readonly measuredTables: ReadonlySet<string>;
}

/** What Lambda needs to join a VPC. These take no resource. */
const NETWORK_ACTIONS = [
  "ec2:CreateNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
  "ec2:DeleteNetworkInterface",
  "ec2:AssignPrivateIpAddresses",
  "ec2:UnassignPrivateIpAddresses",
];

/** `smallIngest` runs the handler of `ingest`, under its role. */
export type FunctionName = HandlerName | "smallIngest";

const SMALL_INGEST_MEGABYTES = 1024;

export class Functions extends Construct {
  readonly byName: Readonly<Record<FunctionName, LambdaFunction>>;

  constructor(scope: Construct, id: string, props: FunctionsProps) {
    super(scope, id);
    const { storage, queues, busAndCatalog, architecture = Architecture.X86_64 } = props;
    const code = functionCode(props.settings, architecture);

    const create = (name: FunctionName, memorySize: number, disk: Size, twin?: LambdaFunction): LambdaFunction => {
      const handler = name === "smallIngest" ? "ingest" : name;
      const group = new Construct(
        this,
        name.replace(/^./, (first) => first.toUpperCase()),
      );
      const logGroup = twin?.logGroup ?? createLogGroup(group, props);
      // The default role may write to every log group in the account.
      const role = twin?.role ?? new Role(group, "Role", { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
      logGroup.grantWrite(role);
      if (props.vpc) Grant.addToPrincipal({ grantee: role, actions: NETWORK_ACTIONS, resourceArns: ["*"] });
      const environment: { [Name in keyof Environment as Exclude<Name, `AWS_${string}`>]: string } = {
        ALLUVIUM_SETTINGS_FILE: SETTINGS_FILE,
        ALLUVIUM_LANDING_BUCKET: storage.landingBucket.bucketName,
        ...(storage.canEraseLandedFiles && { ALLUVIUM_ERASES_LANDED: "true" }),
        ALLUVIUM_LAKE: `s3://${storage.lakeBucket.bucketName}/${storage.lakePrefix}`,
        ALLUVIUM_WORK_BUCKET: storage.workBucket.bucketName,
        ALLUVIUM_INBOX_TABLE: storage.inboxTable.tableName,
        ALLUVIUM_LOCK_TABLE: storage.lockTable.tableName,
        ALLUVIUM_LOCK_SCHEME: props.lockScheme ?? "s3",
        ALLUVIUM_WAKE_QUEUE: queues.wake.queueUrl,
        ALLUVIUM_SMALL_WAKE_QUEUE: queues.smallWake.queueUrl,
        ...(handler === "ingest" && { ALLUVIUM_INGEST_SIZE: twin ? "small" : "large" }),
        ALLUVIUM_MAINTENANCE_QUEUE: queues.maintenance.queueUrl,
        ALLUVIUM_JOB_QUEUE: queues.jobs.queueUrl,
        ALLUVIUM_READ_QUEUE: queues.reads.queueUrl,
        ALLUVIUM_STATE_MACHINE: props.stateMachineArn,
        ALLUVIUM_TASK_BYTES: String(props.taskSize?.toBytes() ?? DEFAULT_TASK_BYTES),
        ALLUVIUM_EVENT_BUS: busAndCatalog.eventBusArn,
        ...(busAndCatalog.databaseName && { ALLUVIUM_GLUE_DATABASE: busAndCatalog.databaseName }),
        ...(props.copyPages === false && { ALLUVIUM_COPY_PAGES: "false" }),
        ALLUVIUM_TABLE_METRICS: Lazy.string({ produce: () => tableMetricsOf(props) }),
        POWERTOOLS_SERVICE_NAME: props.serviceName,
        ALLUVIUM_SCRATCH_FOLDER: "/tmp/alluvium",
        ALLUVIUM_DISK_MEGABYTES: String(disk.toMebibytes()),
      };
      return new LambdaFunction(group, "Function", {
        description: `Alluvium: ${name}`,
        runtime: Runtime.NODEJS_24_X,
        architecture,
        code,
        handler: `${handler}.handler`,
        role,
        logGroup,
        memorySize,
        ephemeralStorageSize: disk,
        timeout: Duration.seconds(TIMEOUT_SECONDS[handler]),
        environment,
        vpc: props.vpc,
        vpcSubnets: props.vpcSubnets,
        securityGroups: props.securityGroups && [...props.securityGroups],
        // These wake each other for as long as there is work, and Lambda would stop that after 16 turns.
        recursiveLoop: handler === "ingest" || handler === "job" ? RecursiveLoop.ALLOW : undefined,
      });
    };

    const { memorySize = 3008, ephemeralStorageSize = Size.gibibytes(10) } = props;
    const ingest = create("ingest", memorySize, ephemeralStorageSize);
    this.byName = {
      register: create("register", 512, Size.mebibytes(512)),
      ingest,
      // It seals batches for both, and the disk decides how large those may be.
      smallIngest: create("smallIngest", Math.min(SMALL_INGEST_MEGABYTES, memorySize), ephemeralStorageSize, ingest),
      maintain: create("maintain", memorySize, ephemeralStorageSize),
      // It previews rows, and may have to read a table's whole list of files.
      api: create("api", memorySize, Size.mebibytes(512)),
      job: create("job", memorySize, ephemeralStorageSize),
    };
  }
}

/** A function's variables may have 4 KB in all. */
const MAX_TABLE_LIST = 1000;

function tableMetricsOf({ tableMetrics, measuredTables }: FunctionsProps): string | undefined {
  const list = [...measuredTables].join();
  return tableMetrics || list.length > MAX_TABLE_LIST ? "*" : list || undefined;
}
