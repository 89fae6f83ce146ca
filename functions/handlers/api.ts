import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import { dispatch } from "../../lib/service/api/dispatch.ts";
import { deadlineOf } from "../../lib/service/deadline.ts";
import type { InvocationContext } from "../../lib/service/handlers.ts";
import type { Service } from "../../lib/service/service.ts";

/** Answers a request that API Gateway has routed and authorised. */
export function api(
  service: Service,
  event: APIGatewayProxyEventV2,
  context: InvocationContext,
): Promise<APIGatewayProxyStructuredResultV2> {
  const request = {
    routeKey: event.routeKey,
    parameters: event.pathParameters ?? {},
    query: event.queryStringParameters ?? {},
    headers: event.headers,
    body: event.isBase64Encoded ? Buffer.from(event.body ?? "", "base64") : (event.body ?? ""),
  };
  return dispatch(service, request, deadlineOf(context).signal);
}
