/** A file's schema. avsc checks it, and resolves its named types. */

import avsc from "avsc";
import { messageOf } from "../../../errors.ts";
import { unreadable } from "../../report/rejection.ts";

export type AvroType = avsc.Type;

/** What a schema says of a logical type, which may be anything. */
export interface Annotation {
  readonly logicalType?: unknown;
  readonly precision?: unknown;
  readonly scale?: unknown;
}

export interface AvroSchema {
  readonly root: AvroType;
  annotationOf(type: AvroType): Annotation;
  fieldsOf(record: AvroType): { readonly name: string; readonly type: AvroType }[];
}

interface Written extends Annotation {
  readonly name?: string;
  readonly fields?: readonly { readonly name: string; readonly type: unknown }[];
}

export function parseSchema(json: string): AvroSchema {
  const sources = new Map<AvroType, Written>();
  const prepared = new WeakSet<object>();
  // Writers allow field names and defaults that avsc refuses, and reading needs neither from it.
  const typeHook = (schema: unknown, options: avsc.ForSchemaOptions): AvroType | undefined => {
    if (typeof schema !== "object" || schema === null || Array.isArray(schema) || prepared.has(schema))
      return undefined;
    const written: Written = schema;
    const fields = written.fields?.map(({ name, type }, at) => {
      if (typeof name !== "string") throw new Error("a field has no name");
      return { name: `f${at}`, type };
    });
    const plain = { ...written, name: written.name || undefined, fields, default: undefined, aliases: undefined };
    prepared.add(plain);
    const type = avsc.Type.forSchema(plain as unknown as avsc.Schema, options);
    if (!sources.has(type)) sources.set(type, written);
    return type;
  };
  try {
    return {
      root: avsc.Type.forSchema(JSON.parse(json), { wrapUnions: true, omitRecordMethods: true, typeHook }),
      annotationOf: (type) => sources.get(type) ?? {},
      fieldsOf: (record) =>
        (record as avsc.types.RecordType).fields.map(({ type }, at) => ({
          name: sources.get(record)?.fields?.[at]?.name as string,
          type,
        })),
    };
  } catch (cause) {
    throw unreadable(`The Avro file's schema is not valid (${messageOf(cause).slice(0, 200)}). Correct it.`, cause);
  }
}
