import type { RemovalPolicy, Size } from "aws-cdk-lib";
import type { ThrottleSettings } from "aws-cdk-lib/aws-apigatewayv2";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { ISecurityGroup, IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { IEventBus } from "aws-cdk-lib/aws-events";
import type { IKey } from "aws-cdk-lib/aws-kms";
import type { Architecture } from "aws-cdk-lib/aws-lambda";
import type { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import type { TableSettings } from "../service/settings/index.ts";

export interface LakehouseProps {
  /**
   * Settings by table, as in alluvium.yaml. They must be known at synthesis, so they hold no tokens.
   * @default every landing folder becomes an append table
   */
  readonly tables?: Readonly<Record<string, TableSettings>>;
  /**
   * Settings beneath every table's own, and for folders with no entry.
   * @default none
   */
  readonly defaults?: TableSettings;
  /**
   * Whether a folder with no entry becomes a table. Turn it off for a landing bucket that holds other things too.
   * @default true
   */
  readonly autoCreate?: boolean;
  /**
   * Where files land. It should be versioned. If you import it, give its `encryptionKey` too.
   * @default a new versioned bucket
   */
  readonly landingBucket?: IBucket;
  /**
   * How the service hears of a landed file. Choose `eventbridge` for a bucket that has another notification for created
   * objects, since S3 allows only one.
   * @default "notification"
   */
  readonly landingEvents?: "notification" | "eventbridge";
  /**
   * Whether an erase may delete landed files for good. It covers only the keys that can feed a table, which are those in
   * any folder unless `autoCreate` is false.
   * @default true, unless `landingBucket` is given
   */
  readonly canEraseLandedFiles?: boolean;
  /**
   * Where the tables are kept.
   * @default a new versioned bucket
   */
  readonly lakeBucket?: IBucket;
  /**
   * The folder of the lake bucket that holds the tables.
   * @default the bucket's root
   */
  readonly lakePrefix?: string;
  /**
   * The DynamoDB table that Spark's S3DynamoDBLogStore uses, if Spark writes to the same tables.
   * @default a new table with that layout
   */
  readonly lockTable?: ITable;
  /**
   * How other writers spell the tables' URLs, since each spelling is a lock of its own.
   * @default "s3"
   */
  readonly lockScheme?: "s3" | "s3a";
  /**
   * The inbox that an earlier stack retained. Give `workBucket` with it.
   * @default a new table
   */
  readonly inboxTable?: ITable;
  /**
   * The work bucket that an earlier stack retained, which holds the inbox's open batches.
   * @default a new bucket
   */
  readonly workBucket?: IBucket;
  /**
   * Encrypts the buckets, DynamoDB tables and queues that the construct creates.
   * @default keys that AWS owns
   */
  readonly encryptionKey?: IKey;
  /**
   * Whether `encryptionKey` also encrypts the logs, the alarm topic and the state machine. Its policy must then allow
   * CloudWatch, and the construct cannot add that to a key that was imported.
   * @default true, unless the key was imported
   */
  readonly keyCoversLogs?: boolean;
  /**
   * Runs the functions in this VPC. They need a way to S3, DynamoDB, SQS, Step Functions, EventBridge and Glue.
   * @default no VPC
   */
  readonly vpc?: IVpc;
  /** @default the VPC's private subnets */
  readonly vpcSubnets?: SubnetSelection;
  /** @default a new group for each function, which allows all outbound traffic */
  readonly securityGroups?: readonly ISecurityGroup[];
  /**
   * The requests a second, and the burst, that each route of the API takes.
   * @default the account's limits
   */
  readonly apiThrottle?: ThrottleSettings;
  /**
   * Whether DynamoDB refuses to delete the tables that the construct creates.
   * @default false
   */
  readonly deletionProtection?: boolean;
  /**
   * Receives the server access logs of the buckets that the construct creates.
   * @default no access logs
   */
  readonly accessLogsBucket?: IBucket;
  /**
   * Megabytes of memory for the functions that process rows.
   * @default 3008, the most that a new account allows
   */
  readonly memorySize?: number;
  /**
   * Scratch disk for the functions that process rows. A landed file can be 30% of it.
   * @default Size.gibibytes(10)
   */
  readonly ephemeralStorageSize?: Size;
  /** @default Architecture.X86_64 */
  readonly architecture?: Architecture;
  /**
   * How many tables load at once, from 2 to 1,000.
   * @default 3
   */
  readonly maxConcurrency?: number;
  /**
   * How much of a table one task of a large compaction or export reads. At most an eighteenth of the disk is used.
   * @default Size.mebibytes(512)
   */
  readonly taskSize?: Size;
  /**
   * False has DuckDB decode and encode every data file, where unchanged Parquet pages would be copied.
   * @default true
   */
  readonly copyPages?: boolean;
  /**
   * Whether every table has its own `Lag` and `BacklogAge`. Those that `metricLag` is called for have them anyway.
   * @default false
   */
  readonly tableMetrics?: boolean;
  /**
   * How many tasks of one large job run at once, from 1 to 10,000.
   * @default 4
   */
  readonly taskConcurrency?: number;
  /**
   * The name of an existing Glue database to register the tables in, or false to register none.
   * @default a new database
   */
  readonly glueDatabase?: string | false;
  /**
   * Where an event is sent for each commit and each rejected file.
   * @default the account's default bus
   */
  readonly eventBus?: IEventBus;
  /**
   * What happens to the buckets and DynamoDB tables when the stack is destroyed. Buckets are never emptied.
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
   */
  readonly removalPolicy?: RemovalPolicy;
  /** @default RetentionDays.THREE_MONTHS */
  readonly logRetention?: RetentionDays;
  /**
   * Where alarms are sent.
   * @default a new topic
   */
  readonly alarmTopic?: ITopic;
}
