import { DuckDBInstance } from "@duckdb/node-api";
import { translate } from "../../../../lib/delta/engine/spark/translate.ts";
import { engineType } from "../../../../lib/delta/engine/sql-text.ts";
import { parseExpression } from "../../../../lib/delta/expression/parse.ts";
import { decimalOf } from "../../../../lib/delta/protocol/types.ts";

function isoTime(micros) {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const seconds = new Date(Number((micros - fraction) / 1000n)).toISOString().slice(0, -5);
  return `${seconds}.${String(fraction).padStart(6, "0")}`;
}

function decimalText({ value, scale }) {
  const digits = String(value < 0n ? -value : value).padStart(scale + 1, "0");
  return `${value < 0n ? "-" : ""}${scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits}`;
}

/** An engine value in the form that the Spark peer gives. */
function exact(value, type) {
  if (value === null) return null;
  if (type.type === "array") return value.items.map((item) => exact(item, type.elementType));
  if (type.type === "map") {
    return new Map(value.entries.map((entry) => [exact(entry.key, type.keyType), exact(entry.value, type.valueType)]));
  }
  if (type.type === "struct") {
    return Object.fromEntries(type.fields.map((each) => [each.name, exact(value.entries[each.name], each.type)]));
  }
  if (decimalOf(type)) return decimalText(value);
  if (type === "binary") return new Uint8Array(value.bytes);
  if (type === "date") return isoTime(BigInt(value.days) * 86_400_000_000n).split("T")[0];
  if (type === "timestamp") return `${isoTime(value.micros)}Z`;
  return type === "timestamp_ntz" ? isoTime(value.micros) : value;
}

export async function openEvaluator() {
  const instance = await DuckDBInstance.create(":memory:", {
    threads: "1",
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
  });
  const connection = await instance.connect();
  await connection.run("SET TimeZone = 'UTC'");
  const query = async (sql) => (await connection.runAndReadAll(sql)).getRows();

  /** The values of translated SQL, which must have the engine type that its Spark type claims. */
  async function values({ sql, type }, rest = "") {
    const rows = await query(`SELECT ${sql}, typeof(${sql}), typeof(NULL::${engineType(type)}) ${rest}`);
    for (const [, actual, claimed] of rows) {
      if (actual !== claimed) throw new TypeError(`The engine gave ${actual} for ${claimed}`);
    }
    return rows.map(([value]) => exact(value, type));
  }

  return {
    query,
    values,
    evaluate: async (text) => (await values(translate(parseExpression(text), [])))[0],
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}
