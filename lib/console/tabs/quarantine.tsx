import type { VNode } from "preact";
import { api, jobOf, type Table } from "../api.ts";
import { Action } from "../components/action.tsx";
import { Grid, Pager } from "../components/grid.tsx";
import { Loaded } from "../components/notices.tsx";
import { Value } from "../components/value.tsx";
import { usePages } from "../live.ts";
import { type Query, tableLink } from "../place.ts";

const PAGE_ROWS = 50;

export function QuarantineTab({ table: { name, sources }, query: { file } }: { table: Table; query: Query }): VNode {
  const ofFile = file ? { where: "file_id = :file", params: JSON.stringify({ file }) } : {};
  const pages = usePages({
    load: (next) => api("GET /quarantine/{table}", { table: name, query: { ...ofFile, limit: PAGE_ROWS, next } }),
    count: ({ rows }) => rows.length,
    inputs: [file],
  });
  const replay = async (): Promise<string> => {
    let next: string | undefined;
    do {
      const { metrics } = await jobOf(api("POST /tables/{table}/files/replay", { table: name, body: { next } }));
      ({ next } = metrics as { next?: string });
    } while (next);
    return "The replay has ended. A row that is still listed is still bad, for the reason beside it.";
  };
  return (
    <>
      <div class="bar">
        <p class="spacer faint">
          {sources.length > 0
            ? "The table is computed without these rows. Correct them in its source, or change its constraints."
            : "A file loads without its bad rows, which wait here. Change the settings as each reason says, and replay."}{" "}
          {file && <a href={tableLink(name, "quarantine")}>Show those of all files</a>}
        </p>
        <Action
          label="Replay"
          title={`Replay the quarantine of ${name}`}
          run={replay}
          applies={pages.count > 0 && sources.length === 0}
        >
          <p>This loads the quarantined rows that today's settings accept, in a new version. The others stay here.</p>
        </Action>
      </div>
      <Loaded from={pages}>
        {({ rows }) => (
          <>
            <Grid label="Quarantined rows" headings={["File", "Line", "Row", "Reason and remedy"]} stacks>
              {rows.map(({ key, line, raw, reason }) => (
                <tr>
                  <th scope="row" class="prose">
                    {String(key)}
                  </th>
                  <td data-label="Line">{String(line)}</td>
                  <td>
                    <Value value={raw} />
                  </td>
                  <td class="prose">{String(reason)}</td>
                </tr>
              ))}
            </Grid>
            <Pager pages={pages} noun="rows" />
          </>
        )}
      </Loaded>
    </>
  );
}
