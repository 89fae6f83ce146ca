import type { DeltaLog } from "../../delta/log/delta-log.ts";

/** Under a table, the folder of its side tables. Readers and vacuum skip folders that start with an underscore. */
export const SIDE_TABLES_FOLDER = "_alluvium";

export const SIDE_TABLE_NAMES = ["deletes", "moves", "rejects"] as const;
export type SideTableName = (typeof SIDE_TABLE_NAMES)[number];

/** Opens the hidden Delta tables that serve one table. */
export type SideTables = (name: SideTableName) => DeltaLog;
