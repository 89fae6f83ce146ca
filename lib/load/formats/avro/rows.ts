/** From Avro's records to lines of the exact reader's spool. */

import type avsc from "avsc";
import { MAX_COLUMNS, MAX_NESTING } from "../../../delta/protocol/schema.ts";
import { field, type StructType, struct } from "../../../delta/protocol/types.ts";
import { AlluviumError } from "../../../errors.ts";
import { sameColumn } from "../../reading/columnar-reader.ts";
import type { ReadOptions } from "../../reading/format.ts";
import { MAX_ROW_BYTES, unreadable } from "../../report/rejection.ts";
import { cleanName } from "../../schema/names.ts";
import type { Cursor } from "./cursor.ts";
import { type Decoder, type Place, scalarDecoder, stringJson } from "./scalars.ts";
import type { AvroSchema, AvroType } from "./schema.ts";

/** The unions that Spark reads as their wider type. */
const WIDENED = new Map<string, "long" | "double">([
  ["integer,long", "long"],
  ["double,float", "double"],
]);

type Member = Decoder & { readonly name: string };

export class RowDecoder {
  readonly schema: StructType;
  hasFaults = false;
  readonly #members: (cursor: Cursor) => string;
  #types = 0;
  #row = 0;
  #fault?: string;

  constructor(
    private readonly avro: AvroSchema,
    { nanoseconds }: Pick<ReadOptions, "nanoseconds">,
  ) {
    // Spark too makes one column of a file whose values are not records.
    const fields = isRecord(avro.root) ? avro.fieldsOf(avro.root) : [{ name: "value", type: avro.root }];
    if (fields.length === 0) throw unreadable("The Avro file's records have no fields. Give them one.");
    const columns = withCleanNames(fields).map(({ name, type }) => {
      const place = this.#place(name, nanoseconds(name));
      return { name, ...this.#decoder(type, place, isRecord(avro.root) ? [avro.root] : []) };
    });
    this.schema = structOf(columns);
    this.#members = this.#membersReader(columns.map((column, at) => ({ ...column, name: `c${at}` })));
  }

  /** With its line end. */
  line(cursor: Cursor): string {
    this.#row++;
    this.#fault = undefined;
    const members = this.#members(cursor);
    return `{${members},${this.#fault ? `"fault":${JSON.stringify(this.#fault)},` : ""}"line":${this.#row}}\n`;
  }

  #place(column: string, nanoseconds: Place["nanoseconds"]): Place {
    const fault = (message: string): string => {
      this.hasFaults = true;
      this.#fault ??= `column ${column}: ${message}`;
      return "null";
    };
    return { column, nanoseconds, fault, tooLong: () => this.#tooLong() };
  }

  #tooLong(): never {
    const limit = `Row ${this.#row} of the Avro file is longer than ${MAX_ROW_BYTES / 2 ** 20} MB, or damaged.`;
    throw new AlluviumError("LIMIT_EXCEEDED", `${limit} Shorten it, or land the file again.`);
  }

  #decoder(type: AvroType, place: Place, parents: readonly AvroType[]): Decoder {
    if (parents.includes(type))
      throw unreadable(
        `Column ${place.column} has the type ${type.name}, which holds itself. Write it flat, or as JSON text.`,
      );
    if (type.typeName.startsWith("union"))
      return this.#union((type as avsc.types.WrappedUnionType).types, place, parents);
    // A short schema can stand for very many columns, by naming each type twice in the next.
    if (++this.#types > 2 * MAX_COLUMNS || parents.length > MAX_NESTING) {
      const limits = `more than ${MAX_COLUMNS} columns, or nests more than ${MAX_NESTING} deep`;
      throw new AlluviumError("LIMIT_EXCEEDED", `The Avro file has ${limits}. Simplify its schema.`);
    }
    const inner = (child: unknown): Decoder => this.#decoder(child as AvroType, place, [...parents, type]);
    if (type.typeName === "array") return this.#array(inner((type as avsc.types.ArrayType).itemsType));
    if (type.typeName === "map") return this.#map(inner((type as avsc.types.MapType).valuesType), place);
    if (!isRecord(type)) return scalarDecoder(type, this.avro.annotationOf(type), place);
    const members = withCleanNames(this.avro.fieldsOf(type)).map((each) => ({ name: each.name, ...inner(each.type) }));
    // Neither the engine nor Parquet has a struct with no fields.
    if (members.length === 0) return { type: "string", read: () => '"{}"' };
    const read = this.#membersReader(members);
    return { type: structOf(members), read: (cursor) => `{${read(cursor)}}` };
  }

  #membersReader(members: readonly Member[]): (cursor: Cursor) => string {
    const slots = members.map(({ name, read }, at) => ({ key: `${at > 0 ? "," : ""}${JSON.stringify(name)}:`, read }));
    return (cursor) => {
      let json = "";
      for (const { key, read } of slots) {
        json += key + read(cursor);
        if (json.length > MAX_ROW_BYTES) this.#tooLong();
      }
      return json;
    };
  }

