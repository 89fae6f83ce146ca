import { AlluviumError } from "../../../errors.ts";
import { isDatetime, microsOf } from "../../expression/datetime-text.ts";
import { fitsDecimal } from "../../expression/decimal-text.ts";
import { type DataType, isFloating, isInteger, typeName } from "../../protocol/types.ts";
import { engineType, text } from "../sql-text.ts";

const INTEGER_BITS = { byte: 8, short: 16, integer: 32, long: 64 } as const;

export function nullOf(type: DataType): string {
  return `CAST(NULL AS ${engineType(type)})`;
}

/**
 * A constant for text that plainly is a value of `type`, so that the engine can compare it with a file's
 * statistics and a long IN list stays small. Undefined where it takes the full cast to tell.
 */
export function plainConstant(value: string, type: DataType): string | undefined {
  if (typeof type !== "string") {
    throw new AlluviumError("INVALID_ARGUMENT", `A literal cannot be a ${typeName(type)}. Build it with a function.`);
  }
  if (isDatetime(type)) {
    const micros = microsOf(value, type);
    if (micros === undefined) return undefined;
    const wall = `make_timestamp(${micros}::BIGINT)`;
    if (type === "timestamp") return `make_timestamptz(${micros}::BIGINT)`;
    return type === "date" ? `CAST(${wall} AS DATE)` : wall;
  }
  if (type === "binary") return `encode(${text(value)})`;
  return isPlain(value, type) ? `${text(value)}::${engineType(type)}` : undefined;
}

function isPlain(value: string, type: DataType): boolean {
  if (type === "string") return true;
  if (type === "boolean") return value === "true" || value === "false";
  if (isFloating(type)) {
    const fits = Number.isFinite(type === "float" ? Math.fround(Number(value)) : Number(value));
    return /^(NaN|-?Infinity)$/.test(value) || (fits && /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(value));
  }
  if (!isInteger(type)) return fitsDecimal(value, type);
  return /^-?\d+$/.test(value) && BigInt.asIntN(INTEGER_BITS[type], BigInt(value)) === BigInt(value);
}
