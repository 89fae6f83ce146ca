/** docs/settings.md, from the schema that validates alluvium.yaml. */

import { settingsSchema } from "../../lib/service/settings/index.ts";
import {
  allFieldsOf,
  type Field,
  fieldTable,
  type JsonSchema,
  jsonSchemaOf,
  ownFieldsOf,
  variantsOf,
} from "./fields.ts";

const INTRODUCTION = `# Settings

<!-- Written by \`npm run reference\`. To change a description, edit the settings schema in lib/service/settings. -->

This page lists every key of \`alluvium.yaml\`. The CDK construct takes the same keys as props, and a command's \`--set\` takes
a table's keys. [Loading files](ingest.md) shows them in use.

\`\`\`yaml
tables:
  orders:
    mode: merge
    keys: [order_id]
    columns: { amount: "decimal(12,2)" }
    csv: { delimiter: ";" }
\`\`\`

A key is optional unless it is marked as required. Types, conditions and expressions are [Spark SQL](sql.md), and patterns
are [globs](sources.md#patterns). Write a duration like \`5m\`, \`6h\` or \`30d\`, and a size like \`256MB\`.`;

export function settingsPage(): string {
  const root = jsonSchemaOf(settingsSchema);
  const [tables] = variantsOf(root.properties?.tables as JsonSchema);
  const [entry] = variantsOf(tables?.additionalProperties as JsonSchema);
  const keys = ownFieldsOf(entry as JsonSchema);
  const isGroup = ({ schema }: Field): boolean => schema.properties !== undefined;
  // Their own types would spell out a whole table's settings.
  const top = ownFieldsOf(root).map((field) =>
    field.schema.type === "boolean"
      ? field
      : { ...field, schema: { type: "object", properties: {}, description: field.schema.description } as JsonSchema },
  );
  return `${[
    INTRODUCTION,
    "## At the top of the file",
    settingsTable(top),
    "## For each table",
    settingsTable(keys.filter((key) => !isGroup(key))),
    ...keys
      .filter(isGroup)
      .flatMap(({ name, schema }) => [
        `### \`${name}\``,
        schema.description,
        settingsTable(allFieldsOf(schema, `${name}.`)),
      ]),
  ].join("\n\n")}\n`;
}

function settingsTable(fields: readonly Field[]): string {
  const undescribed = fields.find(({ schema }) => !schema.description);
  if (undescribed) throw new Error(`The setting ${undescribed.name} has no description. Add one to its schema.`);
  return fieldTable("Key", fields);
}
