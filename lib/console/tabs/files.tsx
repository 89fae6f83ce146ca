import type { VNode } from "preact";
import { api, jobOf, type LandedFile, type Table } from "../api.ts";
import { Action } from "../components/action.tsx";
import { Grid, Pager } from "../components/grid.tsx";
import { Badge, Failure, Loaded } from "../components/notices.tsx";
import { ago, counted, number, time } from "../format.ts";
import type { Level } from "../health.ts";
import { refreshAll, usePages, useTask } from "../live.ts";
import { go, type Query, submitted, tableLink } from "../place.ts";

const PAGE_FILES = 50;

/** Each state's look, and what it means where the file gives no reason of its own. */
const STATES: Readonly<Record<LandedFile["state"], readonly [Level, string?]>> = {
  pending: ["busy"],
  waiting: ["busy", "It loads when its delivery's marker lands."],
  loaded: ["good"],
  rejected: ["bad"],
  duplicate: ["idle", "The same bytes have loaded under this key already."],
  empty: ["idle", "It has no rows."],
  replaced: ["idle", "A newer version of the file took its rows out."],
  unloaded: ["idle", "Its rows were taken out. Land it again to bring them back."],
  undone: ["idle", "A restore took its rows out."],
};

export function FilesTab({
  table: { name, backlog },
  query: { search, state },
}: {
  table: Table;
  query: Query;
}): VNode {
  const pages = usePages({
    load: (next) =>
      api("GET /tables/{table}/files", { table: name, query: { search, state, limit: PAGE_FILES, next } }),
    count: ({ files }) => files.length,
    inputs: [search, state],
  });
  return (
    <>
      <div class="bar">
        <form class="bar spacer" onSubmit={(event) => go(tableLink(name, "files", submitted(event)))}>
          <input
            key={search}
            name="search"
            type="search"
            class="spacer"
            aria-label="Search files"
            placeholder="Part of a file's name"
            defaultValue={search}
          />
          <select
            name="state"
            aria-label="State"
            value={state ?? ""}
            onChange={({ currentTarget }) => currentTarget.form?.requestSubmit()}
          >
            <option value="">Any state</option>
            {Object.keys(STATES).map((each) => (
              <option>{each}</option>
            ))}
          </select>
          <button type="submit">Search</button>
        </form>
        {backlog.rejected > 1 && <Retry table={name} />}
      </div>
      <Loaded from={pages}>
        {({ files }) => (
          <>
            <Grid label="Landed files" headings={["File", "State", "What happened", "Landed", "Actions"]} stacks>
              {files.map((file) => (
                <FileRow key={file.id} table={name} file={file} />
              ))}
            </Grid>
            <Pager pages={pages} noun="files" />
          </>
        )}
      </Loaded>
    </>
  );
}

function FileRow({ table, file }: { table: string; file: LandedFile }): VNode {
  const { id, key, state, rows, hasNewerVersion, isDismissed, landedAt } = file;
  const isPartial = state === "loaded" && rows.rejected > 0;
  const unload = async (): Promise<string> => {
    const job = await jobOf(api("POST /tables/{table}/files/unload", { table, body: { key, id } }));
    return `Its rows are out, from version ${job.version}.`;
  };
  const dismiss = async (): Promise<string> => {
    await api("POST /tables/{table}/files/dismiss", { table, body: { key } });
    return "It no longer counts as missing.";
  };
  return (
    <tr>
      <th scope="row" class="prose" title={key}>
        {key.replace(`${table}/`, "").replace(/^posted\/[\da-f-]+~/, "")}
      </th>
      <td>
        <Badge level={isPartial ? "warning" : hasNewerVersion || isDismissed ? "idle" : STATES[state][0]}>
          {isPartial ? "loaded in part" : isDismissed ? "dismissed" : state}
        </Badge>
      </td>
      <td class="prose">
        <Story table={table} file={file} />
      </td>
      <td title={time(landedAt)}>{ago(landedAt)}</td>
      <td>
        {state === "rejected" && !hasNewerVersion && <Retry table={table} fileKey={key} />}
        <Action
          label="Dismiss"
          title={`Dismiss ${key}`}
          run={dismiss}
          applies={state === "rejected" && !hasNewerVersion && !isDismissed}
        >
          <p>This accepts that {table} lacks the rows of this file. No row changes, and you can still retry it.</p>
        </Action>
        <Action label="Unload" title={`Unload ${key}`} run={unload} applies={state === "loaded"} removesRows>
          <p>
            This takes the {counted(rows.applied, "row")} of this file out of {table}, in a new version. If the table
            does not record which file each row came from, it is rebuilt from its other files. Earlier versions keep the
            rows.
          </p>
        </Action>
      </td>
    </tr>
  );
}

function Story({ table, file }: { table: string; file: LandedFile }): VNode {
  const { id, state, version, rows, reason, notes, hasNewerVersion } = file;
  const others = [
    rows.superseded > 0 && `${number(rows.superseded)} gave way to another row with the same key.`,
    rows.filtered > 0 && `${number(rows.filtered)} did not meet the table's where.`,
  ];
  return (
    <>
      {state === "loaded" && (
        <p>
          {counted(rows.applied, "row")} applied
          {version !== null && (
            <>
              {" "}
              in <a href={tableLink(table, "rows", { version: String(version) })}>version {version}</a>
            </>
          )}
          . {others.filter(Boolean).join(" ")}
        </p>
      )}
      {state === "loaded" && rows.rejected > 0 && (
        <p>
          <a href={tableLink(table, "quarantine", { file: id })}>
            {counted(rows.rejected, "row")} went to the quarantine
          </a>
          , which says why.
        </p>
      )}
      {hasNewerVersion && <p>A newer version of this file has landed since, so there is nothing to retry.</p>}
      {[reason ?? STATES[state][1] ?? [], notes].flat().map((sentence) => (
        <p class={hasNewerVersion ? "faint" : undefined}>{sentence}</p>
      ))}
    </>
  );
}

/** Without `fileKey`, for all of the table's rejected files. */
function Retry({ table, fileKey }: { table: string; fileKey?: string }): VNode {
  const { start, isRunning, error } = useTask<void>();
  const retry = async (): Promise<void> => {
    let next: string | undefined;
    do ({ next } = await api("POST /tables/{table}/files/retry", { table, body: { key: fileKey, next } }));
    while (next);
    refreshAll();
  };
  return (
    <>
      <button type="button" aria-disabled={isRunning} onClick={() => start(retry)}>
        {fileKey ? "Retry" : "Retry all rejected"}
      </button>
      <Failure error={error} />
    </>
  );
}
