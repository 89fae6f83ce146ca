import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, type Commit, exactApi, operate, type Table } from "../api.ts";
import { summaryOf } from "../commit-summary.ts";
import { Action } from "../components/action.tsx";
import { Dialog } from "../components/dialog.tsx";
import { Grid, Pager, RowGrid } from "../components/grid.tsx";
import { Badge, Loaded } from "../components/notices.tsx";
import { counted, time } from "../format.ts";
import { useLive, usePages } from "../live.ts";
import { tableLink } from "../place.ts";

const PAGE_COMMITS = 25;

export function HistoryTab({ table }: { table: Table }): VNode {
  const pages = usePages({
    load: (next) => api("GET /tables/{table}/history", { table: table.name, query: { limit: PAGE_COMMITS, next } }),
    count: ({ commits }) => commits.length,
    inputs: [],
    revision: table.version,
  });
  const tags = useLive(() => api("GET /tables/{table}/tags", { table: table.name }), []).data?.tags ?? [];
  const tagsOf = (commit: Commit): string[] =>
    tags.filter(({ version }) => version === commit.version).map(({ name }) => name);
  return (
    <Loaded from={pages}>
      {({ commits }) => (
        <>
          <Grid label="History" headings={["Version", "Time", "Operation", "What changed", "Actions"]} stacks>
            {commits.map((commit) => (
              <CommitRow key={commit.version} table={table} commit={commit} tags={tagsOf(commit)} />
            ))}
          </Grid>
          <Pager pages={pages} noun="commits" />
        </>
      )}
    </Loaded>
  );
}

function CommitRow({ table, commit, tags }: { table: Table; commit: Commit; tags: readonly string[] }): VNode {
  const [{ name }, { version, timestamp, operation, readable }] = [table, commit];
  const [showsChanges, setShowsChanges] = useState(false);
  const tag = async ({ tag }: Record<string, string>): Promise<string> => {
    await operate(name, { type: "tag", tag, version });
    return `Version ${version} is now ${tag}.`;
  };
  const restore = async (): Promise<string> =>
    `Version ${(await operate(name, { type: "restore", version })).version} equals version ${version}.`;
  return (
    <tr>
      <th scope="row">
        {readable ? (
          <a href={tableLink(name, "rows", { version: String(version) })}>Version {version}</a>
        ) : (
          `Version ${version}`
        )}{" "}
        {tags.map((each) => (
          <Badge level="busy">{each}</Badge>
        ))}
      </th>
      <td>{time(timestamp)}</td>
      <td>{operation}</td>
      <td class="prose">
        {summaryOf(commit)} {!readable && <span class="faint">Its rows can no longer be read.</span>}
      </td>
      <td class="actions">
        {readable && (
          <button type="button" onClick={() => setShowsChanges(true)}>
            Changes
          </button>
        )}
        {showsChanges && <Changes table={table} version={version} onClose={() => setShowsChanges(false)} />}
        <Action label="Tag" title={`Tag version ${version}`} run={tag} applies={readable}>
          <p>Vacuum keeps a tagged version readable, and the tag can stand for its number.</p>
          <label>
            Name <input name="tag" required placeholder="year-end" />
          </label>
        </Action>
        <Action
          label="Restore"
          title={`Restore version ${version}`}
          run={restore}
          applies={readable && version !== table.version}
          removesRows
        >
          <p>
            This commits a new version of {name} that equals version {version}. It undoes the{" "}
            {counted((table.version ?? 0) - version, "commit")} since, and the files that those loaded do not load again
            by themselves.
          </p>
        </Action>
      </td>
    </tr>
  );
}

function Changes({ table, version, onClose }: { table: Table; version: number; onClose: () => void }): VNode {
  const live = useLive(
    () => exactApi("GET /tables/{table}/changes", { table: table.name, query: { version } }),
    [],
    false,
  );
  const hasFeed = table.properties?.["delta.enableChangeDataFeed"] === "true";
  return (
    <Dialog title={`Rows changed by version ${version}`} onClose={onClose}>
      <Loaded from={live}>
        {({ columns, rows, isCut }) => (
          <>
            {/* The feed ends with the kind of change, the version and the time. */}
            <RowGrid label="Changed rows" columns={[...columns.slice(-3, -2), ...columns.slice(0, -3)]} rows={rows} />
            <p class="faint">
              {isCut ? `The first ${rows.length} rows.` : `${counted(rows.length, "row")}.`}{" "}
              {!hasFeed &&
                rows.some((row) => row._change_type === "delete") &&
                "A row that was only copied to a new data file shows as a delete and an insert. To see just the real changes from now on, set the property delta.enableChangeDataFeed."}
            </p>
          </>
        )}
      </Loaded>
      <button type="button" onClick={onClose}>
        Close
      </button>
    </Dialog>
  );
}
