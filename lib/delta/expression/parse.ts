import { AlluviumError } from "../../errors.ts";
import type { DataType } from "../protocol/types.ts";
import * as ast from "./ast.ts";
import * as grammar from "./generated/parser.js";
import * as tokens from "./tokens.ts";

export const MAX_SQL_LENGTH = 1_000_000;
/** Brackets, calls, CASEs and types inside one another. */
export const MAX_NESTING = 64;
/** Operations applied to the result of another, as in `a + b + c`. A list under AND, OR or IN counts once. */
export const MAX_DEPTH = 200;

export interface SelectItem {
  readonly expression: ast.Expression;
  readonly alias?: string;
}

export function parseExpression(text: string): ast.Expression {
  return parseRule("WholeExpression", "expression", text);
}

export function parseType(text: string): DataType {
  return parseRule("WholeType", "type", text);
}

/** The same, but `char(n)` and `varchar(n)` stay as they are and do not become `string`. */
export function parseDeclaredType(text: string): DataType {
  const namedType = (name: string, sizes: readonly number[]): DataType =>
    /char/i.test(name) && sizes.length === 1
      ? (`${/^var/i.test(name) ? "varchar" : "char"}(${sizes[0]})` as DataType)
      : tokens.namedType(name, sizes);
  return parseRule("WholeType", "type", text, { ...tokens, namedType });
}

/** An expression that may end in `[AS] name`. */
export function parseSelectItem(text: string): SelectItem {
  return parseRule("WholeSelectItem", "expression", text);
}

export function parseColumnPath(text: string): string[] {
  return parseRule("WholePath", "column name", text);
}

/** Runs one of the grammar's entry points. `subject` names what was expected, for the error. */
export function parseRule<Result>(
  startRule: grammar.StartRuleNames,
  subject: string,
  text: string,
  meanings = tokens,
): Result {
  if (text.length > MAX_SQL_LENGTH) {
    const message = `The ${subject} has ${text.length} characters, and the limit is ${MAX_SQL_LENGTH}. Split it.`;
    throw new AlluviumError("INVALID_SQL", message);
  }
  try {
    return grammar.parse(text, { startRule, ast, tokens: meanings, maxNesting: MAX_NESTING, maxDepth: MAX_DEPTH });
  } catch (error) {
    if (!(error instanceof grammar.SyntaxError)) throw error;
    const { line, column, offset } = error.location.start;
    const reason = error.expected ? unexpected(text, offset) : error.message;
    const near = text.slice(Math.max(0, offset - 40), offset + 40).replace(/\s+/g, " ");
    const message = `Cannot read the ${subject} at line ${line}, column ${column}: ${reason}. Near: ${near}`;
    throw new AlluviumError("INVALID_SQL", message);
  }
}

function unexpected(text: string, offset: number): string {
  const token = /^(\w+|.)/su.exec(text.slice(offset, offset + 40))?.[0];
  if (token === undefined) return "it ends too soon";
  if (/^:[A-Za-z_]/.test(text.slice(offset, offset + 2))) return "a :name stands for a value, so give that in params";
  if (token.toLowerCase() === "select") return "subqueries are not supported";
  return `${JSON.stringify(token)} is not expected here. Check the syntax, and put a name with unusual characters in backticks`;
}

/** Column paths with commas between them. */
export function parseColumnList(text: string): string[][] {
  return (text.match(/(?:`[^`]*`|[^,`])+/g) ?? []).map((each) => parseColumnPath(each.trim()));
}
