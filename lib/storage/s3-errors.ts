import { AlluviumError, messageOf } from "../errors.ts";

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata?.httpStatusCode;
}

export function isAbsent(error: unknown): boolean {
  return statusOf(error) === 404 && (error as Error).name !== "NoSuchBucket";
}

/** Whether a store's failure is S3's refusal to read an object in a Glacier class, or in an archive tier. */
export function isArchived(error: unknown): boolean {
  return ((error as Error).cause as Error | undefined)?.name === "InvalidObjectState";
}

/** `action` completes "Could not", as in `read s3://lake/a`. */
export function s3Failure(action: string, cause: unknown): AlluviumError {
  if (cause instanceof AlluviumError) return cause;
  const status = statusOf(cause);
  const { name, message, code } = cause as NodeJS.ErrnoException;
  const isTransient =
    status === undefined ? !isSetupFault(cause as Error) : status >= 500 || [408, 409, 429].includes(status);
  const detail = status === undefined ? messageOf(cause) || code : `${name} (${status}), ${message}`;
  const remedy = remedyFor(cause as Error);
  return new AlluviumError("STORAGE_FAILED", `Could not ${action}: ${detail}${remedy && ` ${remedy}`}`, {
    retryable: isTransient || /^(RequestTimeout|ExpiredToken)$|Throttling/.test(name),
    cause,
  });
}

function isSetupFault({ name, message }: Error): boolean {
  return name === "CredentialsProviderError" || message === "Region is missing";
}

function remedyFor(error: Error): string {
  const { name, message } = error;
  if (isSetupFault(error)) return "Set AWS_PROFILE, or AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.";
  if (name === "InvalidObjectState") return "It is archived in Glacier. Restore it with aws s3api restore-object.";
  if (name === "KMS.ThrottlingException") return "Turn on S3 Bucket Keys, or raise the KMS request quota.";
  if (name.startsWith("KMS.") || /\bkms:/.test(message))
    return "Check that the bucket's KMS key is enabled, and that its policy allows this role.";
  if (statusOf(error) !== 403) return "";
  return "Check the credentials, and that they allow s3:ListBucket as well as access to the objects.";
}
