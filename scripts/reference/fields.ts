/** A schema as a flat list of its fields, and that list as a Markdown table. */

import { z } from "zod";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export interface Field {
  /** With dots between nested names, and `[]` after a list of objects. */
  readonly name: string;
  readonly schema: JsonSchema;
  readonly isRequired: boolean;
}

export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, { io: "input" });
}

/** The alternatives of a union, or else the schema itself. */
export function variantsOf(schema: JsonSchema): JsonSchema[] {
  return schema.anyOf ?? schema.oneOf ?? [schema];
}

export function ownFieldsOf({ properties = {}, required = [] }: JsonSchema): Field[] {
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    schema: schema as JsonSchema,
    isRequired: required.includes(name),
  }));
}

export function allFieldsOf(schema: JsonSchema, prefix = ""): Field[] {
  return ownFieldsOf(schema).flatMap((field) => {
    const name = prefix + field.name;
    const inner = variantsOf(field.schema).flatMap((each) =>
      each.items ? allFieldsOf(each.items as JsonSchema, `${name}[].`) : allFieldsOf(each, `${name}.`),
    );
    return [{ ...field, name }, ...inner];
  });
}

export function fieldTable(heading: string, fields: readonly Field[]): string {
  const rows = fields.map(({ name, schema, isRequired }) => {
    const hasDefault = schema.default !== undefined;
    const meaning = [
      isRequired && "Required.",
      schema.description,
      hasDefault && `Default: \`${schema.default}\`.`,
    ].filter(Boolean);
    return [`\`${name}\``, typeOf(schema), meaning.join(" ")];
  });
  return table([heading, "Type", "Meaning"], rows);
}

export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  return [headings, headings.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}

function typeOf(schema: JsonSchema): string {
  const variants = variantsOf(schema);
  if (variants.length > 1) return variants.map(typeOf).join(" or ");
  const choices = schema.const === undefined ? schema.enum : [schema.const];
  if (choices) return choices.map((choice) => `\`${choice}\``).join(" or ");
  if (schema.type === "array") return `list of ${innerTypeOf(schema.items)}`;
  if (schema.type === "object" && !schema.properties) return `map of ${innerTypeOf(schema.additionalProperties)}`;
  if (schema.format === "date-time") return "ISO 8601 time";
  // Zod gives every integer the bounds of a safe one, which say nothing.
  const hasRange = schema.minimum !== undefined && (schema.maximum ?? Infinity) < Number.MAX_SAFE_INTEGER;
  return hasRange
    ? `${schema.type}, ${schema.minimum} to ${schema.maximum}`
    : [schema.type ?? "any"].flat().join(" or ");
}

function innerTypeOf(schema: unknown): string {
  const type = typeOf(schema as JsonSchema);
  return type.includes(" or ") ? `(${type})` : type;
}
