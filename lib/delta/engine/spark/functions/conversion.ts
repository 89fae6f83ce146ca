import { type DataType, decimal, isInteger } from "../../../protocol/types.ts";
import { text } from "../../sql-text.ts";
import { variantOfJson } from "../../variant-nulls.ts";
import { castTo } from "../cast.ts";
import { invalidSql, type Typed } from "../typed.ts";
import {
  argument,
  choice,
  constant,
  type FunctionFamily,
  fixed,
  generic,
  type SqlFunction,
  typed,
} from "./definition.ts";

function castFunction(type: DataType): SqlFunction {
  return generic(1, 1, (value) => ({ sql: castTo(value, type), type }));
}

function jsonPath(path: Typed): string {
  const written = constant(path, "path");
  if (/^\$(\.\w+|\[\d+\])*$/.test(written)) return text(written);
  throw invalidSql(`The path '${written}' is not supported. Use only names and indexes, as in $.items[0].id.`);
}

export const CONVERSION_FUNCTIONS: FunctionFamily = {
  string: castFunction("string"),
  boolean: castFunction("boolean"),
  tinyint: castFunction("byte"),
  smallint: castFunction("short"),
  int: castFunction("integer"),
  bigint: castFunction("long"),
  float: castFunction("float"),
  double: castFunction("double"),
  decimal: castFunction(decimal(10, 0)),
  binary: castFunction("binary"),
  date: castFunction("date"),
  timestamp: castFunction("timestamp"),
  hex: generic(1, 1, (value) => {
    const source = isInteger(value.type) ? castTo(value, "long") : argument(value, "binary");
    return typed(`hex(${source})`, "string");
  }),
  unhex: fixed(["string"], "binary", (digits) => `TRY(unhex(${digits}))`),
  // Spark breaks the line after 76 characters, as MIME does.
  base64: fixed(["binary"], "string", (bytes) => {
    const lineEnd = "chr(13) || chr(10)";
    return `rtrim(regexp_replace(to_base64(${bytes}), '(.{76})', '\\1' || ${lineEnd}, 'g'), ${lineEnd})`;
  }),
  unbase64: fixed(["string"], "binary", (digits) => `from_base64(regexp_replace(${digits}, '\\s', '', 'g'))`),
  md5: fixed(["binary"], "string", (bytes) => `md5(${bytes})`),
  "sha1 sha": fixed(["binary"], "string", (bytes) => `sha1(${bytes})`),
  sha2: generic(2, 2, (value, bits) =>
    typed(`${choice(bits, "length", { "256 0": "sha256" })}(${argument(value, "binary")})`, "string"),
  ),
  uuid: fixed([], "string", () => "uuid()"),
  parse_json: fixed(["string"], "variant", (json) => variantOfJson(`CAST(${json} AS JSON)`)),
  get_json_object: generic(2, 2, (json, path) =>
    typed(`json_extract_string(TRY_CAST(${argument(json, "string")} AS JSON), ${jsonPath(path)})`, "string"),
  ),
};
