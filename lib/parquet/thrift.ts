/** Thrift's compact protocol, in which Parquet writes footers and page headers. */

import { damaged } from "./errors.ts";

const WIRE = { bool: 1, i8: 3, i16: 4, i32: 5, i64: 6, binary: 8, string: 8 } as const;
const [FALSE, DOUBLE, LIST, SET, MAP, STRUCT, UUID] = [2, 7, 9, 10, 11, 12, 13];
const MAX_DEPTH = 32;

type Kind = keyof typeof WIRE | readonly [Kind] | Struct;
type Field = readonly [id: number, kind: Kind, required?: "required"];
/** The fields that we know, in order of id. Others are skipped. */
export type Struct = { readonly [name: string]: Field };

type ValueOf<Of> = Of extends "bool"
  ? boolean
  : Of extends "binary"
    ? Uint8Array
    : Of extends "string"
      ? string
      : Of extends string
        ? number
        : Of extends readonly [infer Element]
          ? ValueOf<Element>[]
          : Of extends Struct
            ? Decoded<Of>
            : never;

export type Decoded<Of extends Struct> = {
  [Name in keyof Of as Of[Name][2] extends "required" ? Name : never]: ValueOf<Of[Name][1]>;
} & { [Name in keyof Of as Of[Name][2] extends "required" ? never : Name]?: ValueOf<Of[Name][1]> };

function wireTypeOf(kind: Kind): number {
  return typeof kind === "string" ? WIRE[kind] : Array.isArray(kind) ? LIST : STRUCT;
}

interface Index {
  readonly byId: readonly ({ name: string; kind: Kind; wire: number } | undefined)[];
  readonly required: readonly string[];
}

const indexes = new Map<Struct, Index>();

function indexOf(struct: Struct): Index {
  let index = indexes.get(struct);
  if (index) return index;
  const byId: Index["byId"][number][] = [];
  for (const [name, [id, kind]] of Object.entries(struct)) byId[id] = { name, kind, wire: wireTypeOf(kind) };
  index = { byId, required: Object.keys(struct).filter((name) => struct[name]?.[2]) };
  indexes.set(struct, index);
  return index;
}

export class ThriftReader {
  readonly #bytes: Buffer;

  constructor(
    bytes: Uint8Array,
    public position = 0,
  ) {
    this.#bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  read<Of extends Struct>(struct: Of): Decoded<Of> {
    return this.#struct(indexOf(struct), 0) as Decoded<Of>;
  }

  #struct(index: Index | undefined, depth: number): Record<string, unknown> {
    const value: Record<string, unknown> = {};
    for (let id = 0, header = this.#byte(); header !== 0; header = this.#byte()) {
      const wire = header & 15;
      id = header >> 4 ? id + (header >> 4) : this.#integer();
      const field = index?.byId[id];
      const isBool = wire === WIRE.bool || wire === FALSE;
      if (field && field.wire !== (isBool ? WIRE.bool : wire)) damaged(`its field ${field.name} has the wrong type`);
      const member = isBool ? wire === WIRE.bool : this.#value(wire, field?.kind, depth + 1);
      if (field) value[field.name] = member;
    }
    for (const name of index?.required ?? []) if (value[name] === undefined) damaged(`its field ${name} is missing`);
    return value;
  }

  /** Without a kind, the value is only passed over. */
  #value(wire: number, kind: Kind | undefined, depth: number): unknown {
    if (wire >= WIRE.i16 && wire <= WIRE.i64) return this.#integer();
    if (wire === WIRE.binary) {
      const start = this.#advance(this.#varint());
      if (kind === "string") return this.#bytes.toString("utf8", start, this.position);
      return kind && this.#bytes.subarray(start, this.position);
    }
    if (depth > MAX_DEPTH) damaged("its metadata is nested too deeply");
    if (wire === STRUCT) return this.#struct(kind && indexOf(kind as Struct), depth);
    if (wire === LIST || wire === SET) return this.#list((kind as [Kind] | undefined)?.[0], depth);
    if (wire === MAP) return this.#skipMap(depth);
    if (wire >= WIRE.bool && wire <= WIRE.i8) return this.#byte();
    return this.#advance(wire === DOUBLE ? 8 : wire === UUID ? 16 : damaged("its metadata has an unknown type"));
  }

  #list(kind: Kind | undefined, depth: number): unknown[] {
    const header = this.#byte();
    const size = header >> 4 === 15 ? this.#varint() : header >> 4;
    if (kind && size > 0 && wireTypeOf(kind) !== (header & 15)) damaged("a list in its metadata has the wrong type");
    const items: unknown[] = [];
    for (let at = 0; at < size; at++) {
      const item = this.#value(header & 15, kind, depth + 1);
      if (kind) items.push(item);
    }
    return items;
  }

  #skipMap(depth: number): void {
    const size = this.#varint();
    const types = size > 0 ? this.#byte() : 0;
    for (let at = 0; at < size * 2; at++) this.#value(at % 2 ? types & 15 : types >> 4, undefined, depth + 1);
  }

  #advance(length: number): number {
    const start = this.position;
    this.position += length;
    return this.position <= this.#bytes.length ? start : damaged("its metadata is cut short");
  }

  #byte(): number {
    return this.#bytes[this.position++] ?? damaged("its metadata is cut short");
  }

  #varint(): number {
    let value = 0;
    for (let scale = 1; scale < 2 ** 70; scale *= 128) {
      const byte = this.#byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    return damaged("a number in its metadata is too long");
  }

  #integer(): number {
    const zigzag = this.#varint();
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }
}

export function encodeThrift<Of extends Struct>(struct: Of, value: Decoded<Of>): Uint8Array {
  const bytes: number[] = [];
  const varint = (number: number): void => {
    let left = number;
    for (; left >= 128; left = Math.floor(left / 128)) bytes.push((left % 128) + 128);
    bytes.push(left);
  };
  const writeStruct = (fields: Struct, members: Record<string, unknown>): void => {
    let last = 0;
    for (const name in fields) {
      const [id, kind] = fields[name] as Field;
      const member = members[name];
      if (member === undefined) continue;
      const wire = member === false ? FALSE : wireTypeOf(kind);
      bytes.push(id - last > 15 ? wire : ((id - last) << 4) | wire);
      if (id - last > 15) varint(id * 2);
      if (kind !== "bool") write(kind, member);
      last = id;
    }
    bytes.push(0);
  };
  const write = (kind: Kind, member: unknown): void => {
    if (kind === "i8") bytes.push(member as number);
    else if (typeof member === "number") varint(member < 0 ? -2 * member - 1 : 2 * member);
    else if (kind === "string" || kind === "binary") {
      const content = Buffer.from(member as string);
      varint(content.length);
      for (const byte of content) bytes.push(byte);
    } else if (Array.isArray(member)) {
      const [element] = kind as [Kind];
      bytes.push((Math.min(member.length, 15) << 4) | wireTypeOf(element));
      if (member.length >= 15) varint(member.length);
      for (const item of member) write(element, item);
    } else writeStruct(kind as Struct, member as Record<string, unknown>);
  };
  writeStruct(struct, value);
  return Uint8Array.from(bytes);
}
