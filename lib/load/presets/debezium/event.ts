/** Finds the change event in a record: whole, flattened by `ExtractNewRecordState`, and with or without its schema. */

import { kindOf } from "../../reading/json-value.ts";
import { BadRow } from "../../report/rejection.ts";

export type Json = Readonly<Record<string, unknown>>;

/** A Kafka Connect schema, as the JSON converter writes it. */
export interface ConnectSchema {
  readonly type?: string;
  readonly name?: string;
  readonly field?: string;
  readonly parameters?: Readonly<Record<string, string>>;
  readonly fields?: readonly ConnectSchema[];
  readonly items?: ConnectSchema;
  readonly values?: ConnectSchema;
}

export interface ChangeEvent {
  /** Create, update, delete, read by a snapshot, or truncate. */
  readonly operation: "c" | "u" | "d" | "r" | "t";
  readonly row: Json;
  readonly source: Json;
  /** The schema of each column, if the record has one. */
  readonly fields?: ReadonlyMap<string, ConnectSchema>;
  readonly isFlattened: boolean;
}

const OPERATIONS = ["c", "u", "d", "r", "t"];
/** What the transform's `add.fields` can add, with or without `source_` before a field of the source. */
const ADDED_FIELD =
  /^__(?:(?:source|transaction)_\w+|op|deleted|ts_[mun]s|version|connector|name|snapshot|db|sequence|schema|table|txId|lsn|xmin|server_id|gtid|file|pos|row|thread|query|scn|commit_lsn|change_lsn|event_serial_no|ord)$/;
const UNION_BRANCH = /^(?:string|int|long|float|double|boolean|bytes|array|map|[\w-]+(?:\.[\w-]+)+)$/;

const isObject = (value: unknown): value is Json => kindOf(value) === "object";

/** Undefined for a tombstone or a message, which has no row. */
export function eventOf(record: unknown): ChangeEvent | BadRow | undefined {
  const isWrapped = isObject(record) && "payload" in record && !("op" in record) && !isFlattened(record);
  const [event, schema] = isWrapped ? [record.payload, record.schema as ConnectSchema | undefined] : [record];
  if (event === null || (isObject(event) && event.op === "m")) return undefined;
  const found = isObject(event) ? (isFlattened(event) ? flattened(event, schema) : whole(event, schema)) : undefined;
  if (found && OPERATIONS.includes(found.operation)) return found;
  return new BadRow(
    "the record is not a Debezium change event, with op and before or after, or with __op or __deleted. Land whole events, or drop the preset.",
  );
}

function isFlattened(event: Json): boolean {
  return (
    !(("after" in event || "before" in event) && "op" in event) &&
    Object.keys(event).some((key) => ADDED_FIELD.test(key))
  );
}

function whole(event: Json, schema: ConnectSchema | undefined): ChangeEvent | undefined {
  const operation = event.op as ChangeEvent["operation"];
  const side = operation === "d" ? "before" : "after";
  const written = operation === "t" ? {} : event[side];
  if (!isObject(written)) return undefined;
  // Avro's JSON wraps each optional value in an object that names its type, and a row in one that ends in .Value.
  const isAvro = Object.keys(written).length === 1 && Object.keys(written)[0]?.endsWith(".Value");
  const row = isAvro ? withoutUnions(branchOf(written) as Json) : written;
  const fields = fieldsOf(
    Array.isArray(schema?.fields) ? schema.fields.find(({ field }) => field === side) : undefined,
  );
  return {
    operation,
    row,
    source: isObject(event.source) ? withoutUnions(event.source) : {},
    fields,
    isFlattened: false,
  };
}

function flattened(event: Json, schema: ConnectSchema | undefined): ChangeEvent {
  const entries = Object.entries(event);
  const added = (prefix: RegExp): [string, unknown][] =>
    entries.flatMap(([key, value]) =>
      ADDED_FIELD.test(key) && prefix.test(key) ? [[key.replace(prefix, ""), branchOf(value)]] : [],
    );
  // `__ts_ms` is when the connector saw the event, so the source's own time replaces it.
  const source = Object.fromEntries([...added(/^__/), ...added(/^__source_/)]);
  const operation = (String(source.deleted) === "true" ? "d" : (source.op ?? "u")) as ChangeEvent["operation"];
  const row = Object.fromEntries(entries.filter(([key]) => !ADDED_FIELD.test(key)));
  return { operation, row, source, fields: fieldsOf(schema), isFlattened: true };
}

function fieldsOf(struct: ConnectSchema | undefined): Map<string, ConnectSchema> | undefined {
  return Array.isArray(struct?.fields) ? new Map(struct.fields.map((each) => [each?.field ?? "", each])) : undefined;
}

function branchOf(value: unknown): unknown {
  const [only, other] = isObject(value) ? Object.entries(value) : [];
  return only && !other && UNION_BRANCH.test(only[0]) ? only[1] : value;
}

function withoutUnions(object: Json): Json {
  const plain = (value: unknown): unknown => (Array.isArray(value) ? value.map(branchOf) : value);
  return Object.fromEntries(Object.entries(object ?? {}).map(([key, value]) => [key, plain(branchOf(value))]));
}
