import { readFileSync } from "node:fs";
import { App, Stack } from "aws-cdk-lib";
import { Annotations, Match, Template } from "aws-cdk-lib/assertions";
import { Table } from "aws-cdk-lib/aws-dynamodb";
import { Vpc } from "aws-cdk-lib/aws-ec2";
import { AccountPrincipal, AccountRootPrincipal, Role } from "aws-cdk-lib/aws-iam";
import { Key } from "aws-cdk-lib/aws-kms";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { expect, test } from "vitest";
import { Lakehouse } from "../../lib/cdk/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

const env = { account: "111111111111", region: "us-east-1" };
const KEY_ARN = "arn:aws:kms:us-east-1:111111111111:key/1234abcd-12ab-34cd-56ef-1234567890ab";

function build(props = (_stack, _other) => ({})) {
  const { context } = JSON.parse(readFileSync("cdk.json", "utf8"));
  const app = new App({ outdir: temporaryFolder(), context: { ...context, "aws:cdk:bundling-stacks": [] } });
  const [stack, other] = ["Test", "Other"].map((id) => new Stack(app, id, { env }));
  // A stack cannot be empty.
  new Bucket(other, "Any");
  const lakehouse = new Lakehouse(stack, "Lake", props(stack, other));
  return { stack, other, lakehouse, template: () => Template.fromStack(stack) };
}

const propertiesOf = (template, type) =>
  Object.values(template.findResources(type)).map(({ Properties }) => Properties);
const policyOf = (template, role) =>
  JSON.stringify(Object.entries(template.findResources("AWS::IAM::Policy")).find(([id]) => id.includes(role))[1]);

test.each(["notification", "eventbridge"])(
  "a landing bucket and a key of another stack make no cycle, by %s",
  (landingEvents) => {
    const { stack, other, template } = build((_, scope) => {
      const encryptionKey = new Key(scope, "Key");
      return { landingBucket: new Bucket(scope, "Landing", { encryptionKey }), encryptionKey, landingEvents };
    });
    const byBus = landingEvents === "eventbridge";
    template().resourceCountIs("AWS::Events::Rule", Number(byBus));
    const [{ NotificationConfiguration }] = propertiesOf(
      byBus ? Template.fromStack(other) : template(),
      "Custom::S3BucketNotifications",
    );
    expect(Object.keys(NotificationConfiguration)).toEqual([
      byBus ? "EventBridgeConfiguration" : "QueueConfigurations",
    ]);
    expect([stack.dependencies, other.dependencies]).toEqual([[other], []]);
  },
);

test("the functions that read an imported landing bucket may use its key", () => {
  const template = build((stack) => ({
    landingBucket: Bucket.fromBucketAttributes(stack, "Landing", {
      bucketName: "ours",
      encryptionKey: Key.fromKeyArn(stack, "Key", KEY_ARN),
    }),
  })).template();
  for (const role of ["Ingest", "Job", "Api"]) expect(policyOf(template, `Functions${role}`)).toContain(KEY_ARN);
});

test("the key covers logs, the topic and the state machine, and an imported one only when asked", () => {
  const covered = (props) => {
    const template = build(props).template();
    const kinds = {
      "Logs::LogGroup": "KmsKeyId",
      "SNS::Topic": "KmsMasterKeyId",
      "StepFunctions::StateMachine": "EncryptionConfiguration",
    };
    return [
      ...new Set(
        Object.entries(kinds).flatMap(([type, name]) =>
          propertiesOf(template, `AWS::${type}`).map((each = {}) => name in each),
        ),
      ),
    ];
  };
  const imported = (stack) => ({ encryptionKey: Key.fromKeyArn(stack, "Key", KEY_ARN) });
  expect(covered((stack) => ({ encryptionKey: new Key(stack, "Key") }))).toEqual([true]);
  expect(covered(imported)).toEqual([false]);
  expect(covered((stack) => ({ ...imported(stack), keyCoversLogs: true }))).toEqual([true]);
  const key = JSON.stringify(
    build((stack) => ({ encryptionKey: new Key(stack, "Key") }))
      .template()
      .findResources("AWS::KMS::Key"),
  );
  for (const service of ["logs.us-east-1", "cloudwatch", "delivery.logs"])
    expect(key).toContain(`"${service}.amazonaws.com"`);
});

