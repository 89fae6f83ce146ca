import { z } from "zod";
import { problemSchema } from "./problem.ts";
import { ROW_MEDIA_TYPES, routeList } from "./routes.ts";

type Route = (typeof routeList)[number];

function jsonSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}

function parametersOf({ path, query, body, status }: Route): object[] {
  const text = { type: "string" };
  return [
    ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: "path", required: true, schema: text })),
    ...Object.entries(query?.shape ?? {}).map(([name, schema]) => ({ name, in: "query", schema: jsonSchema(schema) })),
    ...(body === "rows" && status === 202 ? [{ name: "Idempotency-Key", in: "header", schema: text }] : []),
  ];
}

function operationOf(route: Route): object {
  const { summary, body, status, response } = route;
  const content =
    body === "rows"
      ? Object.fromEntries([...ROW_MEDIA_TYPES.keys()].map((type) => [type, {}]))
      : body && { "application/json": { schema: jsonSchema(body) } };
  return {
    summary,
    parameters: parametersOf(route),
    requestBody: content && { content },
    responses: {
      [status]: { description: summary, content: { "application/json": { schema: jsonSchema(response) } } },
      default: {
        description: "A refusal or a failure",
        content: { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } },
      },
    },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, object> = {};
  for (const route of routeList) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operationOf(route) };
  }
  const sigv4 = { type: "apiKey", name: "Authorization", in: "header", "x-amazon-apigateway-authtype": "awsSigv4" };
  return {
    openapi: "3.1.0",
    info: { title: "Alluvium", version: "1" },
    paths,
    security: [{ sigv4: [] }],
    components: { schemas: { Problem: jsonSchema(problemSchema) }, securitySchemes: { sigv4 } },
  };
}
