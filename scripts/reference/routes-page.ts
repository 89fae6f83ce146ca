/** docs/routes.md, from the table of routes that validates the HTTP API's requests. */

import { ROW_MEDIA_TYPES, routeList } from "../../lib/service/api/routes.ts";
import { allFieldsOf, fieldTable, type JsonSchema, jsonSchemaOf, ownFieldsOf, table, variantsOf } from "./fields.ts";

type Route = (typeof routeList)[number];

const INTRODUCTION = `# HTTP routes

<!-- Written by \`npm run reference\`. To change a description, edit the routes in lib/service/api. -->

This page lists every route, with its parameters and the [grant](deploying.md#grants) that a caller needs on AWS.
[Using the HTTP API](api.md) has examples, errors and limits. \`GET /openapi.json\` gives the full type of every reply.`;

const GRANTS: Readonly<Record<Route["access"], string>> = {
  read: "`grantRead`",
  write: "`grantWrite`",
  undo: "`grantUndo`",
  all: "`grantRead` on every table",
  any: "Any of the API's grants",
  job: "The grant that starts such a job",
};

export function routesPage(): string {
  const index = routeList.map(({ key, summary, access }) => [
    `[\`${key}\`](#${anchorOf(key)})`,
    summary,
    GRANTS[access],
  ]);
  return `${[
    INTRODUCTION,
    table(["Route", "Purpose", "Grant"], index),
    ...routeList.flatMap(sectionOf),
    "## Content types",
    "A route that takes a file as its body accepts these values of `Content-Type`:",
    [...ROW_MEDIA_TYPES.keys()].map((type) => `- \`${type}\``).join("\n"),
  ].join("\n\n")}\n`;
}

function anchorOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\w ]/g, "")
    .replaceAll(" ", "-");
}

function sectionOf(route: Route): string[] {
  const { key, summary, query, body } = route;
  const parameters = query ? [fieldTable("Query parameter", ownFieldsOf(jsonSchemaOf(query)))] : [];
  return [`## \`${key}\``, `${summary}.`, ...parameters, ...bodyOf(body), ...replyOf(route)];
}

function bodyOf(body: Route["body"]): string[] {
  if (!body) return [];
  if (body === "rows") return ["The body is the file itself, in one of the [content types](#content-types)."];
  const variants = variantsOf(jsonSchemaOf(body));
  const tables = variants.map((variant) => fieldTable("Body field", ownFieldsOf(variant)));
  return variants.length > 1 ? ["The body takes one of these forms.", ...tables] : tables;
}

/** Names the reply's fields, and explains those that have a description. */
function replyOf({ status, response }: Route): string[] {
  const schema: JsonSchema = jsonSchemaOf(response);
  const names = ownFieldsOf(schema).map(({ name }) => `\`${name}\``);
  const explained = allFieldsOf(schema)
    .filter((field) => field.schema.description)
    .map((field) => ({ ...field, isRequired: false }));
  return [
    names.length > 0 ? `Replies ${status} with ${names.join(", ")}.` : `Replies ${status}.`,
    ...(explained.length > 0 ? [fieldTable("Reply field", explained)] : []),
  ];
}
