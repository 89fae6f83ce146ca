/** Carries rows that were read under one definition of a table through its later ones. */

import { AlluviumError, hasCode } from "../../../errors.ts";
import { columnOrigins } from "../../protocol/column-origins.ts";
import { allFields, mapFields } from "../../protocol/schema.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import { field, type StructField, struct, typeName } from "../../protocol/types.ts";
import { rebuild } from "../nested.ts";
import type { Relation, SqlColumn } from "../relation.ts";
import { nullOf } from "../spark/literal.ts";
import { identifier } from "../sql-text.ts";
import { convertExactly, firstFault } from "./exactly.ts";

export interface DefinitionAt {
  /** The commit that set it. */
  readonly version: number;
  readonly definition: TableDefinition;
}

export interface Carrier {
  /** The columns to read, by their first names. */
  readonly needs: readonly string[];
  /** False if every value is sure to fit, so that `check` can be spared. */
  readonly mayFail: boolean;
  /** Refuses rows with a value that a later type does not hold exactly. */
  check(rows: Relation): Promise<void>;
  /** Gives the wanted columns of the last definition. A value that `check` would refuse is null. */
  apply(rows: Relation): Relation;
}

interface Step {
  readonly version: number;
  readonly columns: readonly SqlColumn[];
  readonly fault: string | undefined;
}

/**
 * It goes one definition at a time, as the table did, so that a row reads the same whichever file it comes from.
 * `kept` are columns beside the table's, which pass through.
 */
export function carrier(
  definitions: readonly DefinitionAt[],
  wanted: readonly StructField[],
  kept: readonly StructField[],
): Carrier {
  const steps: Step[] = [];
  let needed = wanted;
  for (let at = definitions.length - 1; at > 0; at--) {
    const { sources, ...step } = stepTo(
      definitions[at] as DefinitionAt,
      (definitions[at - 1] as DefinitionAt).definition,
      needed,
    );
    steps.unshift(step);
    needed = sources;
  }
  const passed = kept.map((each) => ({ field: each, sql: identifier(each.name) }));
  const through = (rows: Relation, some: readonly Step[]): Relation =>
    some.reduce((earlier, { columns }) => earlier.project([...columns, ...passed]), rows);
  return {
    needs: needed.map(({ name }) => name),
    mayFail: steps.some(({ fault }) => fault),
    apply: (rows) => through(rows, steps),
    async check(rows) {
      for (const [at, { version, fault }] of steps.entries()) {
        if (!fault) continue;
        const faults = through(rows, steps.slice(0, at)).project([{ field: field("fault", "string"), sql: fault }]);
        const [found] = await faults.having("WHERE fault IS NOT NULL").texts(1);
        if (found) throw cannotCarry(version, `changed a type, and in an earlier row's ${found[0]?.trim()}`);
      }
    },
  };
}

const NO_REMEDY = { spelling: () => ({}), remedy: () => "" };

function stepTo(
  { version, definition }: DefinitionAt,
  before: TableDefinition,
  wanted: readonly StructField[],
): Step & { readonly sources: StructField[] } {
  const { origins, maybeRenamed } = columnOrigins(before, definition);
  for (const { field: each, path } of allFields(struct(wanted)))
    if (maybeRenamed.has(each))
      throw cannotCarry(
        version,
        `replaced columns, and the log does not say whether ${path.join(".")} is one of them renamed.`,
      );
  const laterNames = new Map([...origins].map(([now, old]) => [old, now.name]));
  // A nested field that has gone gets a name that no later field can match.
  const name = (old: StructField): string => laterNames.get(old) ?? `#gone ${old.name}`;
  const faults: (string | undefined)[] = [];
  const columns = wanted.map((now): SqlColumn => {
    const old = origins.get(now);
    if (!old) return { field: now, sql: nullOf(now.type), isConstant: true };
    const renamed = rebuild(identifier(old.name), old.type, { leaf: (sql) => sql, name });
    const type = mapFields(old.type, (each) => ({ ...each, name: name(each) }));
    try {
      const { lenient, fault } = convertExactly(renamed, type, now.type, now.name, NO_REMEDY);
      faults.push(fault);
      return { field: now, sql: lenient };
    } catch (error) {
      if (!hasCode(error, "SCHEMA_MISMATCH")) throw error;
      throw cannotCarry(version, `changed the column ${now.name} from ${typeName(old.type)} to ${typeName(now.type)}.`);
    }
  });
  return { version, columns, fault: firstFault(faults), sources: wanted.flatMap((now) => origins.get(now) ?? []) };
}

/** `reason` follows the words "Version N". */
export function cannotCarry(version: number, reason: string): AlluviumError {
  const remedy = `Read the whole table at version ${version}, and then the changes after it.`;
  return new AlluviumError("CHANGE_FEED_UNAVAILABLE", `Version ${version} ${reason} ${remedy}`);
}