test("a dead sweep, a stale table, and each function and queue have alarms", () => {
  const template = build().template();
  const alarms = propertiesOf(template, "AWS::CloudWatch::Alarm");
  const count = (name) => alarms.filter(({ MetricName }) => MetricName === name).length;
  expect(["TablesStale", "Errors", "Throttles", "ApproximateAgeOfOldestMessage"].map(count)).toEqual([1, 6, 6, 6]);
  expect(["TablesStopped", "ChecksFailed"].map(count)).toEqual([1, 1]);
  expect(alarms).toContainEqual(
    expect.objectContaining({
      MetricName: "Sweeps",
      ComparisonOperator: "LessThanThreshold",
      TreatMissingData: "breaching",
    }),
  );
  template.resourcePropertiesCountIs("AWS::Lambda::Function", { RecursiveLoop: "Allow" }, 3);
  template.resourcePropertiesCountIs(
    "AWS::Logs::LogGroup",
    { LogGroupName: Match.stringLikeRegexp("^/aws/vendedlogs/") },
    2,
  );
});

test("it takes a VPC, a throttle and deletion protection", () => {
  const template = build((stack) => ({
    vpc: new Vpc(stack, "Vpc"),
    apiThrottle: { rateLimit: 5, burstLimit: 9 },
    deletionProtection: true,
  })).template();
  template.resourcePropertiesCountIs("AWS::Lambda::Function", { VpcConfig: Match.anyValue() }, 6);
  expect(policyOf(template, "FunctionsRegister")).toContain("ec2:CreateNetworkInterface");
  template.hasResourceProperties("AWS::ApiGatewayV2::Stage", {
    DefaultRouteSettings: { ThrottlingRateLimit: 5, ThrottlingBurstLimit: 9 },
  });
  template.allResourcesProperties("AWS::DynamoDB::Table", { DeletionProtectionEnabled: true });
});

test("it adopts a retained inbox, but only with its work bucket", () => {
  const inbox = (stack) => ({ inboxTable: Table.fromTableName(stack, "Inbox", "old-inbox") });
  const template = build((stack) => ({
    ...inbox(stack),
    workBucket: Bucket.fromBucketName(stack, "Work", "old-work"),
  })).template();
  const Variables = { ALLUVIUM_INBOX_TABLE: "old-inbox", ALLUVIUM_WORK_BUCKET: "old-work" };
  template.resourcePropertiesCountIs("AWS::Lambda::Function", { Environment: { Variables } }, 6);
  template.resourceCountIs("AWS::DynamoDB::Table", 1);
  expect(policyOf(template, "FunctionsApi")).toContain("old-inbox/index/reports");
  expect(() => build(inbox)).toThrow("needs the workBucket");
});

