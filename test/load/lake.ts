import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { DeltaTable, queryTables } from "../../lib/index.ts";
import { loadFiles } from "../../lib/load/load-files.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

/** Every row with its values as text, sorted, so that no digit is lost on the way to the assertion. */
export async function textRows(location: string, where?: string) {
  const file = join(temporaryFolder(), "rows.jsonl");
  const t = (await DeltaTable.open(location)).scan({ where });
  await queryTables("SELECT COLUMNS(*)::VARCHAR FROM t", { t }).toFile(file);
  const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
  return lines
    .map((line) => Object.values(JSON.parse(line)))
    .sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
}

/** A table that takes batches straight from the loader. `settings` may be changed between them. */
export function landingTable(settings = {}, engine = {}) {
  const folder = temporaryFolder();
  const location = join(folder, "t");
  const log = new DeltaLog(new LocalStore(location));
  let landed = 0;
  mkdirSync(join(folder, "in"));
  const table = {
    location,
    settings,
    /** Loads files as the service does: those deferred go into the next batch. Returns their outcomes. */
    async batch(contents, { commit = true, ids = [] } = {}) {
      const all = Object.entries(contents).map(([key, body], at) => {
        const path = join(folder, "in", String(landed++));
        writeFileSync(path, body as string);
        return { id: ids[at] ?? path, key, path };
      });
      const outcomes = new Map();
      for (let files = all; files.length > 0; files = files.filter(({ id }) => outcomes.get(id).state === "deferred")) {
        await loadFiles({
          log,
          settings: table.settings,
          files,
          engine: { threads: 2, ...engine },
          approve: async (proposal) => {
            for (const outcome of proposal.outcomes) outcomes.set(outcome.id, outcome);
            // A value that cannot be written as JSON fails the commit, after the side tables' rows have been staged.
            return commit ? {} : { crash: 1n };
          },
        });
      }
      return all.map(({ id }) => outcomes.get(id));
    },
    async land(body, key = "file.csv") {
      return (await table.batch({ [key]: body }))[0];
    },
    rows: (where = undefined) => textRows(location, where),
    hidden: (name) => textRows(join(location, "_alluvium", name)),
    version: async () => (await log.latest())?.version,
    async types() {
      const { columns } = await (await DeltaTable.open(location)).detail();
      return Object.fromEntries(columns.map(({ name, type }) => [name, type]));
    },
  };
  return table;
}
