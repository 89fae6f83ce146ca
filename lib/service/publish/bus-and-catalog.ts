import type { TableDefinition } from "../../delta/protocol/index.ts";

export const EVENT_SOURCE = "alluvium";

/** `type` is EventBridge's `detail-type`. */
export interface Notice {
  readonly type: "Table Committed" | "File Rejected" | "Check Failed" | "Refresh Failed";
  readonly detail: { readonly table: string } & Readonly<Record<string, unknown>>;
}

export interface EventBus {
  send(notices: readonly Notice[]): Promise<void>;
}

export interface Catalog {
  /** Tells one catalog from another, so that tables are registered again when it changes. */
  readonly name: string;
  register(table: string, location: string, definition: TableDefinition): Promise<void>;
  /** Points the table's second entry at a file of Iceberg metadata, unless it points at a later one. */
  registerIceberg(table: string, metadataLocation: string, definition: TableDefinition): Promise<void>;
  /** Deletes both entries, except one that is of another location. */
  unregister(table: string, location: string): Promise<void>;
}

/** Glue folds names to lower case, and Athena takes no punctuation in them but the underscore. */
export function catalogNameOf(table: string): string {
  return table.toLowerCase().replace(/\W/g, "_");
}

/** A catalog's entry has one format, so a table that has both has two entries. */
export function icebergNameOf(table: string): string {
  return `${catalogNameOf(table)}_iceberg`;
}
