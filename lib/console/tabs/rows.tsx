import type { VNode } from "preact";
import { api, exactApi, type Job, jobOf, type Table } from "../api.ts";
import { Download } from "../components/download.tsx";
import { Pager, RowGrid } from "../components/grid.tsx";
import { Loaded, Notice } from "../components/notices.tsx";
import { usePages } from "../live.ts";
import { go, type Query, submitted, tableLink } from "../place.ts";

const PAGE_ROWS = 50;

export function RowsTab({ table, query: { version, where } }: { table: Table; query: Query }): VNode {
  const { name } = table;
  const pages = usePages({
    load: (next) =>
      exactApi("GET /tables/{table}/rows", { table: name, query: { version, where, limit: PAGE_ROWS, next } }),
    count: ({ rows }) => rows.length,
    inputs: [version, where],
    revision: version ?? table.version,
  });
  const shown = Number(String(pages.data?.version));
  const isNewest = shown === table.version;
  const prepare = (options: object): Promise<Job> =>
    jobOf(api("POST /tables/{table}/exports", { table: name, body: { version: shown, where, ...options } }));
  return (
    <>
      <form key={`${version} ${where}`} class="bar" onSubmit={(event) => go(tableLink(name, "rows", submitted(event)))}>
        <label>
          Version
          <input
            name="version"
            type="number"
            min={0}
            max={table.version ?? 0}
            placeholder="newest"
            defaultValue={version}
          />
        </label>
        <label class="spacer">
          Where
          <input name="where" class="spacer" placeholder="amount > 10 AND status = 'paid'" defaultValue={where} />
        </label>
        <button type="submit">Show</button>
      </form>
      <Loaded from={pages}>
        {(page) => (
          <>
            {pages.isCurrent && shown < (table.version ?? 0) && (
              <Notice level="busy">
                This is version {shown}, and the newest is {table.version}.{" "}
                {version ? (
                  <a href={tableLink(name, "rows", { where })}>Show the newest</a>
                ) : (
                  "The first page shows that."
                )}
              </Notice>
            )}
            <RowGrid label="Rows" {...page} />
            <Pager pages={pages} noun="rows" total={isNewest && !where ? table.rows : undefined} />
            <Download subject={JSON.stringify([shown, version, where])} prepare={prepare} />
          </>
        )}
      </Loaded>
    </>
  );
}
