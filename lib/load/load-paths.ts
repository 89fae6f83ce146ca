/** Loads local files into a table with no service: all of them in one commit, or none. */

import { access, constants, stat } from "node:fs/promises";
import { DeltaLog } from "../delta/log/delta-log.ts";
import { type ConnectionOptions, openLog } from "../delta/open-log.ts";
import type { CommitResult } from "../delta/transaction/transact.ts";
import { AlluviumError, messageOf } from "../errors.ts";
import type { LoadRequest } from "./load-files.ts";
import type { LakeView } from "./modes/mode.ts";
import type { FileOutcome, RowCounts } from "./report/outcome.ts";
import { hasChecks } from "./settings/checks.ts";
import type { LoadSettings } from "./settings/settings.ts";

export interface LoadPathsOptions
  extends ConnectionOptions,
    Pick<LoadRequest, "transaction" | "userMetadata" | "engine" | "writer" | "signal" | "onProgress"> {
  /** The locations of the tables that checks name. @default each beside the table, in a folder of its name */
  readonly tables?: Readonly<Record<string, string>>;
}

export interface LoadedFile {
  readonly path: string;
  readonly state: "loaded" | "empty" | "duplicate";
  readonly rows: RowCounts;
  /** Sentences about what loaded, but may surprise. */
  readonly notes: readonly string[];
}

export interface LoadFilesResult extends CommitResult {
  /** In the order given. Empty if the table already had the `transaction`. */
  readonly files: readonly LoadedFile[];
}

export async function checkReadable(file: string): Promise<void> {
  const stats = await access(file, constants.R_OK)
    .then(() => stat(file))
    .catch((cause: unknown) => {
      throw new AlluviumError("NOT_FOUND", `Could not read ${file}: ${messageOf(cause)}`, { cause });
    });
  if (!stats.isFile())
    throw new AlluviumError("INVALID_ARGUMENT", `${file} is not a file. Name the files in it instead.`);
}

export async function loadPaths(
  location: string,
  paths: readonly string[],
  settings: LoadSettings,
  options: LoadPathsOptions,
): Promise<LoadFilesResult> {
  for (const path of paths) await checkReadable(path);
  const { loadFiles } = await import("./load-files.ts");
  const { appId = Date.now(), version = 0 } = options.transaction ?? {};
  let outcomes: readonly FileOutcome[] = [];
  const log = await openLog(location, options);
  const { commit, retyped } = await loadFiles({
    ...options,
    log,
    lake: hasChecks(settings) ? lakeAround(log, options) : undefined,
    settings,
    batch: { atomic: true },
    files: paths.map((path) => ({ id: `${appId}/${version}/${path}`, key: path, path })),
    approve: async (proposal) => {
      outcomes = proposal.outcomes;
      return refusalOf(outcomes, paths) ? undefined : {};
    },
  });
  const refusal = refusalOf(outcomes, paths);
  if (refusal) {
    const written = retyped.length > 0 ? `No row was loaded. ${retyped.join(" ")}` : "Nothing was written.";
    throw new AlluviumError(refusal.code, `${refusal.message}\n${written}`);
  }
  const files = outcomes.map(({ state, rows, notes = [] }, at) => ({ path: paths[at], state, rows, notes }));
  return { ...commit, files: files as LoadedFile[] };
}

/** The tables of a folder, for the checks of one of them. `tables` gives the locations of those that are elsewhere. */
export function lakeAround(
  { store }: DeltaLog,
  options: ConnectionOptions & Pick<LoadPathsOptions, "tables"> = {},
): LakeView {
  const [, folder = "", table] = /^(.*)[/\\]([^/\\]+)$/.exec(store.location) ?? [];
  const elsewhere = Object.entries(options.tables ?? {});
  return {
    table,
    paths: [...(store.localPath ? [folder] : []), ...elsewhere.map(([, location]) => location)],
    async find(name) {
      const [spelt, location] = elsewhere.find(([each]) => each.toLowerCase() === name.toLowerCase()) ?? [];
      if (spelt && location) return { name: spelt, log: await openLog(location, options) };
      return /^\w[\w.-]*$/.test(name) ? { name, log: new DeltaLog(store.sibling(`${folder}/${name}`)) } : undefined;
    },
  };
}

/** Why the files cannot all load in one commit, under the code of the first that is rejected. */
function refusalOf(outcomes: readonly FileOutcome[], files: readonly string[]): AlluviumError | undefined {
  const reasons = outcomes.flatMap(({ state, reason }, at) => (state === "rejected" ? `${files[at]}: ${reason}` : []));
  const code = outcomes.find(({ state }) => state === "rejected")?.code;
  if (code) return new AlluviumError(code, reasons.join("\n"));
  const waiting = files.find((_, at) => outcomes[at]?.state === "deferred");
  const message = `${waiting} cannot be merged in one commit with the files before it. Merge it by itself.`;
  return waiting === undefined ? undefined : new AlluviumError("UNREADABLE_FILE", message);
}
