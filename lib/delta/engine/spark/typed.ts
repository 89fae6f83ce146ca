import { AlluviumError } from "../../../errors.ts";
import type { DataType } from "../../protocol/types.ts";

/** Engine SQL that can stand as an operand without brackets, and the Spark type of its value. */
export interface Typed {
  readonly sql: string;
  readonly type: DataType;
  /** The value's text, where it was written as a literal other than NULL. */
  readonly literal?: string;
}

/** An expression that parses, but that Spark would not accept or that has no faithful translation. */
export function invalidSql(message: string): AlluviumError {
  return new AlluviumError("INVALID_SQL", message);
}
