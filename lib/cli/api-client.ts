import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { AlluviumError, messageOf } from "../errors.ts";
import { type ApiClient, type Send, apiClient as unsignedClient } from "../service/api/client.ts";
import { awsClientConfig } from "../storage/aws-config.ts";

export type { ApiClient } from "../service/api/client.ts";

/** Calls a local service as it is, and a deployed one with the user's AWS credentials. */
export function apiClient(baseUrl: string): ApiClient {
  return unsignedClient(baseUrl, senderFor(baseUrl));
}

export function senderFor(baseUrl: string): Send {
  const { protocol, hostname = "" } = URL.canParse(baseUrl) ? new URL(baseUrl) : ({} as Partial<URL>);
  if (protocol === "http:" && /^(127\.0\.0\.1|localhost)$/.test(hostname)) return fetch;
  if (protocol !== "https:")
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `"${baseUrl}" is not an API's address. Give the https URL that the stack printed.`,
    );
  const region = /\.execute-api\.([a-z\d-]+)\./.exec(hostname)?.[1] ?? awsClientConfig().region;
  if (!region) throw new AlluviumError("INVALID_ARGUMENT", `${hostname} does not name its region. Set AWS_REGION.`);
  return signingSender(region);
}

/** Signs with the SDK's own signer and credentials, which every one of its clients has. */
export function signingSender(region: string): Send {
  let client: DynamoDBClient | undefined;
  return async (url, request) => {
    client ??= new (await import("@aws-sdk/client-dynamodb")).DynamoDBClient({ region });
    await client.config.credentials().catch((cause: unknown) => {
      throw new AlluviumError(
        "FORBIDDEN",
        `No AWS credentials were found (${messageOf(cause)}). Log in, or set AWS_PROFILE.`,
        { cause },
      );
    });
    // Signers disagree on whether a plus in a query is a space.
    const address = new URL(url.search.replaceAll("+", "%20"), url);
    const { protocol, hostname, host, pathname: path, searchParams } = address;
    const { method = "GET", body } = request;
    const headers = { ...Object.fromEntries(new Headers(request.headers)), host };
    const signed = await (await client.config.signer()).sign(
      { method, protocol, hostname, path, query: Object.fromEntries(searchParams), headers, body },
      { signingService: "execute-api", signingRegion: region },
    );
    return fetch(address, { ...request, headers: signed.headers });
  };
}
