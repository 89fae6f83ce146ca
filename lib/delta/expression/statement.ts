import type { DataType } from "../protocol/types.ts";
import type { Expression } from "./ast.ts";
import { parseRule } from "./parse.ts";

/** An expression with its text as written, which is what a constraint or a commit's history stores. */
export interface Sql {
  readonly text: string;
  readonly expression: Expression;
}

/** A value for a column. In place of an expression, the keyword DEFAULT sets `isDefault` and reads as NULL. */
export interface Value extends Sql {
  readonly isDefault?: true;
}

export type ColumnPath = readonly string[];

/** `orders` and `shop.orders` give a name; ``delta.`s3://bucket/orders` `` and `'/data/orders'` give a path. */
export interface TableName {
  /** The parts of a name, joined by dots, or the path. */
  readonly name: string;
  readonly isPath: boolean;
}

export type AsOf = { readonly version: number } | { readonly timestamp: string } | { readonly tag: string };

export type SelectColumn = ({ readonly star: false; readonly alias?: string } & Sql) | { readonly star: true };

/** Where rows come from. `columns` renames the source's columns by position, as in `AS s(id, name)`. */
export type Source = { readonly alias?: string; readonly columns?: readonly string[] } & (
  | { readonly kind: "table"; readonly table: TableName; readonly asOf?: AsOf }
  /** Every row has the same length. Unless renamed, the columns are col1, col2 and so on. */
  | { readonly kind: "values"; readonly rows: readonly (readonly Value[])[] }
  /** Without `from` it gives one row. */
  | { readonly kind: "select"; readonly items: readonly SelectColumn[]; readonly from?: Source; readonly where?: Sql }
);

export interface Identity {
  /** GENERATED ALWAYS, as opposed to BY DEFAULT. */
  readonly always: boolean;
  readonly start: bigint;
  readonly step: bigint;
}

export interface ColumnDefinition {
  readonly name: string;
  readonly type: DataType;
  /** The type as it was written, if that has a `char(n)` or a `varchar(n)`. */
  readonly typeWithLengths?: string;
  readonly nullable: boolean;
  readonly default?: Sql;
  readonly generated?: Sql;
  readonly identity?: Identity;
  readonly comment?: string;
}

export type ColumnPosition = "first" | { readonly after: string };

export interface NewColumn extends ColumnDefinition {
  /** The struct that gains the field; empty for a top-level column. */
  readonly parent: ColumnPath;
  readonly position?: ColumnPosition;
}

export interface Assignment {
  /** As written, so it may start with the target's alias. */
  readonly column: ColumnPath;
  readonly value: Value;
}

export type MergeClause = { readonly condition?: Sql } & (
  | { readonly when: "matched" | "notMatchedBySource"; readonly action: "delete" }
  | { readonly when: "matched"; readonly action: "update"; readonly assignments: readonly Assignment[] | "all" }
  | { readonly when: "notMatchedBySource"; readonly action: "update"; readonly assignments: readonly Assignment[] }
  | { readonly when: "notMatched"; readonly action: "insert"; readonly assignments: readonly Assignment[] | "all" }
);

export type Alteration =
  | { readonly kind: "addColumns"; readonly columns: readonly NewColumn[] }
  | { readonly kind: "renameColumn"; readonly column: ColumnPath; readonly to: string }
  | { readonly kind: "dropColumns"; readonly columns: readonly ColumnPath[]; readonly ifExists: boolean }
  | { readonly kind: "setType"; readonly column: ColumnPath; readonly type: DataType }
  | { readonly kind: "setNullable"; readonly column: ColumnPath; readonly nullable: boolean }
  /** Without `default` it is DROP DEFAULT. */
  | { readonly kind: "setDefault"; readonly column: ColumnPath; readonly default?: Sql }
  | { readonly kind: "setComment"; readonly column: ColumnPath; readonly comment?: string }
  /** The table's own comment. */
  | { readonly kind: "setDescription"; readonly comment?: string }
  | { readonly kind: "addConstraint"; readonly name: string; readonly check: Sql }
  | { readonly kind: "dropConstraint"; readonly name: string; readonly ifExists: boolean }
  | { readonly kind: "setProperties"; readonly properties: Readonly<Record<string, string>> }
  | { readonly kind: "unsetProperties"; readonly keys: readonly string[]; readonly ifExists: boolean }
  /** No columns is CLUSTER BY NONE. */
  | { readonly kind: "clusterBy"; readonly columns: readonly ColumnPath[] };

export type Statement = { readonly table: TableName } & (
  | {
      readonly kind: "create";
      /** What to do if the table exists. */
      readonly ifExists: "error" | "ignore" | "replace";
      /** Empty when `source` gives the columns. */
      readonly columns: readonly ColumnDefinition[];
      readonly partitionBy: readonly string[];
      readonly clusterBy: readonly ColumnPath[];
      readonly properties: Readonly<Record<string, string>>;
      readonly comment?: string;
      readonly source?: Source;
    }
  | {
      readonly kind: "insert";
      /** True for INSERT OVERWRITE and for REPLACE WHERE. */
      readonly overwrite: boolean;
      readonly columns?: readonly string[];
      /** BY NAME: match the source's columns by name, not by position. */
      readonly byName: boolean;
      readonly replaceWhere?: Sql;
      readonly source: Source;
    }
  | {
      readonly kind: "merge";
      readonly alias?: string;
      readonly schemaEvolution: boolean;
      readonly source: Source;
      readonly on: Sql;
      readonly clauses: readonly MergeClause[];
    }
  | {
      readonly kind: "update";
      readonly alias?: string;
      readonly assignments: readonly Assignment[];
      readonly where?: Sql;
    }
  | { readonly kind: "delete"; readonly alias?: string; readonly where?: Sql }
  | { readonly kind: "truncate" }
  | { readonly kind: "alter"; readonly alteration: Alteration }
  | {
      readonly kind: "optimize";
      readonly full: boolean;
      readonly where?: Sql;
      readonly zOrderBy: readonly ColumnPath[];
    }
  /** REORG TABLE ... APPLY (PURGE) */
  | { readonly kind: "purge"; readonly where?: Sql }
  | { readonly kind: "vacuum"; readonly retainHours?: number; readonly dryRun: boolean }
  | {
      readonly kind: "clone";
      readonly ifExists: "error" | "ignore";
      readonly shallow: boolean;
      readonly source: TableName;
      readonly asOf?: AsOf;
    }
  | { readonly kind: "restore"; readonly to: AsOf }
  | { readonly kind: "history"; readonly limit?: number }
  | { readonly kind: "detail" }
  | { readonly kind: "properties"; readonly key?: string }
  | { readonly kind: "repair"; readonly dryRun: boolean }
  | { readonly kind: "generate" }
  | { readonly kind: "dropFeature"; readonly feature: string }
);

export type StatementOf<Kind extends Statement["kind"]> = Statement & { readonly kind: Kind };

/** One statement, which may end in a semicolon. */
export function parseStatement(text: string): Statement {
  return parseRule("WholeStatement", "statement", text);
}
