/** The IAM actions and resources that one request to S3, DynamoDB or SQS needs. Resources are names, not ARNs. */
export function permissionsFor({ method, path, target, input }) {
  if (target) {
    const [service, action] = target.split(".");
    const resource = input.QueueUrl ?? [input.TableName, input.IndexName].filter(Boolean).join("/index/");
    return [{ action: `${service.startsWith("DynamoDB") ? "dynamodb" : "sqs"}:${action}`, resource }];
  }
  const { pathname, searchParams: query } = new URL(path, "http://127.0.0.1");
  const [bucket, ...rest] = decodeURIComponent(pathname).split("/").filter(Boolean);
  const resource = [bucket, ...rest].join("/");
  if (query.has("delete")) return [{ action: "s3:DeleteObject", resource: `${bucket}/any` }];
  if (rest.length === 0)
    return [{ action: query.has("versions") ? "s3:ListBucketVersions" : "s3:ListBucket", resource }];
  if (method === "DELETE") return [{ action: "s3:AbortMultipartUpload", resource }];
  if (method === "PUT" || method === "POST") return [{ action: "s3:PutObject", resource }];
  return [
    { action: query.has("versionId") ? "s3:GetObjectVersion" : "s3:GetObject", resource },
    // Needed for a missing key to be reported as missing.
    { action: "s3:ListBucket", resource: bucket },
  ];
}

export function allows(statements, { action, resource }) {
  const matches = (pattern) => new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`).test(resource);
  return statements.some(({ actions, resources }) => actions.includes(action) && resources.some(matches));
}
