import { COLLECTION_FUNCTIONS } from "./collection.ts";
import { CONDITIONAL_FUNCTIONS } from "./conditional.ts";
import { CONVERSION_FUNCTIONS } from "./conversion.ts";
import { DATETIME_FUNCTIONS } from "./datetime.ts";
import type { SqlFunction } from "./definition.ts";
import { MATH_FUNCTIONS } from "./math.ts";
import { PATTERN_FUNCTIONS } from "./pattern.ts";
import { STRING_FUNCTIONS } from "./string.ts";

/** Every function that an expression may call. No other name reaches the engine. */
export const FUNCTIONS: ReadonlyMap<string, SqlFunction> = new Map(
  [
    COLLECTION_FUNCTIONS,
    CONDITIONAL_FUNCTIONS,
    CONVERSION_FUNCTIONS,
    DATETIME_FUNCTIONS,
    MATH_FUNCTIONS,
    PATTERN_FUNCTIONS,
    STRING_FUNCTIONS,
  ]
    .flatMap((family) => Object.entries(family))
    .flatMap(([names, definition]) => names.split(" ").map((name) => [name, definition] as const)),
);
