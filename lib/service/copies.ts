/** The one list of where a copy of a row can be. An erase, its receipt and the grants all go by it. */

// The ingest function's disk has copies too, which no other function can reach. `FileCache` removes those itself.

import { SIDE_TABLE_NAMES, SIDE_TABLES_FOLDER } from "../load/terms.ts";
import { EXPORTS_FOLDER, TASKS_FOLDER } from "./jobs/job.ts";

/** In the work store: for each landed file that an erase has deleted, a copy without the erased rows. */
export const REDACTED_FOLDER = "redacted/";
/** In the work store: each batch's manifest and verdicts, which quote bad values. */
export const BATCHES_FOLDER = "batches/";
/** Under a table: where release 8d80c8d kept redacted copies. Maintenance moves them out. */
export const FORMER_REDACTED_FOLDER = `${SIDE_TABLES_FOLDER}/landed/`;

/** Under a table: the folders that hold more than its rows, and so are closed to those who may read only the table. */
export const PRIVATE_FOLDERS = [
  ...[...SIDE_TABLE_NAMES, "pending", "rebuilds", "readings"].map((name) => `${SIDE_TABLES_FOLDER}/${name}/`),
  FORMER_REDACTED_FOLDER,
];

/** In the work store, each with a folder for each table: what an erase deletes whole, since it cannot tell what is in it. */
export const DELETED_WORK_FOLDERS = [EXPORTS_FOLDER, TASKS_FOLDER];