  /** As in Spark, several types become a struct with a field for each, of which one is set. */
  #union(types: readonly AvroType[], place: Place, parents: readonly AvroType[]): Decoder {
    const branches = types.map((type) => this.#decoder(type, place, parents));
    const valued = branches.filter(({ type }) => type !== "void");
    const single =
      valued.length > 1 ? WIDENED.get(String(valued.map(({ type }) => type).sort())) : (valued[0]?.type ?? "void");
    if (single) return { type: single, read: (cursor) => cursor.choice(branches).read(cursor) };
    const readers = branches.map((branch) => {
      const at = valued.indexOf(branch);
      return at < 0 ? branch.read : (cursor: Cursor) => `{"member${at}":${branch.read(cursor)}}`;
    });
    const type = struct(valued.map((branch, at) => field(`member${at}`, branch.type)));
    return { type, read: (cursor) => cursor.choice(readers)(cursor) };
  }

  #array({ type, read }: Decoder): Decoder {
    return {
      type: { type: "array", elementType: type, containsNull: true },
      read: (cursor) => `[${this.#items(cursor, read)}]`,
    };
  }

  #map({ type, read }: Decoder, place: Place): Decoder {
    return {
      type: { type: "map", keyType: "string", valueType: type, valueContainsNull: true },
      read: (cursor) => {
        const keys = new Set<string>();
        let repeats = false;
        const entries = this.#items(cursor, () => {
          const key = stringJson(cursor, place);
          repeats ||= keys.has(key);
          keys.add(key);
          return `${key}:${read(cursor)}`;
        });
        return repeats ? place.fault("a map has the same key twice. Remove one.") : `{${entries}}`;
      },
    };
  }

  #items(cursor: Cursor, read: Decoder["read"]): string {
    const items: string[] = [];
    let length = 0;
    for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
      // An item may take no bytes in the file, but takes at least a digit and a comma here.
      if (length + 2 * count > MAX_ROW_BYTES) this.#tooLong();
      for (; count > 0; count--) {
        const item = read(cursor);
        length += item.length + 1;
        if (length > MAX_ROW_BYTES) this.#tooLong();
        items.push(item);
      }
    }
    return items.join(",");
  }
}

function isRecord({ typeName }: AvroType): boolean {
  return typeName === "record" || typeName === "error";
}

function structOf(members: readonly Member[]): StructType {
  return struct(members.map(({ name, type }) => field(name, type)));
}

/** The engine cannot read two fields whose names differ only in case. */
function withCleanNames<Field extends { readonly name: string }>(fields: readonly Field[]): Field[] {
  const spellings = new Map<string, string>();
  return fields.map((each, at) => {
    const name = cleanName(each.name) || `_c${at}`;
    const earlier = spellings.get(name.toLowerCase());
    if (earlier !== undefined) throw sameColumn(earlier, each.name, name);
    spellings.set(name.toLowerCase(), each.name);
    return { ...each, name };
  });
}
