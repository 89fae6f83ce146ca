/**
 * A check's verdict depends on other tables as they were, and on files that have since been unloaded. So that a rebuild
 * under unchanged settings changes nothing, it keeps the verdicts that its files have had, and runs only new checks.
 */

import { isDeepStrictEqual } from "node:util";
import { loadsAlike } from "../../load/apply/index.ts";
import { type Check, hasChecks, type LoadSettings, loadReading } from "../../load/terms.ts";
import type { FileLoad } from "../inbox/file-records.ts";
import { loadsOf } from "../inbox/file-state.ts";
import type { LedgerEntry } from "../inbox/ledger.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import type { Service } from "../service.ts";

/** A rebuild that `isConfined` changes only the text of some columns. */
export async function withStandingVerdicts(
  service: Service,
  table: string,
  entries: readonly LedgerEntry[],
  { isConfined, losesRows }: { readonly isConfined: boolean; readonly losesRows: boolean },
): Promise<LedgerEntry[]> {
  const today = loadSettingsOf(service, table);
  const checks = Object.entries(today.checks ?? {});
  const loads = entries.map(({ file, load }) =>
    loadsOf(file).find(({ delivery }) => delivery?.id === load.delivery?.id),
  );
  const afresh = entries.map((entry) => ({ ...entry, load: { ...entry.load, setAside: undefined } }));
  const keeping = (passedBy: (load: FileLoad | undefined) => (readonly [string, Check])[]): LedgerEntry[] =>
    entries.map((entry, at) => ({
      ...entry,
      load: { ...entry.load, setAside: loads[at]?.setAside?.slice(-1) },
      // A note is written again.
      passed: passedBy(loads[at]).flatMap(([name, { onFail }]) =>
        onFail === "warn" || entry.file.waived?.includes(name) ? [] : name,
      ),
    }));
  if (isConfined) return keeping(() => checks);
  if (!hasChecks(today) || losesRows) return afresh;

  const readUnder = new Map<string, LoadSettings | undefined>();
  for (const name of new Set(loads.flatMap((load) => load?.readings ?? [])))
    readUnder.set(name, (await loadReading(service.lake.log(table), name))?.settings);
  const settingsOf = (load: FileLoad | undefined): (LoadSettings | undefined)[] =>
    load?.readings.map((name) => readUnder.get(name)) ?? [];
  const isUnchanged = ([name, check]: readonly [string, Check], other: LoadSettings | undefined): boolean =>
    isDeepStrictEqual(other?.checks?.[name], check);
  const isAsLoaded = (load: FileLoad | undefined, at: number): boolean => {
    // A file with no rows may have taken no commit.
    if (!load) return entries[at]?.file.state === "empty";
    const all = settingsOf(load);
    const keepsItsChecks = (each: LoadSettings): boolean =>
      Object.entries(each.checks ?? {}).every((check) => isUnchanged(check, today));
    return (
      all.length > 0 && all.every((each) => each && loadsAlike(each, today) && (!load.setAside || keepsItsChecks(each)))
    );
  };
  if (!loads.every(isAsLoaded)) return afresh;
  return keeping((load) => checks.filter((check) => settingsOf(load).every((each) => isUnchanged(check, each))));
}
