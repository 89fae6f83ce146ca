import { App, CfnParameter, Stack } from "aws-cdk-lib";
import { Match, Template } from "aws-cdk-lib/assertions";
import { Table } from "aws-cdk-lib/aws-dynamodb";
import { AccountRootPrincipal, Role } from "aws-cdk-lib/aws-iam";
import { Key } from "aws-cdk-lib/aws-kms";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { expect, test } from "vitest";
import { Lakehouse } from "../../lib/cdk/index.ts";
import { routeList } from "../../lib/service/api/routes.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

function build(props = (_stack) => ({})) {
  const app = new App({ outdir: temporaryFolder(), context: { "aws:cdk:bundling-stacks": [] } });
  const stack = new Stack(app, "Test");
  const lakehouse = new Lakehouse(stack, "Lake", props(stack));
  return { stack, lakehouse, template: () => Template.fromStack(stack) };
}

const propertiesOf = (template, type) =>
  Object.values(template.findResources(type)).map(({ Properties }) => Properties);

test("what holds state is retained, under ids that must never change", () => {
  const template = build().template();
  const stateful = { ...template.findResources("AWS::S3::Bucket"), ...template.findResources("AWS::DynamoDB::Table") };
  expect(Object.keys(stateful).sort()).toMatchInlineSnapshot(`
    [
      "LakeStorageInbox61FD9404",
      "LakeStorageLake231AF9DE",
      "LakeStorageLandingA80C0711",
      "LakeStorageLock84024D7F",
      "LakeStorageWork116D1C22",
    ]
  `);
  expect(new Set(Object.values(stateful).map(({ UpdateReplacePolicy }) => UpdateReplacePolicy))).toEqual(
    new Set(["Retain"]),
  );
  template.resourcePropertiesCountIs("AWS::S3::Bucket", { VersioningConfiguration: { Status: "Enabled" } }, 2);
  template.hasResourceProperties("AWS::DynamoDB::Table", {
    KeySchema: [
      { AttributeName: "tablePath", KeyType: "HASH" },
      { AttributeName: "fileName", KeyType: "RANGE" },
    ],
    TimeToLiveSpecification: { AttributeName: "expireTime", Enabled: true },
  });
});

test("every route needs IAM, and every queue outlasts its function and has dead letters", () => {
  const template = build().template();
  const routes = propertiesOf(template, "AWS::ApiGatewayV2::Route");
  expect(routes.map(({ RouteKey, AuthorizationType }) => `${RouteKey} ${AuthorizationType}`).sort()).toEqual(
    routeList.map(({ key }) => `${key} AWS_IAM`).sort(),
  );
  const { Resources } = template.toJSON();
  const triggers = propertiesOf(template, "AWS::Lambda::EventSourceMapping");
  expect(triggers).toHaveLength(6);
  for (const { EventSourceArn, FunctionName } of triggers) {
    const queue = Resources[EventSourceArn["Fn::GetAtt"][0]].Properties;
    expect(queue.VisibilityTimeout).toBeGreaterThan(Resources[FunctionName.Ref].Properties.Timeout);
    expect(queue.RedrivePolicy).toBeDefined();
  }
});

test("the landing bucket notifies its queue once that queue's policy allows it", () => {
  const template = build().template();
  template.hasResource("Custom::S3BucketNotifications", {
    DependsOn: Match.arrayWith([Match.stringLikeRegexp("QueuesLandedPolicy")]),
    Properties: { NotificationConfiguration: { QueueConfigurations: [{ Events: ["s3:ObjectCreated:*"] }] } },
  });
  const allowed = { Action: "sqs:SendMessage", Principal: { Service: "s3.amazonaws.com" } };
  template.hasResourceProperties("AWS::SQS::QueuePolicy", {
    PolicyDocument: { Statement: Match.arrayWith([Match.objectLike(allowed)]) },
  });
});

test("tables that are maintained at the same times share a schedule", () => {
  const nightly = { maintenance: { schedule: "cron(0 3 * * ? *)" } };
  const { template } = build(() => ({ tables: { a: nightly, b: nightly, c: { maintenance: { schedule: "off" } } } }));
  expect(
    propertiesOf(template(), "AWS::Scheduler::Schedule")
      .map(({ ScheduleExpression }) => ScheduleExpression)
      .sort(),
  ).toEqual(["cron(0 3 * * ? *)", "rate(1 hour)", "rate(1 minute)", "rate(6 hours)"]);
});

test("it uses the buckets, key and lock table that it is given", () => {
  const template = build((stack) => ({
    landingBucket: Bucket.fromBucketName(stack, "Landing", "my-landing"),
    lakeBucket: Bucket.fromBucketName(stack, "LakeBucket", "my-lake"),
    lakePrefix: "/delta",
    lockTable: Table.fromTableName(stack, "Lock", "delta_log"),
    encryptionKey: new Key(stack, "Key"),
    copyPages: false,
  })).template();
  template.resourceCountIs("AWS::S3::Bucket", 1);
  template.allResourcesProperties("AWS::DynamoDB::Table", { SSESpecification: { SSEType: "KMS" } });
  template.allResourcesProperties("AWS::SQS::Queue", { KmsMasterKeyId: Match.anyValue() });
  const Variables = {
    ALLUVIUM_LAKE: "s3://my-lake/delta/",
    ALLUVIUM_LOCK_TABLE: "delta_log",
    ALLUVIUM_COPY_PAGES: "false",
  };
  template.resourcePropertiesCountIs("AWS::Lambda::Function", { Environment: { Variables } }, 6);
  expect(JSON.stringify(template.toJSON())).not.toContain("my-lake/*");
});

test("a grant reaches one table's routes and jobs", () => {
  const { stack, lakehouse, template } = build();
  lakehouse.grantRead(new Role(stack, "Analyst", { assumedBy: new AccountRootPrincipal() }), "orders");
  const [, policy] = Object.entries(template().findResources("AWS::IAM::Policy")).find(([id]) =>
    id.startsWith("Analyst"),
  );
  expect(policy.Properties.PolicyDocument.Statement[0].Resource.map((arn) => arn["Fn::Join"][1].at(-1))).toEqual([
    "/$default/GET/tables/orders",
    "/$default/GET/tables/orders/history",
    "/$default/GET/tables/orders/rows",
    "/$default/GET/tables/orders/changes",
    "/$default/GET/tables/orders/tags",
    "/$default/GET/tables/orders/files",
    "/$default/POST/tables/orders/preview",
    "/$default/POST/tables/orders/exports",
    "/$default/POST/tables/orders/queries",
    "/$default/POST/tables/orders/queries/inline",
    "/$default/GET/jobs/orders~export~*",
    "/$default/GET/openapi.json",
  ]);
});

test.each([
  [() => ({ tables: { t: { mod: "merge" } } }), "tables.t.mod: Unknown key"],
  [() => ({ memorySize: 128 }), "memorySize is 128"],
  [
    () => ({ tables: { t: { readers: ["athena"], columns: { v: "variant" } } } }),
    "athena cannot read a variant column",
  ],
  [(stack) => ({ tables: { t: { properties: { a: new CfnParameter(stack, "P").valueAsString } } } }), "token"],
  [
    (stack) => ((bucket) => ({ landingBucket: bucket, lakeBucket: bucket }))(new Bucket(stack, "One")),
    "Use two buckets",
  ],
])("bad props are refused at synthesis: %#", (props, message) => {
  expect(() => build(props)).toThrow(message);
});
