/** Across accounts, the resource's own policy must allow a caller too. CDK says nothing where it cannot add to that. */

import { Annotations, Resource, Stack, Token } from "aws-cdk-lib";
import type { IGrantable } from "aws-cdk-lib/aws-iam";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { Construct } from "constructs";
import { AlluviumError } from "../errors.ts";

/** False where synthesis cannot tell, with a warning if that is only for want of the stack's account. */
export function isInOtherAccount({ grantPrincipal: { principalAccount } }: IGrantable, scope: Construct): boolean {
  const { account } = Stack.of(scope);
  if (principalAccount === undefined || Token.isUnresolved(principalAccount)) return false;
  if (!Token.isUnresolved(account)) return principalAccount !== account;
  Annotations.of(scope).addWarningV2(
    "alluvium:unknownAccount",
    `A grant to account ${principalAccount} gives nothing unless the stack is deployed there. Set the stack's env.account.`,
  );
  return false;
}

export function grantRefused({ grantPrincipal }: IGrantable, cause: string, remedy: string): AlluviumError {
  return new AlluviumError(
    "INVALID_ARGUMENT",
    `A grant to ${grantPrincipal} would give nothing, since ${cause}. ${remedy}`,
  );
}

/** `needsBucketPolicy` is for a grantee in another account, or one that has no policy of its own. */
export function checkBucketGrant(grantee: IGrantable, bucket: IBucket, needsBucketPolicy: boolean): void {
  const imported = [bucket, bucket.encryptionKey].find((each) => each && !Resource.isOwnedResource(each));
  if (!needsBucketPolicy || !imported) return;
  throw grantRefused(grantee, `${imported.node.path} is imported`, "Allow it in that resource's own policy instead.");
}
