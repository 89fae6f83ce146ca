import { parseDuration } from "../units.ts";

/** Named as delta-rs names them, in either case: `AWS_REGION`, `aws_endpoint_url`, `region` and so on. */
export type StorageOptions = Readonly<Record<string, string>>;

export type AwsService = "s3" | "dynamodb" | "sqs" | "sfn" | "glue" | "eventbridge";

/** The part of a client's configuration that every AWS SDK client accepts. */
export interface AwsClientConfig {
  readonly region?: string;
  readonly endpoint?: string;
  readonly profile?: string;
  readonly credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  readonly maxAttempts: number;
  readonly requestHandler: {
    connectionTimeout: number;
    socketTimeout: number;
    httpAgent: { maxSockets: number };
    httpsAgent: { maxSockets: number };
  };
}

/** The SDK's connection timeout also runs while a request waits for a socket, so callers limit themselves instead. */
const AGENT = { maxSockets: Infinity };

/** The first of `names` that is set. Names are given in lower case and without the optional `aws_`. */
export function storageOption(
  options: Readonly<Record<string, string | undefined>>,
  ...names: readonly string[]
): string | undefined {
  const byName = new Map(
    Object.entries(options).map(([name, value]) => [name.toLowerCase().replace(/^aws_/, ""), value]),
  );
  return names.map((name) => byName.get(name)).find((value) => value !== undefined && value !== "");
}

/** Storage options win over `environment`; whatever neither sets is left to the SDK's own search. */
export function awsClientConfig(
  options: StorageOptions = {},
  service: AwsService = "s3",
  environment: NodeJS.ProcessEnv = process.env,
): AwsClientConfig {
  const endpoint =
    storageOption(options, `endpoint_url_${service}`, "endpoint_url", ...(service === "s3" ? ["endpoint"] : [])) ??
    (environment[`AWS_ENDPOINT_URL_${service.toUpperCase()}`] || environment.AWS_ENDPOINT_URL || undefined);
  const region =
    storageOption(options, `region_${service}`, "region", "default_region") ??
    // A server that is not AWS has no regions, but a signature needs one.
    (environment.AWS_REGION || environment.AWS_DEFAULT_REGION || (endpoint && "us-east-1"));
  const accessKeyId = storageOption(options, `access_key_id_${service}`, "access_key_id");
  const secretAccessKey = storageOption(options, `secret_access_key_${service}`, "secret_access_key");
  const sessionToken = storageOption(options, "session_token", "token");
  const profile = storageOption(options, "profile");
  return {
    ...(endpoint && { endpoint }),
    ...(region && { region }),
    ...(profile && { profile }),
    ...(accessKeyId && secretAccessKey && { credentials: { accessKeyId, secretAccessKey, sessionToken } }),
    maxAttempts: 5,
    // Left alone, the SDK waits for ever on a connection that has gone quiet.
    requestHandler: {
      connectionTimeout: parseDuration(storageOption(options, "connect_timeout") ?? "10s"),
      socketTimeout: 60_000,
      httpAgent: AGENT,
      httpsAgent: AGENT,
    },
  };
}