test("a grant to read files includes the table's entry in Glue", () => {
  const { stack, lakehouse, template } = build(() => ({ glueDatabase: "db" }));
  lakehouse.grantReadFiles(new Role(stack, "Analyst", { assumedBy: new AccountRootPrincipal() }), "Web-Log");
  expect(policyOf(template(), "Analyst")).toMatch(/glue:GetTable.*:table\/db\/web_log"/);
});

test("a grant to another account is written into the bucket's policy, or else refused", () => {
  const own = build();
  const role = Role.fromRoleArn(own.stack, "Theirs", "arn:aws:iam::222222222222:role/theirs");
  for (const grantee of [new AccountPrincipal("222222222222"), role]) {
    for (const grant of ["grantRead", "grantWrite"]) expect(() => own.lakehouse[grant](grantee)).toThrow("assume it");
    for (const grant of ["grantLand", "grantReadFiles"]) own.lakehouse[grant](grantee);
  }
  const policies = propertiesOf(own.template(), "AWS::S3::BucketPolicy").map((each) => JSON.stringify(each));
  expect(policies.filter((each) => each.includes("222222222222:root") && each.includes("role/theirs"))).toHaveLength(2);

  const { lakehouse } = build((stack) => ({
    landingBucket: Bucket.fromBucketName(stack, "Landing", "ours"),
    encryptionKey: Key.fromKeyArn(stack, "Key", KEY_ARN),
  }));
  expect(() => lakehouse.grantLand(new AccountPrincipal("222222222222"))).toThrow("Test/Landing is imported");
  expect(() => lakehouse.grantReadFiles(new AccountPrincipal("222222222222"))).toThrow("Test/Key is imported");
});

test("a grant to a named account is warned of where the stack's own is unknown", () => {
  const stack = new Stack(new App({ outdir: temporaryFolder(), context: { "aws:cdk:bundling-stacks": [] } }));
  const lakehouse = new Lakehouse(stack, "Lake");
  lakehouse.grantRead(Role.fromRoleArn(stack, "Theirs", "arn:aws:iam::222222222222:role/theirs"));
  Annotations.fromStack(stack).hasWarning("*", Match.stringLikeRegexp("account 222222222222"));
});

test("a source of events that is misspelt is refused", () => {
  expect(() => build(() => ({ landingEvents: "EventBridge" }))).toThrow('Choose "notification" or "eventbridge"');
});

test("erasing, unloading and rebuilding need a grant of their own, and deletions are sent only where a table asks", () => {
  const { stack, lakehouse, template } = build(() => ({ tables: { t: { onDelete: "unload" } } }));
  for (const grant of ["grantWrite", "grantUndo"])
    lakehouse[grant](new Role(stack, grant, { assumedBy: new AccountRootPrincipal() }), "t");
  const routes = (role) => policyOf(template(), role).match(/erasures|rebuilds|unload|replay|t~undo~/g);
  expect([routes("grantWrite"), routes("grantUndo").sort()]).toEqual([
    ["replay"],
    ["erasures", "rebuilds", "t~undo~", "unload"],
  ]);
  expect([template(), build().template()].map((each) => JSON.stringify(each).includes("ObjectRemoved"))).toEqual([
    true,
    false,
  ]);
});

test("a grant to land follows the table's patterns and its marker, and a delivery has an alarm", () => {
  const tables = { "db_{table}": { source: ["dms/{table}/**/*.{csv,gz}"] } };
  const { stack, lakehouse, template } = build(() => ({ tables, defaults: { delivery: { marker: "_DONE" } } }));
  lakehouse.grantLand(new Role(stack, "Producer", { assumedBy: new AccountRootPrincipal() }), "db_orders");
  const keys = policyOf(template(), "Producer").match(/(?<=")\/[^"]+/g);
  expect(keys.sort()).toEqual(["/dms/orders/*.csv", "/dms/orders/*.gz", "/dms/orders/*/_DONE", "/dms/orders/_DONE"]);
  template().hasResourceProperties("AWS::CloudWatch::Alarm", { MetricName: "DeliveriesOverdue" });
});

test.each([
  [{}, [], undefined],
  [{}, ["a", "b"], "a,b"],
  [{ tableMetrics: true }, ["a"], "*"],
])("with %j and the lag of %j asked for, the measured tables are %s", (props, tables, expected) => {
  const { lakehouse, template } = build(() => props);
  for (const table of tables) lakehouse.metricLag(table);
  const ours = propertiesOf(template(), "AWS::Lambda::Function").filter(({ Runtime }) => Runtime.startsWith("nodejs"));
  expect(ours.map(({ Environment }) => Environment.Variables.ALLUVIUM_TABLE_METRICS)).toEqual(Array(6).fill(expected));
});
