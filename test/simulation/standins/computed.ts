/** The row work of a table that copies another. */

import { readCommits } from "../../../lib/delta/log/commit.ts";
import { redefine } from "../../../lib/delta/protocol/redefine.ts";
import { appending, readRows, replacing, SCHEMA } from "../listed-rows.ts";

export async function refreshRows({
  target: { work, settings },
  table,
  sources: [{ log, snapshot, reflected }],
  reason,
}) {
  const commits = reason
    ? undefined
    : await readCommits(log.store, reflected + 1, snapshot.version).catch(unlessCleaned);
  const changed = commits
    ?.flatMap((commit) => commit.actions())
    .filter(({ add, remove }) => (add ?? remove)?.dataChange);
  if (changed?.length === 0) return { method: "none" };
  const added =
    changed?.every(({ add }) => add) &&
    (await readRows(
      log.store,
      changed.map(({ add }) => add),
    ).catch(unlessCleaned));
  if (added) return { method: "rows", stored: { change: await appending(work.store, added) } };
  const rows = await readRows(log.store, [...(await snapshot.files())]);
  const definition = redefine(table?.definition, { schema: SCHEMA, configuration: settings.properties });
  return { method: "full", stored: { change: { ...(await replacing(work.store, table, rows)), definition } } };
}

function unlessCleaned(error) {
  if (!["VERSION_UNREADABLE", "VERSION_NOT_FOUND"].includes(error.code)) throw error;
}
