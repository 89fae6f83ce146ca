import { AlluviumError } from "../../../errors.ts";
import { type DataType, findField, isStruct, quoteName, type StructType, sameName } from "../../protocol/types.ts";
import { invalidSql } from "./typed.ts";

/** A table whose columns an expression may name. The engine's columns have the schema's exact names and types. */
export interface Scope {
  readonly schema: StructType;
  /** What the user may write before a column's name, in any case. */
  readonly alias?: string;
  /** The table's alias in the engine's query. */
  readonly sqlAlias?: string;
}

export interface ResolvedColumn {
  /** An index into the scopes. */
  readonly scope: number;
  /** In the schema's own case, without the alias. */
  readonly path: string[];
  readonly type: DataType;
}

const MOST_NAMES_LISTED = 50;

/** As `Engine.hidden` makes them. */
const HIDDEN_NAME = /(^|\.)_[a-zA-Z]+\d*_[\da-f]{8}$/;

function columnNotFound(written: readonly string[], all: readonly string[]): AlluviumError {
  const known = all.filter((name) => !HIDDEN_NAME.test(name));
  const more = known.length > MOST_NAMES_LISTED ? ` and ${known.length - MOST_NAMES_LISTED} more` : "";
  const remedy =
    known.length === 0
      ? "No column can be used here; put text in quotes."
      : `Choose from: ${known.slice(0, MOST_NAMES_LISTED).join(", ")}${more}.`;
  return new AlluviumError("COLUMN_NOT_FOUND", `There is no column ${written.map(quoteName).join(".")}. ${remedy}`);
}

/** As in Spark, a first name that could be either an alias or a struct column is the alias. */
export function resolveColumn(path: readonly string[], scopes: readonly Scope[]): ResolvedColumn {
  const [first = "", second] = path;
  const holding = (name: string, accepts: (scope: Scope) => boolean): number[] =>
    scopes.flatMap((scope, at) => (accepts(scope) && findField(scope.schema, name) ? [at] : []));
  const qualified = second === undefined ? [] : holding(second, ({ alias }) => !!alias && sameName(alias, first));
  const [scope, rival] = qualified.length > 0 ? qualified : holding(first, () => true);
  const prefix = ({ alias }: Scope): string => (alias && scopes.length > 1 ? `${quoteName(alias)}.` : "");
  if (scope === undefined) {
    const known = scopes.flatMap((each) => each.schema.fields.map(({ name }) => prefix(each) + quoteName(name)));
    throw columnNotFound(path, known);
  }
  const written = path.map(quoteName).join(".");
  if (rival !== undefined) {
    const choices = [scope, rival].map((at) => prefix(scopes[at] as Scope) + written).join(" or ");
    throw invalidSql(`The column ${written} is in more than one table. Put its table's alias first: ${choices}.`);
  }
  const resolved: string[] = [];
  let type: DataType = (scopes[scope] as Scope).schema;
  for (const name of qualified.length > 0 ? path.slice(1) : path) {
    ({ name: resolved[resolved.length], type } = memberOf(type, name, path, resolved));
  }
  return { scope, path: resolved, type };
}

/** What `.name` gives: a struct's field, that field of every struct in an array, or a map's value. */
export function memberOf(
  type: DataType,
  name: string,
  written: readonly string[],
  parent: readonly string[] = [],
): { name: string; type: DataType } {
  if (typeof type !== "string" && type.type === "map") return { name, type: type.valueType };
  const holder = typeof type !== "string" && type.type === "array" ? type.elementType : type;
  const member = isStruct(holder) ? findField(holder, name) : undefined;
  if (!member) {
    const paths = isStruct(holder) ? holder.fields.map((each) => [...parent, each.name]) : [parent];
    throw columnNotFound(written, paths.map((each) => each.map(quoteName).join(".")).filter(Boolean));
  }
  if (holder === type) return member;
  return { name: member.name, type: { type: "array", elementType: member.type, containsNull: true } };
}
