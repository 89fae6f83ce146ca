import { ArnFormat, Names, RemovalPolicy, Resource, Stack } from "aws-cdk-lib";
import { PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import type { LakehouseProps } from "./props.ts";

export type LogProps = Pick<LakehouseProps, "logRetention" | "encryptionKey" | "keyCoversLogs">;

/** The key for what AWS's own services write: logs, alarms and executions. */
export function keyForLogs({ encryptionKey, keyCoversLogs }: LogProps): IKey | undefined {
  return encryptionKey && (keyCoversLogs ?? Resource.isOwnedResource(encryptionKey)) ? encryptionKey : undefined;
}

/** The statement names no resource of the lakehouse, so that the key may be in another stack. */
export function allowLogsToUseKey(scope: Construct, props: LogProps): void {
  const stack = Stack.of(scope);
  const groups = stack.formatArn({
    service: "logs",
    resource: "log-group",
    resourceName: "*",
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  keyForLogs(props)?.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal(`logs.${stack.region}.amazonaws.com`)],
      actions: ["kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey"],
      resources: ["*"],
      conditions: { ArnLike: { "kms:EncryptionContext:aws:logs:arn": groups } },
    }),
  );
}

/**
 * `vendedBy` is for a service that delivers the logs itself. Any group outside `/aws/vendedlogs/` would be added by name
 * to one policy for the whole account, which holds 5,120 characters.
 */
export function createLogGroup(scope: Construct, props: LogProps, vendedBy?: "states" | "apigateway"): LogGroup {
  const name = Names.uniqueResourceName(scope, { maxLength: 200, separator: "-" });
  return new LogGroup(scope, "Logs", {
    logGroupName: vendedBy && `/aws/vendedlogs/${vendedBy}/${name}`,
    encryptionKey: keyForLogs(props),
    retention: props.logRetention ?? RetentionDays.THREE_MONTHS,
    removalPolicy: RemovalPolicy.DESTROY,
  });
}
