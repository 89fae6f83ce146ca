/** A table's checks as the settings give them, and what can be told of them without a row. */

export const CHECK_KINDS = ["unique", "rows", "columns", "references", "query"] as const;

export interface RowLimits {
  readonly min?: number;
  readonly max?: number;
  /** The most that the count may differ from the recent median, as a share of that. */
  readonly change?: number;
}

/** It has one of the kinds. */
export interface Check {
  readonly unique?: readonly string[];
  readonly rows?: RowLimits;
  readonly columns?: readonly string[];
  /** By the table's own column, `TABLE.COLUMN`. */
  readonly references?: Readonly<Record<string, string>>;
  readonly query?: string;
  readonly onFail?: "reject" | "warn" | "quarantine";
}

export interface WithChecks {
  readonly checks?: Readonly<Record<string, Check>>;
}

/** The names under which a check's query finds the load. They hide the lake's tables of those names. */
export const QUERY_NAMES = ["incoming", "before", "after", "marker"] as const;

/** How the sentences start that may quote any column of any row that a check has read. An erase looks for them. */
export const QUOTING = {
  result: "Its query gives",
  error: "Its query could not run.",
  repeats: "Several rows would have the same",
} as const;

/** Starts what is said of a query with the other tables that it read, so that an erase of one finds it under any settings. */
export function withTablesRead(tables: readonly string[], message: string): string {
  return tables.length > 0 ? `It read ${tables.join(" and ")}. ${message}` : message;
}

/** The tables that `withTablesRead` has named in a text, in lower case. */
export function tablesReadIn(text: string): string[] {
  const found = [...text.matchAll(/It read (\S+(?: and \S+)*)\. Its query /g)];
  return found.flatMap(([, names = ""]) => names.toLowerCase().split(" and "));
}

/** A key in one table that the values of some columns must be found in. */
export interface Reference {
  readonly table: string;
  readonly columns: readonly (readonly [own: string, theirs: string])[];
}

/** Columns that refer to different columns of one table are one key. Two that refer to the same column are not. */
export function referencesOf({ references = {} }: Check): Reference[] {
  const byTable = new Map<string, [string, string][]>();
  for (const [own, target] of Object.entries(references)) {
    const dot = target.lastIndexOf(".");
    const table = target.slice(0, dot);
    byTable.set(table, [...(byTable.get(table) ?? []), [own, target.slice(dot + 1)]]);
  }
  return [...byTable].flatMap(([table, columns]) => {
    const isOneKey = new Set(columns.map(([, theirs]) => theirs.toLowerCase())).size === columns.length;
    return isOneKey ? [{ table, columns }] : columns.map((pair) => ({ table, columns: [pair] }));
  });
}

/** In any letter case, as in a query. */
export function isTo(reference: Reference, table: string | undefined): boolean {
  return reference.table.toLowerCase() === table?.toLowerCase();
}

export function checksOf({ checks = {} }: WithChecks): Check[] {
  return Object.values(checks);
}

export function hasChecks(settings: WithChecks): boolean {
  return checksOf(settings).length > 0;
}

export function hasQuarantiningCheck(settings: WithChecks): boolean {
  return checksOf(settings).some(({ onFail }) => onFail === "quarantine");
}

/** Whether a file's verdict may depend on which files came before it. `table` is the checked table's name. */
export function dependsOnEarlierFiles(check: Check, table: string | undefined): boolean {
  const refersToItself = referencesOf(check).some((each) => isTo(each, table));
  return Boolean(check.unique ?? check.query) || check.rows?.change !== undefined || refersToItself;
}

/**
 * Whether files must be checked one at a time, because together they could pass where one of them would not. Keys that
 * are unique after some appends were so after each.
 */
export function checksEachFileAlone(settings: WithChecks, onlyAppends: boolean, table: string | undefined): boolean {
  return checksOf(settings).some((check) => dependsOnEarlierFiles(check, table) && !(check.unique && onlyAppends));
}

/** Whether some check needs the rows, and not only how many there are and which columns they have. */
export function checksReadRows(settings: WithChecks): boolean {
  return checksOf(settings).some(({ unique, references, query }) => unique ?? references ?? query);
}
