/** Avro files of one block, with Iceberg's field ids in their schemas. Every `long` is a bigint. */

import { randomBytes } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import avsc from "avsc";

const LONG = avsc.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: bigint) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === "bigint",
  compare: (left: bigint, right: bigint) => Number(left - right),
});

const CONTAINER = avsc.Type.forSchema({
  type: "record",
  name: "container",
  fields: [
    { name: "magic", type: { type: "fixed", name: "magic", size: 4 } },
    { name: "metadata", type: { type: "map", values: "string" } },
    { name: "marker", type: { type: "fixed", name: "marker", size: 16 } },
    { name: "count", type: "long" },
    { name: "block", type: "bytes" },
    { name: "end", type: "marker" },
  ],
});

/** Annotations on a `long` would hide it from the registry, and do not change its bytes. */
function typeOf(schemaText: string): avsc.Type {
  const schema = JSON.parse(schemaText, (_, node) => (node?.type === "long" && !node.name ? "long" : node));
  return avsc.Type.forSchema(schema, { registry: { long: LONG }, wrapUnions: false, omitRecordMethods: true });
}

export function encodeAvro(
  schema: object,
  records: readonly object[],
  extra: Readonly<Record<string, string>>,
): Buffer {
  const [schemaText, marker] = [JSON.stringify(schema), randomBytes(16)];
  const type = typeOf(schemaText);
  const file = CONTAINER.toBuffer({
    magic: Buffer.from("Obj\x01"),
    metadata: { ...extra, "avro.schema": schemaText, "avro.codec": "deflate" },
    marker,
    count: records.length,
    block: deflateRawSync(Buffer.concat(records.map((record) => type.toBuffer(record)))),
    end: marker,
  });
  // Some readers stumble on an empty block.
  return records.length > 0 ? file : file.subarray(0, file.indexOf(marker) + marker.length);
}

/** Reads only what `encodeAvro` wrote. */
export function decodeAvro<Item>(file: Uint8Array): Item[] {
  const { value: container } = CONTAINER.decode(Buffer.from(file));
  if (!container) return [];
  const [type, block] = [typeOf(container.metadata["avro.schema"]), inflateRawSync(container.block)];
  let offset = 0;
  return Array.from({ length: container.count }, () => {
    const decoded = type.decode(block, offset);
    offset = decoded.offset;
    return decoded.value;
  });
}

/** A file of `encodeAvro`'s with other records, under the same schema and header. */
export function withRecords(file: Uint8Array, records: readonly object[]): Buffer {
  const { metadata } = CONTAINER.decode(Buffer.from(file)).value;
  return encodeAvro(JSON.parse(metadata["avro.schema"]), records, metadata);
}

/** The fields of a record, from their Iceberg ids, names and types. A type in brackets is optional. */
export function record(name: string, fields: readonly (readonly [id: number, name: string, type: unknown])[]): object {
  return {
    type: "record",
    name,
    fields: fields.map(([id, name, type]) => ({
      name,
      "field-id": id,
      ...(Array.isArray(type) ? { type: ["null", ...type], default: null } : { type }),
    })),
  };
}
